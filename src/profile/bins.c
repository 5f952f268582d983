#include "profile/bins.h"

/* The file holds bins in the layout that they have in memory. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN && sizeof(ProfileBin) == 3 * sizeof(int64_t));

uint64_t bins_count(const GArray *bins)
{
	uint64_t count = 0;

	for (uint32_t at = 0; bins && at < bins->len; at++)
		count += (uint64_t)bins_at(bins, at)->count;
	return count;
}

static int by_low(const void *left, const void *right)
{
	const ProfileBin *a = left, *b = right;

	return (a->low_ns > b->low_ns) - (a->low_ns < b->low_ns);
}

void bins_add(GArray **sum, const GArray *more)
{
	uint32_t last = 0;

	if (!more || more->len == 0)
		return;
	if (!*sum)
		*sum = g_array_new(FALSE, FALSE, sizeof(ProfileBin));
	g_array_sort(g_array_append_vals(*sum, more->data, more->len), by_low);
	for (uint32_t at = 1; at < (*sum)->len; at++) {
		ProfileBin *kept = bins_at(*sum, last), next = *bins_at(*sum, at);

		if (next.low_ns >= kept->high_ns) {
			*bins_at(*sum, ++last) = next;
			continue;
		}
		kept->high_ns = MAX(kept->high_ns, next.high_ns);
		kept->count = MIN(kept->count + next.count, PROFILE_AMOUNT_MAX);
	}
	g_array_set_size(*sum, last + 1);
}

GArray *bins_decode(const void *data, size_t size)
{
	g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(ProfileBin));
	int64_t least_ns = -PROFILE_AMOUNT_MAX;

	if (size % sizeof(ProfileBin) != 0)
		return NULL;
	g_array_append_vals(bins, data, (guint)(size / sizeof(ProfileBin)));
	for (uint32_t at = 0; at < bins->len; at++) {
		const ProfileBin *bin = bins_at(bins, at);

		if (bin->low_ns < least_ns || bin->high_ns <= bin->low_ns || bin->count < 0 ||
		    bin->count > PROFILE_AMOUNT_MAX)
			return NULL;
		least_ns = bin->high_ns;
	}
	return g_steal_pointer(&bins);
}
