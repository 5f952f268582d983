#include "analysis/shown_stacks.h"

#include "profile/pattern.h"

static bool has_layers(const Profile *profile)
{
	for (uint32_t id = 0; id < profile->stacks->len; id++)
		if (profile_stack(profile, id)->layer != LAYER_BOTH)
			return true;
	return false;
}

static bool is_start_up(const Profile *profile, const bool *start_up, uint32_t id)
{
	const ProfileLocation *location = profile_location(profile, id);

	for (uint32_t i = 0; i < location->frame_count; i++)
		if (!start_up[profile_frame(profile, location->first_frame + i)->function])
			return false;
	return location->frame_count > 0;
}

/* Whether one of the patterns matches start-up functions, and no others. */
static bool names_start_up(char **patterns, const Profile *profile, const bool *start_up)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree bool *matched = pattern_mark_functions((char *[]){ *patterns, NULL }, profile);
		uint32_t count = 0, others = 0;

		for (uint32_t id = 0; id < profile->functions->len; id++) {
			count += matched[id];
			others += matched[id] && !start_up[id];
		}
		if (count > 0 && others == 0)
			return true;
	}
	return false;
}

static bool is_all_compiled(const Profile *profile)
{
	for (uint32_t id = 0; id < profile->modules->len; id++) {
		const ProfileModule *module = profile_module(profile, id);

		if (module->is_of_language ||
		    (profile_module_is_interpreted(module) && strcmp(module->name, GC_FRAME_NAME) != 0))
			return false;
	}
	return true;
}

/* A compiled program's exports are compared with those of its own tools, such as Go's pprof. */
static const bool *choose_folded(const Profile *profile, const Ownership *ownership,
                                 const Filter *filter)
{
	const bool *start_up = ownership->start_up;
	bool are_wanted = !start_up || filter->native ||
	                  (filter->is_for_other_tool && is_all_compiled(profile)) ||
	                  names_start_up(filter->focus, profile, start_up) ||
	                  names_start_up(filter->ignore, profile, start_up);

	return are_wanted ? NULL : start_up;
}

ShownStacks *shown_stacks_new(const Profile *profile, const Ownership *ownership,
                              const Filter *filter)
{
	const bool *start_up = choose_folded(profile, ownership, filter);
	if (!start_up && !has_layers(profile))
		return NULL;
	Layer hidden = hidden_layer(filter->native);
	uint32_t count = profile->stacks->len;
	ShownStacks shown = { g_new0(uint32_t, count), g_new0(ProfileStack, count), start_up };
	g_autoptr(GHashTable) firsts = key_table_new();
	/* By stack: what its callees are shown under, and whether any of its frames is in the view. */
	g_autofree uint32_t *callers = g_new0(uint32_t, count);
	g_autofree bool *is_in_view = g_new0(bool, count);

	for (uint32_t id = 1; id < count; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		uint32_t caller = callers[id] = callers[stack->parent];

		is_in_view[id] = is_in_view[stack->parent] || stack->layer != hidden;
		if (stack->layer == hidden && is_in_view[id]) {
			shown.ids[id] = shown.ids[stack->parent];
			shown.stacks[id] = shown.stacks[stack->parent];
			continue;
		}
		/* A stack that has only hidden or start-up frames is shown as its innermost one. */
		shown.ids[id] = key_table_intern(firsts, (Key){ { caller, stack->location } }, id);
		shown.stacks[id] = (ProfileStack){ caller, stack->location, LAYER_BOTH };
		if (stack->layer != hidden && (caller != STACK_EMPTY || !start_up ||
		                               !is_start_up(profile, start_up, stack->location)))
			callers[id] = shown.ids[id];
	}
	return g_memdup2(&shown, sizeof shown);
}

void shown_stacks_free(ShownStacks *shown)
{
	if (!shown)
		return;
	g_free(shown->ids);
	g_free(shown->stacks);
	g_free(shown);
}
