#include "tui/terminal/draw.h"

#include <curses.h>
#include <glib.h>
#include <string.h>
#include <wchar.h>

#include "text/shorten.h"
#include "text/text.h"

enum { DEFAULT_COLOR = -1, PALETTE_SIZE = 256, PALETTE_BLACK = 16 };

typedef struct {
	attr_t attributes;
	short color;
} Appearance;

/* These colours can be read on dark and on light backgrounds. */
static const Appearance appearances[STYLE_HEAT] = {
	[STYLE_PLAIN] = { A_NORMAL, DEFAULT_COLOR },
	[STYLE_BAR] = { A_REVERSE, DEFAULT_COLOR },
	[STYLE_STRONG] = { A_BOLD, DEFAULT_COLOR },
	[STYLE_HEADING] = { A_BOLD | A_UNDERLINE, DEFAULT_COLOR },
	[STYLE_SELECTED] = { A_REVERSE, COLOR_CYAN },
	[STYLE_HOT] = { A_BOLD, COLOR_RED },
	[STYLE_WARM] = { A_NORMAL, COLOR_GREEN },
	[STYLE_WARNING] = { A_BOLD, COLOR_MAGENTA },
	[STYLE_RUNNING] = { A_NORMAL, COLOR_GREEN },
};

/* The backgrounds of black text, from STYLE_HEAT on: with eight colours, and with xterm's 256. */
static const short backgrounds[STYLE_COUNT - STYLE_HEAT][2] = {
	{ COLOR_GREEN, 71 },   { COLOR_GREEN, 113 },  { COLOR_GREEN, 149 },  { COLOR_YELLOW, 185 },
	{ COLOR_YELLOW, 221 }, { COLOR_YELLOW, 215 }, { COLOR_RED, 209 },    { COLOR_RED, 203 },
	{ COLOR_YELLOW, 208 }, { COLOR_YELLOW, 214 }, { COLOR_YELLOW, 220 }, { COLOR_YELLOW, 209 },
	{ COLOR_YELLOW, 216 }, { COLOR_YELLOW, 222 },
};

bool rect_contains(Rect area, int x, int y)
{
	return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

Rect rect_take_top(Rect *area, int height)
{
	Rect top = { area->x, area->y, area->width, CLAMP(height, 0, area->height) };

	area->y += top.height;
	area->height -= top.height;
	return top;
}

Rect rect_take_left(Rect *area, int width)
{
	Rect left = { area->x, area->y, CLAMP(width, 0, area->width), area->height };

	area->x += left.width;
	area->width -= left.width;
	return left;
}

void draw_start(void)
{
	const char *no_color = g_getenv("NO_COLOR");

	if ((no_color && *no_color) || !has_colors() || start_color() == ERR)
		return;
	bool has_palette = COLORS == PALETTE_SIZE;
	short black = has_palette ? PALETTE_BLACK : COLOR_BLACK;

	use_default_colors();
	for (Style style = 1; style < STYLE_HEAT; style++)
		init_pair((short)style, appearances[style].color,
		          style == STYLE_SELECTED ? black : DEFAULT_COLOR);
	for (Style style = STYLE_HEAT; style < STYLE_COUNT; style++)
		init_pair((short)style, black, backgrounds[style - STYLE_HEAT][has_palette]);
}

bool draw_unicode(void)
{
	return g_get_charset(NULL);
}

const char *draw_ellipsis(void)
{
	return draw_unicode() ? "…" : "...";
}

Rect draw_begin(void)
{
	erase();
	return (Rect){ 0, 0, COLS, LINES };
}

void draw_end(void)
{
	refresh();
}

static void use_style(Style style)
{
	Appearance appearance =
	    style < STYLE_HEAT ? appearances[style] : (Appearance){ A_NORMAL, COLOR_BLACK };
	bool colored = COLOR_PAIRS > STYLE_COUNT && appearance.color != DEFAULT_COLOR;

	attr_set(appearance.attributes, (short)(colored ? style : 0), NULL);
}

static int character_width(gunichar character)
{
	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

/* Stops before `limit`. A character that the terminal may measure otherwise becomes "?". */
static int put_text(int y, int x, int limit, const char *text)
{
	g_autoptr(GArray) wide = g_array_new(TRUE, FALSE, sizeof(wchar_t));
	int start = x;

	for (; *text; text = g_utf8_next_char(text)) {
		wchar_t character = (wchar_t)g_utf8_get_char(text);
		int width = character_width((gunichar)character);
		if (x + width > limit)
			break;
		if (character < 0x80 || (draw_unicode() && wcwidth(character) == width))
			g_array_append_val(wide, character);
		else
			g_array_append_vals(wide, L"??", (guint)width);
		x += width;
	}
	if (x > start)
		mvaddwstr(y, start, (wchar_t *)wide->data);
	return x;
}

int draw_text(int y, int x, int width, Style style, const char *text)
{
	int limit = MIN(x + width, COLS), mark_width = text_width(draw_ellipsis());

	use_style(style);
	if (x + text_width(text) <= limit || limit - x <= mark_width)
		return put_text(y, x, limit, text);
	return put_text(y, put_text(y, x, limit - mark_width, text), limit, draw_ellipsis());
}

void draw_fill(Rect area, Style style)
{
	g_autofree char *blanks = g_strnfill((size_t)CLAMP(area.width, 0, MAX(COLS - area.x, 0)), ' ');

	for (int y = area.y; y < area.y + area.height; y++)
		draw_text(y, area.x, area.width, style, blanks);
}

const char *draw_skip(const char *text, int count)
{
	for (; *text && count > 0; text = g_utf8_next_char(text))
		count -= character_width(g_utf8_get_char(text));
	return text;
}

char **draw_wrap(const char *text, int width)
{
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();

	while (*text) {
		const char *end = draw_skip(text, MAX(width, 1));
		const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;
		if (space && space > text)
			end = space;
		g_autofree char *line = g_strndup(text, (size_t)(end - text));
		g_strv_builder_add(lines, line);
		text = end + strspn(end, " ");
	}
	return g_strv_builder_end(lines);
}

/* Code without a name, as in module+0x1f40, differs only in its offset. NULL for any other name, or
 * if too little of the module would be left. */
static char *fit_address(const char *name, int width)
{
	enum { MODULE_WIDTH_LEAST = 6 };
	const char *offset = strstr(name, "+0x");
	int room = offset ? width - text_width(offset) - text_width(draw_ellipsis()) : 0;

	return room < MODULE_WIDTH_LEAST
	           ? NULL
	           : g_strdup_printf("%.*s%s%s", (int)(draw_skip(name, room) - name), name,
	                             draw_ellipsis(), offset);
}

char *draw_fit_name(const char *name, int width)
{
	int excess = text_width(name) - width, mark_width = text_width(draw_ellipsis());
	const char *own = name + name_own_part(name);

	if (excess <= 0)
		return g_strdup(name);
	if (own - name <= mark_width)
		return fit_address(name, width) ?: g_strdup(name);
	const char *rest = MIN(draw_skip(name, excess + mark_width), own);
	return g_strconcat(g_str_has_prefix(rest, draw_ellipsis()) ? "" : draw_ellipsis(), rest, NULL);
}

char *draw_fit_end(const char *text, int width)
{
	int excess = text_width(text) - width;

	if (excess <= 0)
		return g_strdup(text);
	return g_strconcat(draw_ellipsis(), draw_skip(text, excess + text_width(draw_ellipsis())),
	                   NULL);
}

char *draw_bar(double part, int width)
{
	GString *bar = g_string_new(NULL);

	for (int i = 0; i < width; i++)
		g_string_append(bar, i + 0.5 > part * width ? " " : draw_unicode() ? "■" : "#");
	return g_string_free(bar, FALSE);
}

const char *draw_level(double part)
{
	static const char *const heights[][2] = { { "-", "▁" }, { "-", "▂" }, { "+", "▃" },
		                                      { "+", "▄" }, { "+", "▅" }, { "+", "▆" },
		                                      { "#", "▇" }, { "#", "█" } };
	const double levels = G_N_ELEMENTS(heights);

	return heights[(size_t)MIN(levels * part, levels - 1)][draw_unicode()];
}
