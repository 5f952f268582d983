#include "text/suggest.h"

#include <string.h>

#include "text/shorten.h"
#include "text/text.h"

enum { WORD_LETTERS_LEAST = 3 }; /* fewer are a part of too many words */
enum { SUGGESTED_MOST = 3, SLIPS_MOST = 2, COMPARED_BYTES_MOST = 100, FAR = G_MAXINT };

typedef struct {
	char *name;
	int distance;
} Candidate;

/* The fewest letters to add, drop, replace or swap, if the two are short and of about one length.
 */
static int edit_distance(const char *a, const char *b)
{
	enum { ROWS = 3 };
	int length = (int)strnlen(b, COMPARED_BYTES_MOST), costs[ROWS][COMPARED_BYTES_MOST + 1], i = 0;

	if (b[length] || abs((int)strnlen(a, 2UL * COMPARED_BYTES_MOST) - length) > SLIPS_MOST)
		return FAR;
	for (int k = 0; k <= length; k++)
		costs[0][k] = k;
	for (; a[i]; i++) {
		const int *above = costs[i % ROWS];
		int *row = costs[(i + 1) % ROWS];

		row[0] = i + 1;
		for (int k = 0; k < length; k++) {
			row[k + 1] = MIN(above[k] + (a[i] != b[k]), 1 + MIN(above[k + 1], row[k]));
			if (i > 0 && k > 0 && a[i] == b[k - 1] && a[i - 1] == b[k])
				row[k + 1] = MIN(row[k + 1], 1 + costs[(i - 1) % ROWS][k - 1]);
		}
	}
	return costs[i % ROWS][length];
}

static int distance_to(const char *wanted, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	int whole = edit_distance(wanted, lower),
	    own = edit_distance(wanted, lower + name_own_part(name));
	int slips = MIN(whole, own);

	if (slips <= SLIPS_MOST && 2 * (size_t)slips < strlen(wanted))
		return slips;
	return *wanted && strstr(lower, wanted) ? SLIPS_MOST + (int)strnlen(name, COMPARED_BYTES_MOST)
	                                        : FAR;
}

const char *near_word(const char *const *words, const char *typed)
{
	g_autofree char *wanted = g_ascii_strdown(typed, -1);
	const char *nearest = NULL;

	for (int least = FAR; *words && strlen(wanted) >= WORD_LETTERS_LEAST; words++) {
		int distance = distance_to(wanted, *words);

		nearest = distance < least ? *words : nearest;
		least = MIN(least, distance);
	}
	return nearest;
}

static int by_distance(const void *left, const void *right)
{
	const Candidate *a = left, *b = right;

	return a->distance != b->distance ? a->distance - b->distance : strcmp(a->name, b->name);
}

static void candidate_clear(void *candidate)
{
	g_free(((Candidate *)candidate)->name);
}

char *near_function_names(const Profile *profile, const char *pattern)
{
	g_autofree char *wanted = g_strstrip(g_strdelimit(g_ascii_strdown(pattern, -1), "*", ' '));
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	g_autoptr(GString) list = g_string_new(NULL);

	g_array_set_clear_func(candidates, candidate_clear);
	for (uint32_t id = FUNCTION_INCOMPLETE + 1; id < profile->functions->len; id++) {
		g_autofree char *name =
		    name_shorten(profile_function(profile, id)->name, (NameStyle){ .ellipsis = "..." });
		int distance = distance_to(wanted, name);
		if (distance != FAR)
			g_array_append_vals(candidates, &(Candidate){ g_steal_pointer(&name), distance }, 1);
	}
	g_array_sort(candidates, by_distance);
	for (guint at = 0, listed = 0; at < candidates->len && listed < SUGGESTED_MOST; at++) {
		const Candidate *candidate = &g_array_index(candidates, Candidate, at);
		if (at == 0 || by_distance(candidate, candidate - 1) != 0)
			g_string_append_printf(list, "%s'%s'", listed++ ? ", " : "", candidate->name);
	}
	return list->len ? text_printable(list->str) : NULL;
}
