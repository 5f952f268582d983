#include "table/spans.h"

#include <math.h>

#include "profile/contents.h"
#include "text/text.h"

bool spans_exist(const Profile *profile, SpanKind kind)
{
	for (uint32_t id = 0; id < profile->spans->len; id++)
		if (profile_span(profile, id)->kind == kind)
			return true;
	return false;
}

static bool passes(const Selection *selection, const ProfileSpan *span)
{
	const Filter *filter = &selection->filter;

	if (filter->threads && (span->thread == NO_THREAD || !selection->thread_marks[span->thread]))
		return false;
	return (!filter->from_ns || span->time_ns + span->duration_ns > filter->from_ns) &&
	       (!filter->to_ns || span->time_ns < filter->to_ns);
}

Rows *rows_spans(const Selection *selection, SpanKind kind)
{
	const Profile *profile = selection->profile;
	Rows *rows = rows_new();
	uint32_t index = 0;

	for (uint32_t id = 0; id < profile->spans->len; id++) {
		const ProfileSpan *span = profile_span(profile, id);
		if (span->kind != kind)
			continue;
		Row row = { .key = id,
			        .total = { (double)span->duration_ns, 0 },
			        .kind = ROW_SPAN,
			        .thread = span->thread,
			        .start_ns = span->time_ns,
			        .span = id,
			        .index = index++ };

		if (span->thread != NO_THREAD)
			row.process = profile_thread(profile, span->thread)->process;
		g_array_append_vals(rows->array, &row, passes(selection, span));
	}
	return rows;
}

Rows *spans_keep_longest(Rows *rows, uint32_t most)
{
	g_array_set_size(rows_by_total(rows)->array, MIN(rows->array->len, most));
	return rows;
}

typedef struct {
	const Selection *selection;
	uint32_t *starts;       /* by thread, its first index in `samples`; one more for the end */
	uint32_t *samples;      /* by thread and then by time */
	int64_t *latest_end_ns; /* beside `samples`: the latest end of the thread's samples so far */
	double *weights;        /* by function; all zero between spans */
} SampleIndex;

static void sort_samples(SampleIndex *index)
{
	const Profile *profile = index->selection->profile;
	uint32_t *starts = index->starts;

	for (uint32_t id = 0; id < profile->samples->len; id++)
		starts[profile_sample(profile, id)->thread]++;
	for (uint32_t thread = 0; thread < profile->threads->len; thread++)
		starts[thread + 1] += starts[thread];
	for (uint32_t id = profile->samples->len; id-- > 0;)
		index->samples[--starts[profile_sample(profile, id)->thread]] = id;
}

static const ProfileSample *sample_at(const SampleIndex *index, uint32_t at)
{
	return profile_sample(index->selection->profile, index->samples[at]);
}

static void find_latest_ends(SampleIndex *index)
{
	for (uint32_t at = 0; at < index->selection->profile->samples->len; at++) {
		const ProfileSample *sample = sample_at(index, at);
		int64_t earlier_ns = at > index->starts[sample->thread] ? index->latest_end_ns[at - 1] : 0;

		index->latest_end_ns[at] = MAX(earlier_ns, sample_end_ns(sample));
	}
}

/* The thread's first sample that ends after `time_ns`. Samples can overlap, so a search by their
 * starts would miss some. */
static uint32_t seek(const SampleIndex *index, uint32_t thread, int64_t time_ns)
{
	uint32_t low = index->starts[thread], high = index->starts[thread + 1];

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (index->latest_end_ns[middle] <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void explain(const SampleIndex *index, Row *row)
{
	const Selection *selection = index->selection;
	const ProfileSpan *span = profile_span(selection->profile, row->span);
	int64_t end_ns = span->time_ns + span->duration_ns;
	int64_t covered_ns = span->time_ns; /* time in which rows overlap counts once */
	uint32_t first = seek(index, span->thread, span->time_ns), end = first;

	for (; end < index->starts[span->thread + 1] && sample_at(index, end)->time_ns < end_ns;
	     end++) {
		const ProfileSample *sample = sample_at(index, end);
		const ProfileFrame *leaf = selection_leaf(selection, sample->stack);
		int64_t overlap_ns = MIN(sample_end_ns(sample), end_ns) - MAX(sample->time_ns, covered_ns);

		covered_ns = MAX(covered_ns, sample_end_ns(sample));
		if (overlap_ns <= 0 ||
		    (index->weights[leaf->function] += (double)overlap_ns) <= row->self.amount)
			continue;
		row->self.amount = index->weights[leaf->function];
		row_set_frame(row, selection->profile, leaf);
		row->stack = sample->stack;
		row->wait = sample->wait;
		row->state = sample->state;
	}
	for (uint32_t at = first; at < end; at++)
		index->weights[selection_leaf(selection, sample_at(index, at)->stack)->function] = 0;
}

Rows *spans_explain(Rows *rows, const Selection *selection)
{
	const Profile *profile = selection->profile;
	if (rows->array->len == 0 || profile->samples->len == 0)
		return rows;
	g_autofree uint32_t *starts = g_new0(uint32_t, profile->threads->len + 1);
	g_autofree uint32_t *samples = g_new0(uint32_t, profile->samples->len);
	g_autofree int64_t *latest_end_ns = g_new0(int64_t, profile->samples->len);
	g_autofree double *weights = g_new0(double, profile->functions->len);
	SampleIndex index = { selection, starts, samples, latest_end_ns, weights };

	sort_samples(&index);
	find_latest_ends(&index);
	for (uint32_t at = 0; at < rows->array->len; at++)
		if (rows_at(rows, at)->thread != NO_THREAD)
			explain(&index, rows_at(rows, at));
	return rows;
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

char *spans_describe(const Rows *rows, const char *noun)
{
	static const struct {
		const char *name;
		double part;
	} ranks[] = { { "min", 0 }, { "median", 0.5 }, { "p99", 0.99 }, { "max", 1 } };
	uint32_t count = rows->array->len;
	g_autofree double *ns = g_new(double, count);
	g_autofree char *number = text_count(count);
	GString *text = g_string_new(NULL);

	for (uint32_t at = 0; at < count; at++)
		ns[at] = rows_at(rows, at)->total.amount;
	qsort(ns, count, sizeof *ns, by_value);
	g_string_printf(text, "%s %s%s:", number, noun, count == 1 ? "" : "s");
	for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++) {
		g_string_append_printf(text, "%s %s ", i ? "," : "", ranks[i].name);
		text_append_time(text, ns[(uint32_t)MAX(ceil(ranks[i].part * count) - 1, 0)]);
	}
	return g_string_free(text, FALSE);
}

void filter_narrow_to_span(Filter *filter, const Profile *profile, uint32_t id)
{
	const ProfileSpan *span = profile_span(profile, id);
	bool shared = false;

	filter->from_ns = MAX(span->time_ns, 0);
	filter->to_ns = MAX(span->time_ns + span->duration_ns, filter->from_ns + 1);
	for (uint32_t other = 0; other < profile->spans->len; other++)
		shared |= profile_span(profile, other)->kind == span->kind &&
		          profile_span(profile, other)->thread != span->thread;
	if (!shared || span->thread == NO_THREAD)
		return;
	g_autofree char *tid = g_strdup_printf("%d", profile_thread(profile, span->thread)->tid);

	g_clear_pointer(&filter->threads, g_strfreev);
	filter_toggle_pattern(&filter->threads, tid);
}

bool spans_find_frame(const Profile *profile, uint32_t index, uint32_t *span, GError **error)
{
	uint32_t count = 0;
	int64_t longest_ns = -1;

	for (uint32_t id = 0; id < profile->spans->len; id++) {
		const ProfileSpan *frame = profile_span(profile, id);
		if (frame->kind != SPAN_FRAME)
			continue;
		if (count++ == index || (index == SLOWEST_FRAME && frame->duration_ns > longest_ns)) {
			*span = id;
			longest_ns = frame->duration_ns;
		}
	}
	if (longest_ns >= 0)
		return true;
	if (count > 0)
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		            "--frame: there is no frame %u; they run from 0 to %u", index, count - 1);
	else if (profile_require_time_order(profile, "--frame", error))
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--frame: %s", NO_FRAMES);
	return false;
}
