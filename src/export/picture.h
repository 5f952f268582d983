/* What a call graph and a flame graph have in common: their subject, which is one selection or a
 * comparison, and the words for it. All text is printable, and is freed with g_free. */
#pragma once

#include "analysis/names.h"
#include "compare/comparison.h"

typedef enum {
	TONE_NEUTRAL,
	TONE_SLOWER, /* these two are verdicts */
	TONE_FASTER,
	TONE_MORE, /* these two are differences that could not be tested */
	TONE_LESS,
	TONE_COUNT
} Tone;

typedef struct {
	const Profile *profile;
	const Selection *sides;
	uint32_t side_count;
	const Comparison *comparison; /* or NULL */
	bool has_verdicts;
	Names *names;
	char *title;
	GPtrArray *caption; /* lines of any length: the totals, the filters and the notes */
} Picture;

/* Each refers to its argument. */
Picture *picture_of_selection(const Selection *selection);
Picture *picture_of_comparison(const Comparison *comparison);
void picture_free(Picture *picture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Picture, picture_free)

/* Adds a line to the caption. */
void picture_say(Picture *picture, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds the key to a comparison's tones, and then the sentence that applies. */
void picture_say_tones(Picture *picture, const char *with_verdicts, const char *without);

/* Adds `text` to `lines` in pieces of at most `columns`. A piece ends with the first character of
 * `breaks` that serves, if any does. */
void picture_wrap(GPtrArray *lines, const char *text, int columns, const char *breaks);

/* The caption, in lines of at most `columns`. Unref it. */
GPtrArray *picture_wrap_caption(const Picture *picture, int columns);

/* Costs are by side. "60.0% (600 ms)", or "600 ms → 780 ms". */
char *picture_format_cost(const Picture *picture, const Cost *cost);
/* "60.0%", or "60.0% before and 66.1% after". */
char *picture_format_share(const Picture *picture, const Cost *cost);
/* The cost, and its samples or else its difference. */
char *picture_describe_cost(const Picture *picture, const Cost *cost);
/* "600 ms → 780 ms, +30.0% (+25.0 to +35.2%, p 0.002): slower". */
char *picture_describe_change(const Picture *picture, const Change *change);
/* "app, /src/app.c:20", or as much of that as is known. */
char *picture_describe_place(const Picture *picture, uint32_t function);

Tone picture_tone(const Picture *picture, const Change *change);
/* Whether a change in self cost is the one to show, since callees hide it in the total. */
bool picture_prefers_self(const Picture *picture, const Change *self, const Change *total);
/* "▲ +30.0%", "▽ self gone" and the like, which tell a tone without colour; "" for the neutral one.
 */
char *picture_format_mark(const Picture *picture, const Change *change, bool is_self);

/* Printable text cut to `columns`, of which the last is then an ellipsis. */
char *picture_elide(const char *text, int columns);
