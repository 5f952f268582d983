/* The frames by which a language's runtime starts the user's code, which trees and graphs skip. */
#pragma once

#include "analysis/selection.h"

/* By node of `nodes`, which are the selection's or made from them: whether it and all its callers
 * are a runtime's or the C library's, and lead to the user's own code. None is, under --native or
 * in a profile without a runtime. Free with g_free. */
bool *start_up_mark_nodes(const Selection *selection, const StackNode *nodes);
