#include "tui/terminal/keys.h"

#include <curses.h>
#include <string.h>

const Binding bindings[ACTION_COUNT] = {
	[ACTION_UP] = { "k\x10", KEY_UP, "Up", "k Ctrl-P", "Previous row", "Moving" },
	[ACTION_DOWN] = { "j\x0e", KEY_DOWN, "Down", "j Ctrl-N", "Next row", NULL },
	[ACTION_PAGE_UP] = { "b\x02", KEY_PPAGE, "PgUp", "b Ctrl-B", "Previous page", NULL },
	[ACTION_PAGE_DOWN] = { "f\x06", KEY_NPAGE, "PgDn", "f Ctrl-F", "Next page", NULL },
	[ACTION_FIRST] = { "g", KEY_HOME, "Home", "g", "First row", NULL },
	[ACTION_LAST] = { "G", KEY_END, "End", "G", "Last row", NULL },
	[ACTION_LEFT] = { "h", KEY_LEFT, "Left", "h", "Fold, or move or scroll to the left", NULL },
	[ACTION_RIGHT] = { "l", KEY_RIGHT, "Right", "l", "Unfold, or move or scroll to the right",
	                   NULL },
	[ACTION_FAR_LEFT] = { "<,", KEY_SLEFT, "<", "Shift-Left", "In Timeline, move far to the left",
	                      NULL },
	[ACTION_FAR_RIGHT] = { ">.", KEY_SRIGHT, ">", "Shift-Right",
	                       "In Timeline, move far to the right", NULL },
	[ACTION_TOGGLE] = { " ", 0, "Space", "", "Fold or unfold; in Timeline, mark a range", NULL },
	[ACTION_NEXT_PANE] = { "c", 0, "c", "", "Next list on this screen, such as the callers", NULL },
	[ACTION_OPEN] = { "\r\n", KEY_ENTER, "Enter", "", "Open the selected row's detail", NULL },
	[ACTION_BACK] = { "\x1b", 0, "Esc", "", "Go back: close, zoom out, or undo a filter", NULL },
	[ACTION_NEXT_VIEW] = { "\t", 0, "Tab", "", "Next view", NULL },
	[ACTION_PREVIOUS_VIEW] = { "", KEY_BTAB, "Shift-Tab", "", "Previous view", NULL },
	[ACTION_NUMBERED_VIEW] = { "123456789", 0, "1-9", "", "The view with this number", NULL },
	[ACTION_SEARCH] = { "/", 0, "/", "", "Search as you type; Enter keeps the match", NULL },
	[ACTION_NEXT_MATCH] = { "n", 0, "n", "", "Next match", NULL },
	[ACTION_PREVIOUS_MATCH] = { "N", 0, "N", "", "Previous match", NULL },
	[ACTION_ANNOTATE] = { "a", 0, "a", "", "Annotate: the disassembly, with costs", "Looking" },
	[ACTION_EDIT] = { "e", 0, "e", "", "Open $EDITOR at the line", NULL },
	[ACTION_DETAILS] = { "i", 0, "i", "", "Show the full name, module and file", NULL },
	[ACTION_VARY] = { "v", 0, "v", "", "Group by function, line, file or module; turn a tree",
	                  NULL },
	[ACTION_SORT] = { "s", 0, "s", "", "Sort by the next column", NULL },
	[ACTION_REVERSE] = { "S", 0, "S", "", "Reverse the order", NULL },
	[ACTION_ZOOM] = { "z", 0, "z", "", "Zoom into the selected call, stall or frame", NULL },
	[ACTION_HOT_PATH] = { "H*", 0, "H", "*", "Follow the hot path from here", NULL },
	[ACTION_RECURSION] = { "r", 0, "r", "", "Collapse recursion, or stop doing so", NULL },
	[ACTION_METRIC] = { "w", 0, "w", "", "Next metric: CPU, wait, wall, and others if recorded",
	                    "Filtering" },
	[ACTION_METRIC_BACK] = { "W", 0, "W", "", "Previous metric", NULL },
	[ACTION_MINE] = { "m", 0, "m", "", "Charge system code to your own, or stop doing so", NULL },
	[ACTION_INLINE] = { "I", 0, "I", "", "Charge inlined code to its host, or stop doing so",
	                    NULL },
	[ACTION_NATIVE] = { "M", 0, "M", "", "Show native frames only, or the language's again", NULL },
	[ACTION_THREADS] = { "t", 0, "t", "", "List the threads, and pick some", NULL },
	[ACTION_ONLY] = { "o", 0, "o", "", "Only the selected function, module or thread", NULL },
	[ACTION_EXCLUDE] = { "x", 0, "x", "", "Leave out stacks through the selected function", NULL },
	[ACTION_FILTER] = { ":", 0, ":", "", "Edit the filters, as on the command line", NULL },
	[ACTION_UNDO] = { "u", 0, "u", "", "Undo the last change of filters", NULL },
	[ACTION_PAUSE] = { "p", 0, "p", "", "Pause or resume collection", "While recording" },
	[ACTION_FREEZE] = { "F", 0, "F", "", "Freeze the display, or let it follow again", NULL },
	[ACTION_CLEAR] = { "C", 0, "C", "", "Clear the view; the profile keeps everything", NULL },
	[ACTION_RECENT] = { "L", 0, "L", "", "Show the last 5 s, the last 30 s, or all", NULL },
	[ACTION_PROBE] = { "P", 0, "P", "", "Start or stop counting and timing the selected function",
	                   NULL },
	[ACTION_REPAINT] = { "\x0c", 0, "Ctrl-L", "", "Paint the screen again", "Other" },
	[ACTION_HELP] = { "?", KEY_F(1), "?", "F1", "Show or leave this help", NULL },
	[ACTION_QUIT] = { "q", 0, "q", "", "Quit, or leave this help", NULL },
};

Action key_action(KeyEvent key)
{
	for (Action action = 1; action < ACTION_COUNT; action++) {
		const Binding *binding = &bindings[action];
		if (key.special
		        ? (int)key.code == binding->special
		        : key.code > 0 && key.code < 0x80 && strchr(binding->characters, (int)key.code))
			return action;
	}
	return ACTION_NONE;
}

bool action_suits_comparison(Action action)
{
	if (action == ACTION_FAR_LEFT || action == ACTION_FAR_RIGHT || action == ACTION_NEXT_PANE ||
	    action == ACTION_ANNOTATE)
		return false;
	return action < ACTION_ZOOM || action >= ACTION_REPAINT;
}

bool key_erases(KeyEvent key)
{
	return key.special ? key.code == KEY_BACKSPACE : key.code == '\b' || key.code == 0x7f;
}

bool key_is_resize(KeyEvent key)
{
	return key.special && key.code == KEY_RESIZE;
}
