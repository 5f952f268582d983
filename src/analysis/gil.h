/* The finding that Python's threads lose much of their time to the GIL. */
#pragma once

#include "analysis/selection.h"

void gil_find(const Selection *selection, GPtrArray *texts);
