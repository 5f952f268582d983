/* How the recording went, with every warning in full. */
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/text_view.h"

static void write_quality(View *view)
{
	const Summary *summary = view_analysis(view)->summary;
	const Profile *profile = view->model->profile;
	g_autofree char *command = text_printable(profile->command);
	g_autofree char *mode = text_printable(profile->mode);
	g_autofree char *ending = text_printable(profile->ending);

	text_view_add(view, "Command: %s", command);
	if (*ending)
		text_view_add(view, "It %s.", ending);
	if (*mode)
		text_view_add(view, "Mode: %s", mode);
	text_view_add(view, "%s", summary->recording);
	if (summary->cpu_split)
		text_view_add(view, "%s", summary->cpu_split);
	text_view_add(view, "%s", summary->quality);
	text_view_add_each(view, "", summary->figures);
	if (summary->accuracy)
		text_view_add(view, "%s", summary->accuracy);
	for (uint32_t i = 0; i < summary->findings->len; i++) {
		text_view_add(view, " ");
		text_view_add(view, "%s", findings_at(summary->findings, i)->text);
	}
	for (uint32_t i = 0; i < summary->warnings->len; i++) {
		text_view_add(view, " ");
		text_view_add(view, "Note: %s", (const char *)summary->warnings->pdata[i]);
	}
}

const ViewType quality_view = {
	TEXT_VIEW,
	.label_heading = "This recording",
	.has_summary = true,
	.write_text = write_quality,
};
