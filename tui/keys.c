#include "tui/keys.h"

#include <curses.h>
#include <string.h>

const Binding bindings[REQUEST_COUNT] = {
	[REQUEST_UP] = { "k\x10", KEY_UP, "Up", "k Ctrl-P", "Previous row", "Moving" },
	[REQUEST_DOWN] = { "j\x0e", KEY_DOWN, "Down", "j Ctrl-N", "Next row", NULL },
	[REQUEST_PAGE_UP] = { "b\x02", KEY_PPAGE, "PgUp", "b Ctrl-B", "Previous page", NULL },
	[REQUEST_PAGE_DOWN] = { "f\x06", KEY_NPAGE, "PgDn", "f Ctrl-F", "Next page", NULL },
	[REQUEST_FIRST] = { "g", KEY_HOME, "Home", "g", "First row", NULL },
	[REQUEST_LAST] = { "G", KEY_END, "End", "G", "Last row", NULL },
	[REQUEST_LEFT] = { "h", KEY_LEFT, "Left", "h", "Fold, or move or scroll to the left", NULL },
	[REQUEST_RIGHT] = { "l", KEY_RIGHT, "Right", "l", "Unfold, or move or scroll to the right",
	                    NULL },
	[REQUEST_FAR_LEFT] = { "<,", KEY_SLEFT, "<", "Shift-Left", "In Timeline, move far to the left",
	                       NULL },
	[REQUEST_FAR_RIGHT] = { ">.", KEY_SRIGHT, ">", "Shift-Right",
	                        "In Timeline, move far to the right", NULL },
	[REQUEST_TOGGLE] = { " ", 0, "Space", "", "Fold or unfold; in Timeline, mark a range", NULL },
	[REQUEST_NEXT_PANE] = { "c", 0, "c", "", "Next list on this screen, such as the callers",
	                        NULL },
	[REQUEST_OPEN] = { "\r\n", KEY_ENTER, "Enter", "", "Open the selected row's detail", NULL },
	[REQUEST_BACK] = { "\x1b", 0, "Esc", "", "Go back: close, zoom out, or undo a filter", NULL },
	[REQUEST_NEXT_VIEW] = { "\t", 0, "Tab", "", "Next view", NULL },
	[REQUEST_PREVIOUS_VIEW] = { "", KEY_BTAB, "Shift-Tab", "", "Previous view", NULL },
	[REQUEST_NUMBERED_VIEW] = { "123456789", 0, "1-9", "", "The view with this number", NULL },
	[REQUEST_SEARCH] = { "/", 0, "/", "", "Search as you type; Enter keeps the match", NULL },
	[REQUEST_NEXT_MATCH] = { "n", 0, "n", "", "Next match", NULL },
	[REQUEST_PREVIOUS_MATCH] = { "N", 0, "N", "", "Previous match", NULL },
	[REQUEST_ANNOTATE] = { "a", 0, "a", "", "Annotate: the disassembly, with costs", "Looking" },
	[REQUEST_EDIT] = { "e", 0, "e", "", "Open $EDITOR at the line", NULL },
	[REQUEST_DETAILS] = { "i", 0, "i", "", "Show the full name, module and file", NULL },
	[REQUEST_VARY] = { "v", 0, "v", "", "Group by function, line, file or module; turn a tree",
	                   NULL },
	[REQUEST_SORT] = { "s", 0, "s", "", "Sort by the next column", NULL },
	[REQUEST_REVERSE] = { "S", 0, "S", "", "Reverse the order", NULL },
	[REQUEST_ZOOM] = { "z", 0, "z", "", "Zoom into the selected call, stall or frame", NULL },
	[REQUEST_HOT_PATH] = { "H*", 0, "H", "*", "Follow the hot path from here", NULL },
	[REQUEST_RECURSION] = { "r", 0, "r", "", "Collapse recursion, or stop doing so", NULL },
	[REQUEST_METRIC] = { "w", 0, "w", "", "Next metric: CPU, wait, wall, and others if recorded",
	                     "Filtering" },
	[REQUEST_METRIC_BACK] = { "W", 0, "W", "", "Previous metric", NULL },
	[REQUEST_MINE] = { "m", 0, "m", "", "Charge system code to your own, or stop doing so", NULL },
	[REQUEST_INLINE] = { "I", 0, "I", "", "Charge inlined code to its host, or stop doing so",
	                     NULL },
	[REQUEST_THREADS] = { "t", 0, "t", "", "List the threads, and pick some", NULL },
	[REQUEST_ONLY] = { "o", 0, "o", "", "Only the selected function, module or thread", NULL },
	[REQUEST_EXCLUDE] = { "x", 0, "x", "", "Leave out stacks through the selected function", NULL },
	[REQUEST_FILTER] = { ":", 0, ":", "", "Edit the filters, as on the command line", NULL },
	[REQUEST_UNDO] = { "u", 0, "u", "", "Undo the last change of filters", NULL },
	[REQUEST_PAUSE] = { "p", 0, "p", "", "Pause or resume collection", "While recording" },
	[REQUEST_FREEZE] = { "F", 0, "F", "", "Freeze the display, or let it follow again", NULL },
	[REQUEST_CLEAR] = { "C", 0, "C", "", "Clear the view; the profile keeps everything", NULL },
	[REQUEST_RECENT] = { "L", 0, "L", "", "Show the last 5 s, the last 30 s, or all", NULL },
	[REQUEST_PROBE] = { "P", 0, "P", "", "Start or stop counting and timing the selected function",
	                    NULL },
	[REQUEST_REPAINT] = { "\x0c", 0, "Ctrl-L", "", "Paint the screen again", "Other" },
	[REQUEST_HELP] = { "?", KEY_F(1), "?", "F1", "Show or leave this help", NULL },
	[REQUEST_QUIT] = { "q", 0, "q", "", "Quit, or leave this help", NULL },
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

bool request_suits_comparison(Request request)
{
	if (request == REQUEST_FAR_LEFT || request == REQUEST_FAR_RIGHT ||
	    request == REQUEST_NEXT_PANE || request == REQUEST_ANNOTATE)
		return false;
	return request < REQUEST_ZOOM || request >= REQUEST_REPAINT;
}

bool key_erases(Key key)
{
	return key.special ? key.code == KEY_BACKSPACE : key.code == '\b' || key.code == 0x7f;
}

bool key_is_resize(Key key)
{
	return key.special && key.code == KEY_RESIZE;
}
