/* The action that each key stands for. One table serves dispatch, the footer and the help. */
#pragma once

#include "tui/terminal/terminal.h"

typedef enum {
	ACTION_NONE,
	ACTION_UP,
	ACTION_DOWN,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_FIRST,
	ACTION_LAST,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_FAR_LEFT,
	ACTION_FAR_RIGHT,
	ACTION_TOGGLE,
	ACTION_NEXT_PANE,
	ACTION_OPEN,
	ACTION_BACK,
	ACTION_NEXT_VIEW,
	ACTION_PREVIOUS_VIEW,
	ACTION_NUMBERED_VIEW,
	ACTION_SEARCH,
	ACTION_NEXT_MATCH,
	ACTION_PREVIOUS_MATCH,
	ACTION_ANNOTATE,
	ACTION_EDIT,
	ACTION_DETAILS,
	ACTION_VARY,
	ACTION_SORT,
	ACTION_REVERSE,
	ACTION_ZOOM, /* from here to ACTION_PROBE, none suits a comparison */
	ACTION_HOT_PATH,
	ACTION_RECURSION,
	ACTION_METRIC,
	ACTION_METRIC_BACK,
	ACTION_MINE,
	ACTION_INLINE,
	ACTION_NATIVE,
	ACTION_THREADS,
	ACTION_ONLY,
	ACTION_EXCLUDE,
	ACTION_FILTER,
	ACTION_UNDO,
	ACTION_PAUSE,
	ACTION_FREEZE,
	ACTION_CLEAR,
	ACTION_RECENT,
	ACTION_PROBE,
	ACTION_REPAINT,
	ACTION_HELP,
	ACTION_QUIT,
	ACTION_COUNT,
} Action;

typedef struct {
	const char *characters;
	int special; /* a KEY_ code, or 0 */
	const char *name, *other_names;
	const char *help;
	const char *section; /* a heading of the help, on the first key under it */
} Binding;

/* The binding of ACTION_NONE is empty. */
extern const Binding bindings[ACTION_COUNT];

Action key_action(KeyEvent key);

/* Whether the action has a meaning where a comparison is shown. */
bool action_suits_comparison(Action action);

/* Whether the key is Backspace, in any of the forms that terminals send. */
bool key_erases(KeyEvent key);

/* Curses reports a change of size as a key. */
bool key_is_resize(KeyEvent key);
