/* Passes each key or click to a prompt or to the view, and acts on those that neither takes. */
#pragma once

#include "tui/screen.h"

void input_handle_key(Screen *screen, KeyEvent key);
