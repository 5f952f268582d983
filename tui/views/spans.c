#include "tui/views/spans.h"

#include "table/spans.h"
#include "tui/views/views.h"

enum { LISTED_MOST = 1000 };

static void narrow_to(Model *model, const Row *span)
{
	filter_narrow_to_span(model_edit_filter(model), model->profile, span->span);
	model->recent_ns = 0;
}

bool spans_handle(View *view, Action action)
{
	const Row *span = list_selected(&view->list);

	if (action != ACTION_ZOOM || !span)
		return false;
	narrow_to(view->model, span);
	view->list.chosen = true;
	return true;
}

/* CPU time would not show why a span that mostly waited was slow. */
View *span_view_new(Model *model, const Row *span)
{
	narrow_to(model, span);
	return view_set_metric(tree_view_new(model),
	                       span->state == STATE_RUNNING ? METRIC_OF_MODEL : METRIC_WALL);
}

View *spans_open(const View *view)
{
	return span_view_new(view->model, list_selected(&view->list));
}

static Rows *slow_call_rows(View *view)
{
	const Selection *selection = view_selection(view);

	return spans_explain(spans_keep_longest(rows_spans(selection, SPAN_CALL), LISTED_MOST),
	                     selection);
}

static const ViewType slow_calls_type = {
	.columns = { { COLUMN_SPAN_LENGTH, 0 }, { COLUMN_START, 50 }, { COLUMN_NAME, 70 } },
	.label_heading = "Slowest timed calls",
	.label_column = COLUMN_PROBED,
	.if_empty = "",
	.hints = { { ACTION_OPEN, "its tree" }, { ACTION_ZOOM, "only this time" } },
	.rows = slow_call_rows,
	.label = view_column_label,
	.handle = spans_handle,
	.open = spans_open,
};

View *slow_calls_pane_new(Model *model)
{
	return view_new(&slow_calls_type, model, NULL);
}

void spans_cover(const Rows *spans, uint32_t thread, Slicing slicing, const Row **covering)
{
	for (uint32_t at = 0; at < spans->array->len; at++) {
		const Row *span = rows_at(spans, at);
		if (span->thread != thread)
			continue;
		uint32_t last =
		    slicing_find(slicing, span->start_ns + MAX((int64_t)span->total.amount - 1, 0));

		for (uint32_t slice = slicing_find(slicing, span->start_ns); slice <= last; slice++)
			if (!covering[slice] || covering[slice]->total.amount < span->total.amount)
				covering[slice] = span;
	}
}
