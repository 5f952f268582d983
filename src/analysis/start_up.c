#include "analysis/start_up.h"

/* Such as [jit] or [compilation]. */
static bool is_label(const Profile *profile, uint32_t function)
{
	return *profile_function(profile, function)->name == '[';
}

/* A library in the language itself counts, since a pool's idle worker has no other code. Code
 * without a name, such as [jit], does not, since its callers are all that is known of it. */
static bool is_program(const Profile *profile, const Origin *origins, uint32_t id)
{
	const ProfileFunction *function = profile_function(profile, id);

	if (origins[id] == ORIGIN_OWN)
		return !is_label(profile, id);
	return origins[id] <= ORIGIN_LIBRARY &&
	       profile_module_is_interpreted(profile_module(profile, function->module));
}

/* The outermost function at a location that is not the platform's, or else its innermost. */
static uint32_t first_past_platform(const Profile *profile, const Origin *origins, uint32_t id)
{
	const ProfileLocation *location = profile_location(profile, id);
	uint32_t function = FUNCTION_UNNAMED;

	for (uint32_t i = location->frame_count; i-- > 0;) {
		function = profile_frame(profile, location->first_frame + i)->function;
		if (!origin_is_platform(origins[function]))
			break;
	}
	return function;
}

/* A label such as [compilation] is a cost of the program's, wherever it stands. */
static void mark_location(const Profile *profile, uint32_t id, bool *marks)
{
	const ProfileLocation *location = profile_location(profile, id);

	for (uint32_t i = 0; i < location->frame_count; i++) {
		uint32_t function = profile_frame(profile, location->first_frame + i)->function;

		marks[function] = !is_label(profile, function);
	}
}

bool *start_up_mark_functions(const Profile *profile, const Origin *origins)
{
	bool *marks = g_new0(bool, profile->functions->len);
	/* By stack: the origin of its innermost frame that is not the system's, up to the first that is
	 * not the platform's; and whether the stack starts something. */
	g_autofree Origin *reached = g_new0(Origin, profile->stacks->len);
	g_autofree bool *starts = g_new0(bool, profile->stacks->len);

	reached[STACK_EMPTY] = ORIGIN_SYSTEM;
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		Origin above = reached[id] = reached[stack->parent];
		if (!origin_is_platform(above) || stack->layer == LAYER_NATIVE)
			continue;
		uint32_t function = first_past_platform(profile, origins, stack->location);
		Origin origin = origins[function];

		reached[id] = origin == ORIGIN_SYSTEM ? above : origin;
		starts[stack->parent] |= is_program(profile, origins, function) ||
		                         (above == ORIGIN_SYSTEM && origin == ORIGIN_RUNTIME);
	}
	for (uint32_t id = profile->stacks->len - 1; id > 0; id--) {
		const ProfileStack *stack = profile_stack(profile, id);

		starts[stack->parent] |= starts[id];
		if (starts[id] && stack->layer != LAYER_NATIVE)
			mark_location(profile, stack->location, marks);
	}
	return marks;
}
