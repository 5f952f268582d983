/* Painting printable text, clipped to the screen. */
#pragma once

#include <stdbool.h>

enum { HEAT_STEPS = 8, FLAME_SHADES = 6 };

/* What text means. Colour only adds to a style: each can be read without it. */
typedef enum {
	STYLE_PLAIN,
	STYLE_BAR,
	STYLE_STRONG,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_WARNING,
	STYLE_RUNNING,
	STYLE_HEAT, /* backgrounds, from the coldest */
	STYLE_FLAME = STYLE_HEAT + HEAT_STEPS,
	STYLE_COUNT = STYLE_FLAME + FLAME_SHADES
} Style;

/* In character cells, from the top left of the screen. */
typedef struct {
	int x, y, width, height;
} Rect;

bool rect_contains(Rect area, int x, int y);

/* These take a part off `area`, or as much of it as there is, and return that part. */
Rect rect_take_top(Rect *area, int height);
Rect rect_take_left(Rect *area, int width);

/* Sets up the colours. Call it once curses has started. */
void draw_start(void);

/* Whether the locale can show more than ASCII. */
bool draw_unicode(void);
const char *draw_ellipsis(void);

/* draw_begin() clears the screen and returns its extent; draw_end() shows what was drawn since. */
Rect draw_begin(void);
void draw_end(void);

/* Draws at most `width` columns, ending in an ellipsis if there is more. Returns the next x. */
int draw_text(int y, int x, int width, Style style, const char *text);
void draw_fill(Rect area, Style style);

/* Breaks text at spaces into lines of at most `width` columns. Free with g_strfreev. */
char **draw_wrap(const char *text, int width);

/* The part of `text` after its first `count` columns. */
const char *draw_skip(const char *text, int count);

/* Drops a name's outer scopes until it fits, but never its own name or offset. Free with g_free. */
char *draw_fit_name(const char *name, int width);

/* Drops the beginning of a text until it fits. Free with g_free. */
char *draw_fit_end(const char *text, int width);

/* One cell, filled from below by a `part` above 0; anything from 1 up fills it. */
const char *draw_level(double part);

/* A bar that fills a part, from 0 to 1, of `width` columns. Free with g_free. */
char *draw_bar(double part, int width);
