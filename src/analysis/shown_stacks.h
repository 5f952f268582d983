/* A profile's stacks in one of the two views of profile/layer.h. The language's view also lacks the
 * runtime's start-up frames. Stacks that differ only in what is left out are shown as the first. */
#pragma once

#include "analysis/filter.h"
#include "analysis/ownership.h"

typedef struct {
	uint32_t *ids;        /* by stack: the one that it is shown as */
	ProfileStack *stacks; /* by stack: its innermost shown location, and the shown stack above it */
	const bool *start_up; /* by function: it is left out where a stack begins with it; or NULL */
} ShownStacks;

/* NULL if nothing is left out. The functions below take that too. */
ShownStacks *shown_stacks_new(const Profile *profile, const Ownership *ownership,
                              const Filter *filter);
void shown_stacks_free(ShownStacks *shown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShownStacks, shown_stacks_free)

static inline Layer hidden_layer(bool native)
{
	return native ? LAYER_LANGUAGE : LAYER_NATIVE;
}

static inline uint32_t shown_stack_id(const ShownStacks *shown, uint32_t id)
{
	return shown ? shown->ids[id] : id;
}

static inline const ProfileStack *shown_stack(const ShownStacks *shown, const Profile *profile,
                                              uint32_t id)
{
	return shown ? &shown->stacks[id] : profile_stack(profile, id);
}
