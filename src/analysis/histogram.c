#include "analysis/histogram.h"

#include <math.h>

#include "profile/bins.h"
#include "text/text.h"

enum { BAR_WIDTH_MOST = 40, FINEST_STEPS = 8 /* lines for each doubling of the time */ };

typedef struct {
	double low_ns, high_ns, count;
} Band;

/* A bin, cut to the range of the calls: the outermost bins reach beyond the fastest and slowest. */
static Band band_of(const MeasuredTimes *times, uint32_t at)
{
	const ProfileBin *bin = bins_at(times->bins, at);

	return (Band){ CLAMP((double)bin->low_ns, times->min_ns, times->max_ns),
		           CLAMP((double)bin->high_ns, times->min_ns, times->max_ns), (double)bin->count };
}

double histogram_quantile(const MeasuredTimes *times, double part)
{
	double left = part * (double)bins_count(times->bins);

	for (uint32_t at = 0; times->bins && at < times->bins->len; at++) {
		Band band = band_of(times, at);
		if (band.count > 0 && left <= band.count)
			return band.low_ns + (band.high_ns - band.low_ns) * left / band.count;
		left -= band.count;
	}
	return times->max_ns;
}

/* Joins the bins that begin in one step of a logarithmic scale. A gap gets a band of its own, so
 * that two humps look like two. */
static GArray *join_bins(const MeasuredTimes *times, double steps_per_doubling)
{
	GArray *bands = g_array_new(FALSE, FALSE, sizeof(Band));
	double last_step = 0;

	for (uint32_t at = 0; times->bins && at < times->bins->len; at++) {
		Band band = band_of(times, at);
		Band *last = bands->len ? &g_array_index(bands, Band, bands->len - 1) : NULL;
		double step = floor(log2(MAX(band.low_ns, 1)) * steps_per_doubling);

		if (last && step == last_step) {
			last->high_ns = band.high_ns;
			last->count += band.count;
			continue;
		}
		if (last && step > last_step + 1 && band.low_ns > last->high_ns)
			g_array_append_vals(bands, &(Band){ last->high_ns, band.low_ns, 0 }, 1);
		g_array_append_val(bands, band);
		last_step = step;
	}
	return bands;
}

static char *draw_band(Band band, double most, int width, bool unicode)
{
	g_autofree char *low = text_time(band.low_ns), *high = text_time(band.high_ns);
	g_autofree char *count = text_count(band.count), *widest = text_count(most);
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%7s to %7s  %*s ", low, high, text_width(widest), count);
	int room = CLAMP(width - text_width(line->str), 0, BAR_WIDTH_MOST);
	/* The rare slow calls are what one looks for, so none rounds to nothing. */
	int length = (int)lround(room * band.count / MAX(most, 1));

	for (int i = 0; i < length; i++)
		g_string_append(line, unicode ? "■" : "#");
	if (length == 0 && band.count > 0 && room > 0)
		g_string_append(line, unicode ? "▏" : "|");
	return g_strchomp(g_string_free(line, FALSE));
}

char **histogram_draw(const MeasuredTimes *times, int width, uint32_t height, bool unicode)
{
	double steps = FINEST_STEPS, most = 0;
	g_autoptr(GArray) bands = join_bins(times, steps);

	while (bands->len > MAX(height, 1)) {
		g_array_unref(bands);
		bands = join_bins(times, steps /= 2);
	}
	/* One band would only repeat the minimum and the maximum. */
	g_array_set_size(bands, bands->len > 1 ? bands->len : 0);
	char **lines = g_new0(char *, bands->len + 1);

	for (uint32_t at = 0; at < bands->len; at++)
		most = MAX(most, g_array_index(bands, Band, at).count);
	for (uint32_t at = 0; at < bands->len; at++)
		lines[at] = draw_band(g_array_index(bands, Band, at), most, width, unicode);
	return lines;
}
