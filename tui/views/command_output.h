/* The Output tab: what a command under --live has written, and a line to type to the command. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType command_output_view;
