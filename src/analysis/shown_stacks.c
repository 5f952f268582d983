#include "analysis/shown_stacks.h"

static bool has_layers(const Profile *profile)
{
	for (uint32_t id = 0; id < profile->stacks->len; id++)
		if (profile_stack(profile, id)->layer != LAYER_BOTH)
			return true;
	return false;
}

ShownStacks *shown_stacks_new(const Profile *profile, bool native)
{
	if (!has_layers(profile))
		return NULL;
	Layer hidden = hidden_layer(native);
	uint32_t count = profile->stacks->len;
	ShownStacks shown = { g_new0(uint32_t, count), g_new0(ProfileStack, count) };
	g_autoptr(GHashTable) firsts = key_table_new();
	/* By stack, what its callees are shown under. */
	g_autofree uint32_t *callers = g_new0(uint32_t, count);

	for (uint32_t id = 1; id < count; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		uint32_t caller = callers[stack->parent];

		if (stack->layer == hidden && caller != STACK_EMPTY) {
			callers[id] = shown.ids[id] = caller;
			shown.stacks[id] = shown.stacks[caller];
			continue;
		}
		/* A stack that has only hidden frames is shown as its innermost one. */
		shown.ids[id] = key_table_intern(firsts, (Key){ { caller, stack->location } }, id);
		shown.stacks[id] = (ProfileStack){ caller, stack->location, LAYER_BOTH };
		callers[id] = stack->layer == hidden ? STACK_EMPTY : shown.ids[id];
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
