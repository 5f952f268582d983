#include "tui/probing.h"

#include <string.h>

#include "table/counted_rows.h"
#include "tui/model/row_place.h"

static void add_places_of_probes(GArray *places, const Selection *selection,
                                 const CountedFunction *counted)
{
	for (uint32_t id = 0; id < selection->profile->probes->len; id++) {
		const ProfileProbe *probe = profile_probe(selection->profile, id);
		if (counts_of_probe(selection->counts, id) == counted)
			g_array_append_vals(
			    places, &(ProfileLocation){ .address = probe->address, .module = probe->module },
			    1);
	}
}

/* A sample in a fragment that the compiler split off says nothing about where calls enter. */
static bool is_in_fragment(const Profile *profile, const ProfileLocation *location)
{
	for (uint32_t id = 0; id < profile->labels->len; id++) {
		const ProfileLabel *label = profile_label(profile, id);
		if (label->module == location->module && location->address - label->address < label->size)
			return strstr(label->suffix, ".cold") || strstr(label->suffix, ".part");
	}
	return false;
}

/* A sampled location in the function, if possible outside its fragments; NULL if it was only seen
 * inlined. */
static const ProfileLocation *find_own_code(const Profile *profile, uint32_t function)
{
	const ProfileLocation *found = NULL;

	for (uint32_t id = 0; id < profile->locations->len; id++) {
		const ProfileLocation *location = profile_location(profile, id);
		if (location->frame_count == 0 ||
		    profile_frame(profile, location->first_frame + location->frame_count - 1)->function !=
		        function)
			continue;
		if (!is_in_fragment(profile, location))
			return location;
		found = location;
	}
	return found;
}

static bool set_probed_at(Control *control, const Profile *profile, const GArray *places,
                          bool probed, GError **error)
{
	for (uint32_t at = 0; at < places->len; at++) {
		const ProfileLocation *place = &g_array_index(places, ProfileLocation, at);
		ProbeTarget target = { profile_module(profile, place->module)->path,
			                   .address = place->address };
		if (!control->set_probed(control, &target, probed, error))
			return false;
	}
	return true;
}

/* The interned name of a row's function, if a runtime compiles that; else NULL. */
static const char *name_if_compiled(const Profile *profile, const Row *row)
{
	const ProfileFunction *function = profile_function(profile, row->function);

	/* Such a probe's row has no function until that is named. */
	if (row->kind == ROW_PROBE && *profile_module(profile, row->module)->path == '[')
		return g_intern_string(profile_probe(profile, row->item)->name);
	return profile_module(profile, function->module)->is_of_language
	           ? g_intern_string(function->name)
	           : NULL;
}

/* `name` is for the message. */
static char *toggle(PendingProbe *pending, BrowserModel *model, const Row *row, const char *name)
{
	const Selection *selection = model_analysis(model, model->filter.metric)->selection;
	const CountedFunction *counted = row->kind == ROW_PROBE
	                                     ? row_counted(selection, row)
	                                     : counts_of_function(selection->counts, row->function);
	const ProfileLocation *code = counted ? NULL : find_own_code(model->profile, row->function);
	bool start = !counted || !counted->active || !(counted->asked & PROBE_TIMES);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(ProfileLocation));
	g_autoptr(GError) error = NULL;
	ProbeTarget by_name = { "", .compiled = name_if_compiled(model->profile, row) };

	if (!counted && !code)
		return g_strdup_printf("%s was only seen inlined; select the function that it is in.",
		                       name);
	if (counted)
		add_places_of_probes(places, selection, counted);
	else
		g_array_append_vals(places, code, 1);
	if (by_name.compiled ? !model->control->set_probed(model->control, &by_name, start, &error)
	                     : !set_probed_at(model->control, model->profile, places, start, &error))
		return g_strdup_printf("Cannot probe %s: %s", name, error->message);
	*pending = (PendingProbe){ start, row->module, by_name.compiled,
		                       counted ? counted->probe : model->profile->probes->len };
	return g_strdup_printf(start ? "Placing a probe in %s." : "Stopped counting and timing %s.",
	                       name);
}

char *probing_toggle(PendingProbe *pending, BrowserModel *model, const Row *row)
{
	if (!model->control->set_probed)
		return g_strdup("This recording cannot place probes.");
	if (!row || !(row_has_function(row) || row->kind == ROW_PROBE))
		return g_strdup("Select a function first.");
	const CellContext *cells = &model_analysis(model, model->filter.metric)->cells;
	g_autofree char *name = cell_text(cells, row, COLUMN_SHORT_NAME);
	const ProfileModule *module = profile_module(model->profile, row->module);

	if (name_if_compiled(model->profile, row))
		return toggle(pending, model, row, name);
	if (profile_module_is_interpreted(module))
		return g_strdup_printf("%s is interpreted, and has no machine code of its own to probe.",
		                       name);
	if (!*module->path || *module->path == '[')
		return g_strdup_printf("%s is generated code, or in no file, and cannot be probed.", name);
	return toggle(pending, model, row, name);
}

char *probing_outcome(PendingProbe *pending, const Profile *profile)
{
	for (uint32_t id = pending->probe; pending->waiting && id < profile->probes->len; id++) {
		const ProfileProbe *probe = profile_probe(profile, id);
		if (pending->compiled ? strcmp(probe->name, pending->compiled) != 0
		                      : probe->module != pending->module)
			continue;
		if (!(probe->active && probe->asked & PROBE_TIMES) && (probe->done || !*probe->reason))
			return NULL;
		pending->waiting = false;
		if (!probe->done)
			return g_strdup_printf("Skipped %s: %s", probe->name, probe->reason);
		if (!(probe->done & PROBE_TIMES))
			return g_strdup_printf("Counting %s, but not timing it: %s", probe->name,
			                       probe->reason);
		return g_strdup_printf("Counting and timing %s; see Calls, or its detail.", probe->name);
	}
	return NULL;
}
