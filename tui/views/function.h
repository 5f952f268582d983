/* A function's detail: its callers and callees, and what its probe measured, above its source.
 * The subject is the function or one of its lines. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType function_view;
