/* What each key asks for. One table serves dispatch, the footer and the help screen. */
#pragma once

#include "tui/terminal.h"

typedef enum {
	REQUEST_NONE,
	REQUEST_UP,
	REQUEST_DOWN,
	REQUEST_PAGE_UP,
	REQUEST_PAGE_DOWN,
	REQUEST_FIRST,
	REQUEST_LAST,
	REQUEST_LEFT,
	REQUEST_RIGHT,
	REQUEST_FAR_LEFT,
	REQUEST_FAR_RIGHT,
	REQUEST_TOGGLE,
	REQUEST_NEXT_PANE,
	REQUEST_OPEN,
	REQUEST_BACK,
	REQUEST_NEXT_VIEW,
	REQUEST_PREVIOUS_VIEW,
	REQUEST_NUMBERED_VIEW,
	REQUEST_SEARCH,
	REQUEST_NEXT_MATCH,
	REQUEST_PREVIOUS_MATCH,
	REQUEST_ANNOTATE,
	REQUEST_EDIT,
	REQUEST_DETAILS,
	REQUEST_VARY,
	REQUEST_SORT,
	REQUEST_REVERSE,
	REQUEST_ZOOM,
	REQUEST_HOT_PATH,
	REQUEST_RECURSION,
	REQUEST_METRIC,
	REQUEST_METRIC_BACK,
	REQUEST_MINE,
	REQUEST_INLINE,
	REQUEST_THREADS,
	REQUEST_ONLY,
	REQUEST_EXCLUDE,
	REQUEST_FILTER,
	REQUEST_UNDO,
	REQUEST_PAUSE,
	REQUEST_FREEZE,
	REQUEST_CLEAR,
	REQUEST_RECENT,
	REQUEST_PROBE,
	REQUEST_REPAINT,
	REQUEST_HELP,
	REQUEST_QUIT,
	REQUEST_COUNT,
} Request;

typedef struct {
	const char *characters;
	int special; /* a KEY_ code, or 0 */
	const char *name, *other_names;
	const char *help;
	const char *section; /* of the help, for the first key in one */
} Binding;

/* REQUEST_NONE's is empty. */
extern const Binding bindings[REQUEST_COUNT];

Request key_request(Key key);

/* Whether it has a meaning where a comparison is shown. */
bool request_suits_comparison(Request request);

/* For typing text. */
bool key_erases(Key key);

/* Curses reports a change of size as a key. */
bool key_is_resize(Key key);
