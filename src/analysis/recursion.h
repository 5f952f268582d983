/* Stacks without recursion: a call to a function that is already on the stack goes back to it. */
#pragma once

#include "analysis/selection.h"

/* A copy of the selection's nodes with recursion collapsed. Free with g_free. */
StackNode *recursion_collapse(const Selection *selection);
