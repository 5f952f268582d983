/* The Quality view: how the recording went, and every warning in full. */
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/prose.h"

static Rows *quality_rows(View *view)
{
	const Summary *summary = view_analysis(view)->summary;
	const Profile *profile = view->model->profile;
	g_autofree char *command = text_printable(profile->command);
	g_autofree char *mode = text_printable(profile->mode);
	g_autofree char *ending = text_printable(profile->ending);

	prose_add(view, "Command: %s", command);
	if (*ending)
		prose_add(view, "It %s.", ending);
	if (*mode)
		prose_add(view, "Mode: %s", mode);
	prose_add(view, "%s", summary->recording);
	if (summary->cpu_split)
		prose_add(view, "%s", summary->cpu_split);
	prose_add(view, "%s", summary->quality);
	for (uint32_t i = 0; i < summary->figures->len; i++)
		prose_add(view, "%s", (const char *)summary->figures->pdata[i]);
	if (summary->accuracy)
		prose_add(view, "%s", summary->accuracy);
	for (uint32_t i = 0; i < summary->warnings->len; i++) {
		prose_add(view, " ");
		prose_add(view, "Note: %s", (const char *)summary->warnings->pdata[i]);
	}
	return prose_rows(view);
}

static const ViewType quality_type = {
	PROSE_VIEW,          .name = "Quality",    .label_heading = "This recording",
	.has_summary = true, .rows = quality_rows,
};

View *quality_view_new(Model *model)
{
	return prose_view_new(&quality_type, model, NULL);
}
