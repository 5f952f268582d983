#include "tui/keys.h"

#include <curses.h>
#include <string.h>

const Binding bindings[REQUEST_COUNT] = {
	[REQUEST_UP] = { "k\x10", KEY_UP, "Up", "k Ctrl-P", "Previous row" },
	[REQUEST_DOWN] = { "j\x0e", KEY_DOWN, "Down", "j Ctrl-N", "Next row" },
	[REQUEST_PAGE_UP] = { "b\x02", KEY_PPAGE, "PgUp", "b Ctrl-B", "Previous page" },
	[REQUEST_PAGE_DOWN] = { "f\x06", KEY_NPAGE, "PgDn", "f Ctrl-F", "Next page" },
	[REQUEST_FIRST] = { "g", KEY_HOME, "Home", "g", "First row" },
	[REQUEST_LAST] = { "G", KEY_END, "End", "G", "Last row" },
	[REQUEST_LEFT] = { "h", KEY_LEFT, "Left", "h",
	                   "Tree: fold, or go to the caller. Source: scroll" },
	[REQUEST_RIGHT] = { "l", KEY_RIGHT, "Right", "l", "Tree: unfold. Source: scroll" },
	[REQUEST_TOGGLE] = { " ", 0, "Space", "", "Tree: fold or unfold. Elsewhere: next page" },
	[REQUEST_OPEN] = { "\r\n", KEY_ENTER, "Enter", "",
	                   "Open the source of the function, or of the line's callee" },
	[REQUEST_BACK] = { "\x1b", 0, "Esc", "", "Go back, or cancel a search" },
	[REQUEST_NEXT_VIEW] = { "\t", 0, "Tab", "", "Next view" },
	[REQUEST_PREVIOUS_VIEW] = { "", KEY_BTAB, "Shift-Tab", "", "Previous view" },
	[REQUEST_NUMBERED_VIEW] = { "123456789", 0, "1-9", "", "The view with this number" },
	[REQUEST_SEARCH] = { "/", 0, "/", "", "Search as you type; Enter keeps the match" },
	[REQUEST_NEXT_MATCH] = { "n", 0, "n", "", "Next match" },
	[REQUEST_PREVIOUS_MATCH] = { "N", 0, "N", "", "Previous match" },
	[REQUEST_METRIC] = { "w", 0, "w", "", "Measure CPU, wait or wall time" },
	[REQUEST_MINE] = { "m", 0, "m", "", "Charge system code to your own, or stop doing so" },
	[REQUEST_DETAILS] = { "i", 0, "i", "", "Show the full name, module and file" },
	[REQUEST_REPAINT] = { "\x0c", 0, "Ctrl-L", "", "Paint the screen again" },
	[REQUEST_HELP] = { "?", KEY_F(1), "?", "F1", "Show or leave this help" },
	[REQUEST_QUIT] = { "q", 0, "q", "", "Quit, or leave this help" },
};

Request key_request(Key key)
{
	for (Request request = 1; request < REQUEST_COUNT; request++) {
		const Binding *binding = &bindings[request];
		if (key.special
		        ? (int)key.code == binding->special
		        : key.code > 0 && key.code < 0x80 && strchr(binding->characters, (int)key.code))
			return request;
	}
	return REQUEST_NONE;
}

bool key_erases(Key key)
{
	return key.special ? key.code == KEY_BACKSPACE : key.code == '\b' || key.code == 0x7f;
}

bool key_is_resize(Key key)
{
	return key.special && key.code == KEY_RESIZE;
}
