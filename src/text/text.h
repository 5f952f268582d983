/* Makes a target's text safe to show, and formats numbers for people. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Valid UTF-8 without control characters: those, and stray bytes, become \xNN. Free with g_free. */
char *text_printable(const char *text);

/* Formats a sentence, makes it printable, and adds it to a list that frees its strings. */
void text_add_note(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The terminal columns that printable text takes. */
int text_width(const char *printable);

/* Whether a character can be part of an ASCII identifier. */
static inline bool text_is_word(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* The last two components of a path. */
const char *text_name_in_directory(const char *path);

/* Appends a time to three digits, in the unit that suits it: "1.25 s", "40.0 ms", "3.10 us". */
void text_append_time(GString *text, double ns);

/* A time as a new string; and a count such as "1,234,567". Free with g_free. */
char *text_time(double ns);
char *text_count(double count);

/* To three digits, "512 B", "1.50 MiB"; and a count in at most nine columns, "1,234,567", "12.3 M".
 * Neither is negative. Free with g_free. */
char *text_bytes(double bytes);
char *text_brief_count(double count);
