#include "tui/model/model.h"

#include "profile/contents.h"
#include "profile/mirror.h"
#include "profile/pattern.h"
#include "table/comparison_words.h"
#include "table/spans.h"
#include "table/stalls.h"
#include "tui/terminal/draw.h"

BrowserModel model_init(Control *control, const Filter *filter)
{
	BrowserModel model = { .control = control,
		                   .filter = filter_copy(filter),
		                   .earlier = g_array_new(FALSE, FALSE, sizeof(Filter)) };

	g_array_set_clear_func(model.earlier, (GDestroyNotify)filter_clear);
	return model;
}

static void forget_samples(BrowserModel *model)
{
	model_invalidate(model);
	g_clear_pointer(&model->whole, totals_unref);
	g_clear_pointer(&model->part, totals_unref);
	for (size_t i = 0; i < G_N_ELEMENTS(model->stalls); i++)
		g_clear_pointer(&model->stalls[i], rows_free);
}

static void forget_profile(BrowserModel *model)
{
	forget_samples(model);
	g_clear_pointer(&model->names, names_free);
	g_clear_pointer(&model->profile, profile_free);
}

void model_clear(BrowserModel *model)
{
	forget_profile(model);
	filter_clear(&model->filter);
	g_array_unref(model->earlier);
}

static void begin_profile(BrowserModel *model, uint32_t generation)
{
	/* The next file of a rotation has a clock of its own. */
	if (model->profile) {
		model->filter.from_ns = model->filter.to_ns = 0;
		g_array_set_size(model->earlier, 0);
	}
	forget_profile(model);
	model->generation = generation;
	model->profile = profile_new();
	model->names = names_new(draw_unicode());
}

bool model_fetch(BrowserModel *model)
{
	Control *control = model->control;
	uint32_t generation = 0;

	/* Read the phase first: if it is PHASE_SAVED, the copy that follows is complete. */
	model->phase = control->phase(control);
	const Profile *source = control->lock(control, &generation);
	bool another = !model->profile || generation != model->generation ||
	               source->samples->len < model->profile->samples->len;
	if (another)
		begin_profile(model, generation);
	profile_mirror(model->profile, source);
	control->unlock(control);
	names_update(model->names, model->profile);
	forget_samples(model);
	return another;
}

static Totals *totals_for(BrowserModel *model, const Filter *filter)
{
	Totals **totals = filter->from_ns || filter->to_ns ? &model->part : &model->whole;

	if (!*totals || (*totals)->from_ns != filter->from_ns || (*totals)->to_ns != filter->to_ns) {
		totals_unref(*totals);
		*totals = totals_new(model->profile, filter);
	}
	return *totals;
}

/* The profile's duration would run ahead of the samples, which come in batches. */
int64_t model_latest_ns(BrowserModel *model)
{
	return totals_for(model, &filter_default)->recorded_until_ns;
}

static void summarise_comparison(Analysis *analysis, const Comparison *comparison)
{
	Summary *summary = analysis->summary;

	analysis->cells.comparison = comparison;
	g_free(summary->cost);
	summary->cost = comparison_headline(comparison);
	g_clear_pointer(&summary->emptiness, g_free);
	g_ptr_array_unref(summary->warnings);
	summary->warnings = g_ptr_array_ref(comparison->notes);
}

Analysis *analysis_new(BrowserModel *model, const Filter *filter)
{
	Analysis *analysis = g_new(Analysis, 1);
	Selection *selection = selection_of_totals(model->profile, filter, totals_for(model, filter));

	*analysis = (Analysis){ ++model->serial,
		                    selection,
		                    summary_new(selection, model->phase != PHASE_SAVED),
		                    { selection, model->names, .unicode = draw_unicode() } };
	if (model->comparison)
		summarise_comparison(analysis, model->comparison);
	return analysis;
}

void analysis_free(Analysis *analysis)
{
	if (!analysis)
		return;
	summary_free(analysis->summary);
	selection_free(analysis->selection);
	g_free(analysis);
}

const Analysis *model_analysis(BrowserModel *model, Metric metric)
{
	Filter filter = model->filter;

	if (model->analyses[metric])
		return model->analyses[metric];
	filter.metric = metric;
	if (model->recent_ns)
		filter.from_ns = MAX(filter.from_ns, model_latest_ns(model) - model->recent_ns);
	return model->analyses[metric] = analysis_new(model, &filter);
}

const Rows *model_stalls(BrowserModel *model)
{
	Rows **stalls = &model->stalls[model->filter.native];

	if (!*stalls)
		*stalls = stalls_find(model_analysis(model, model->filter.metric)->selection);
	return *stalls;
}

bool model_precompute(BrowserModel *model)
{
	if (model->phase != PHASE_SAVED)
		return false;
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!model->analyses[metric] && profile_has_metric(model->profile, metric))
			return model_analysis(model, metric);
	return false;
}

void model_invalidate(BrowserModel *model)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		g_clear_pointer(&model->analyses[metric], analysis_free);
}

Filter *model_edit_filter(BrowserModel *model)
{
	Filter copy = filter_copy(&model->filter);

	g_array_append_val(model->earlier, copy);
	model_invalidate(model);
	return &model->filter;
}

bool model_undo(BrowserModel *model)
{
	if (model->earlier->len == 0)
		return false;
	Filter *last = &g_array_index(model->earlier, Filter, model->earlier->len - 1);
	Filter undone = model->filter;

	last->metric = undone.metric; /* the metric has its own keys, and is not undone */
	model->filter = *last;
	*last = undone;
	g_array_set_size(model->earlier, model->earlier->len - 1);
	model_invalidate(model);
	return true;
}

void model_narrow_time(BrowserModel *model, int64_t from_ns, int64_t to_ns)
{
	Filter *filter = model_edit_filter(model);

	filter->from_ns = from_ns;
	filter->to_ns = to_ns;
	model->recent_ns = 0;
}

void model_narrow_to_row(BrowserModel *model, const Row *row)
{
	if (row->kind == ROW_SPAN) {
		filter_narrow_to_span(model_edit_filter(model), model->profile, row->span);
		model->recent_ns = 0;
	} else {
		model_narrow_time(model, row->start_ns, row->start_ns + MAX((int64_t)row->total.amount, 1));
	}
}

void model_toggle_thread(BrowserModel *model, uint32_t thread, bool alone)
{
	const ProfileThread *entry = profile_thread(model->profile, thread);
	g_autofree char *pattern = !profile_has(model->profile, HAS_IDS)
	                               ? pattern_quote(entry->name)
	                               : g_strdup_printf("%d", entry->tid);
	Filter *filter = model_edit_filter(model);

	if (alone)
		g_clear_pointer(&filter->threads, g_strfreev);
	filter_toggle_pattern(&filter->threads, pattern);
}
