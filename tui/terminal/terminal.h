/* Takes the terminal for curses, and restores it however the program ends. There can be only one
 * Terminal at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Terminal Terminal;

typedef enum {
	MOUSE_NONE,
	MOUSE_PRESS,
	MOUSE_RELEASE,
	MOUSE_WHEEL_UP,
	MOUSE_WHEEL_DOWN
} MouseEventKind;

typedef struct {
	MouseEventKind kind;
	int x, y;
} MouseEvent;

/* A character; or if `special`, one of curses' KEY_ codes, which may carry a mouse event. */
typedef struct {
	gunichar code;
	bool special;
	MouseEvent mouse;
} KeyEvent;

typedef enum {
	TERMINAL_UNCHANGED,
	TERMINAL_REDRAW,     /* the terminal was resized, or has just been taken */
	TERMINAL_BACKGROUND, /* neither draw nor read */
	TERMINAL_GONE,
} TerminalState;

bool terminal_check(GError **error);

/* Does not touch the terminal yet. */
Terminal *terminal_new(void);
void terminal_free(Terminal *terminal);

/* Takes the terminal if this job is in the foreground, and follows its size. */
TerminalState terminal_update(Terminal *terminal);

/* Restores the terminal until the next terminal_update(). */
void terminal_release(Terminal *terminal);

/* Waits until there is input, `wake_fd` is readable, a signal comes or the time is up. */
void terminal_wait(Terminal *terminal, int wake_fd, int timeout_ms);

/* False if no key is waiting. */
bool terminal_read_key(Terminal *terminal, KeyEvent *key);
