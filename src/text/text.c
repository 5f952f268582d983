#include "text/text.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

char *text_printable(const char *text)
{
	GString *printable = g_string_new(NULL);

	while (*text) {
		gunichar character = g_utf8_get_char_validated(text, -1);
		if (g_unichar_validate(character) && g_unichar_isprint(character)) {
			g_string_append_unichar(printable, character);
			text = g_utf8_next_char(text);
		} else {
			g_string_append_printf(printable, "\\x%02x", (unsigned char)*text++);
		}
	}
	return g_string_free(printable, FALSE);
}

void text_add_note(GPtrArray *notes, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *sentence = g_strdup_vprintf(format, args);
	va_end(args);
	g_ptr_array_add(notes, text_printable(sentence));
}

int text_width(const char *printable)
{
	int width = 0;

	for (; *printable; printable = g_utf8_next_char(printable)) {
		gunichar character = g_utf8_get_char(printable);
		if (character < 0x80)
			width++;
		else if (!g_unichar_iszerowidth(character))
			width += g_unichar_iswide(character) ? 2 : 1;
	}
	return width;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *text_name_in_directory(const char *path)
{
	size_t length = (size_t)(text_base_name(path) - path);
	const char *slash = length > 0 ? memrchr(path, '/', length - 1) : NULL;

	return slash ? slash + 1 : path;
}

void text_append_time(GString *text, double ns)
{
	const char *unit = "s";
	double value = ns / 1e9;

	if (ns > 0 && ns < 999.5) {
		unit = "ns";
		value = ns;
	} else if (ns > 0 && ns < 999.5e6) {
		unit = ns < 999.5e3 ? "us" : "ms";
		value = ns < 999.5e3 ? ns / 1e3 : ns / 1e6;
	}
	int decimals = value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	g_string_append_printf(text, "%.*f %s", decimals, value, unit);
}

char *text_time(double ns)
{
	GString *text = g_string_new(NULL);

	text_append_time(text, ns);
	return g_string_free(text, FALSE);
}

char *text_count(double count)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%.0f", count);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, FALSE);
}

static char *scaled(double value, double step, const char *const *units)
{
	for (; value >= step - 0.5 && units[1]; units++)
		value /= step;
	return g_strdup_printf("%.*f %s", value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value, *units);
}

/* A mean can lie between whole numbers. */
static bool needs_decimals(double amount)
{
	return amount < 99.95 && amount != round(amount);
}

char *text_bytes(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL };

	if (bytes < 1023.5 && !needs_decimals(bytes))
		return g_strdup_printf("%.0f B", bytes);
	return scaled(bytes, 1024, units);
}

char *text_brief_count(double count)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", NULL };

	if (needs_decimals(count))
		return g_strdup_printf("%#.3g", count);
	return count < 9999999.5 ? text_count(count) : scaled(count, 1000, units);
}
