/* Finds the line at which goroutines wait longest for a mutex. In the list of waits it is easily
 * lost among goroutines that are only idle. */
#pragma once

#include "analysis/selection.h"

void contention_find(const Selection *selection, GPtrArray *texts);
