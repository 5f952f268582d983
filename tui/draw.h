/* Painting printable text, clipped to the screen. */
#pragma once

#include <stdbool.h>

/* What text means. Colour only adds to it: each has a form that does without. */
typedef enum {
	STYLE_PLAIN,
	STYLE_BAR,
	STYLE_STRONG,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_WARNING,
	STYLE_COUNT
} Style;

typedef struct {
	int y, height, width; /* it starts at the left edge */
} Area;

/* Once curses has started. */
void draw_start(void);

/* Whether the locale can show more than ASCII. */
bool draw_unicode(void);
const char *draw_ellipsis(void);

/* Clears the screen and returns its extent; then shows what was drawn since. */
Area draw_begin(void);
void draw_end(void);

/* Draws at most `width` columns, ending in an ellipsis if there is more. Returns the next x. */
int draw_text(int y, int x, int width, Style style, const char *text);
void draw_fill(int y, Style style);

/* Breaks text at spaces into lines of at most `width` columns. Free with g_strfreev. */
char **draw_wrap(const char *text, int width);

/* The part of `text` after its first `count` columns. */
const char *draw_skip(const char *text, int count);

/* Drops a name's outer scopes until it fits, but never its own name. Free with g_free. */
char *draw_fit_name(const char *name, int width);
