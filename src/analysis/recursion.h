/* Stacks without recursion: a call to a function that is already on the stack goes back to it. */
#pragma once

#include "analysis/selection.h"

/* The selection's nodes with that done, in the same form. Free with g_free. */
StackNode *recursion_collapse(const Selection *selection);
