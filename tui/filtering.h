/* The keys that change which samples are shown, or collected. */
#pragma once

#include "tui/screen.h"

void filtering_handle(Screen *screen, View *view, Action action);

/* For keys that come while the prompt for the filters is open. */
void filtering_handle_typing(Screen *screen, KeyEvent key);
