/* The disassembly of the subject's function, with each instruction's cost and the source lines. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType assembly_view;
