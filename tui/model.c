#include "tui/model.h"

#include "profile/mirror.h"
#include "tui/draw.h"

bool model_fetch(Model *model, Control *control)
{
	uint32_t generation = 0;

	/* The phase first: if it says saved, the copy after it is complete. */
	model->phase = control->phase(control);
	const Profile *source = control->lock(control, &generation);
	bool another = !model->profile || generation != model->generation ||
	               source->samples->len < model->profile->samples->len;
	if (another) {
		model_clear(model);
		model->generation = generation;
		model->profile = profile_new();
		model->names = names_new(draw_unicode());
	}
	profile_mirror(model->profile, source);
	control->unlock(control);
	names_update(model->names, model->profile);
	return another;
}

void model_analyse(Model *model)
{
	summary_free(model->summary);
	selection_free(model->selection);
	model->selection = selection_new(model->profile, &model->filter);
	model->summary = summary_new(model->selection, model->phase != PHASE_SAVED);
	model->cells = cell_context(model->selection, model->names, draw_unicode());
}

void model_clear(Model *model)
{
	g_clear_pointer(&model->summary, summary_free);
	g_clear_pointer(&model->selection, selection_free);
	g_clear_pointer(&model->names, names_free);
	g_clear_pointer(&model->profile, profile_free);
}
