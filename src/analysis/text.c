#include "analysis/text.h"

#include <glib.h>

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
