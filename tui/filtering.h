/* The keys that change which samples are shown, or collected. */
#pragma once

#include "tui/screen.h"

void filtering_serve(Screen *screen, View *view, Action action);

/* While the filters are being edited. */
void filtering_type(Screen *screen, Key key);
