#include "analysis/start_up.h"

#include "analysis/ownership.h"

bool *start_up_mark_nodes(const Selection *selection, const StackNode *nodes)
{
	const Profile *profile = selection->profile;
	g_autofree Origin *origins = ownership_find_origins(profile);
	bool *marks = g_new0(bool, nodes[0].end);
	if (selection->filter.native || !ownership_has_runtime(profile, origins))
		return marks;

	for (uint32_t at = nodes[0].end - 1; at > 0; at--) {
		uint32_t function = nodes[at].frame.function;

		marks[nodes[at].parent] |=
		    marks[at] || (origins[function] == ORIGIN_OWN && function != FUNCTION_UNNAMED);
	}
	for (uint32_t at = 1; at < nodes[0].end; at++)
		marks[at] &=
		    marks[nodes[at].parent] && origin_is_platform(origins[nodes[at].frame.function]);
	marks[0] = false;
	return marks;
}
