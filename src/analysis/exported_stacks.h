/* The stack of any sample as a filter shows it, for exports that need more than a selection's
 * nodes: threads, the order of samples, or several metrics. */
#pragma once

#include "analysis/selection.h"

enum { FIRST_EXPORTED_LOCATION = 2 }; /* lower ids stand for no location */

/* A location with the frames that the filter leaves: at least one, innermost first. */
typedef struct {
	uint64_t address;
	uint32_t module;
	uint32_t first_frame, frame_count;
} ExportedLocation;

typedef struct {
	const Selection *selection;
	/* The profile's functions, and then one that stands for all that are below --min-percent or
	 * --min-count. The names are not shortened, and no two are the same. */
	ProfileFunction *functions;
	uint32_t function_count;
	/* Like the names, these are printable and never begin with a space; "" for none. */
	const char **file_paths, **module_paths;
	GArray *locations, *frames;  /* both grow as stacks are asked for */
	struct ExportedIndex *index; /* private */
} ExportedStacks;

#define exported_stacks_location(stacks, id) PROFILE_AT(stacks, locations, ExportedLocation, id)
#define exported_stacks_frames(stacks, exported)                                                   \
	PROFILE_AT(stacks, frames, ProfileFrame, (exported)->first_frame)

/* The selection must outlive the result. */
ExportedStacks *exported_stacks_new(const Selection *selection);
void exported_stacks_free(ExportedStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExportedStacks, exported_stacks_free)

/* Points `ids` at a stack's exported locations, innermost first, until the next call. Returns their
 * number, which is at least 1. */
uint32_t exported_stacks_stack(ExportedStacks *stacks, uint32_t stack, const uint32_t **ids);
