#include "tui/widgets/prompt.h"

enum { TEXT_BYTES_MAX = 4000, CONTROL_U = 0x15, CONTROL_W = 0x17 };

void prompt_begin(Prompt *prompt, const char *label, const char *text)
{
	prompt->label = label;
	g_string_assign(prompt->text, text);
}

static void erase_word(GString *text)
{
	size_t length = text->len;

	while (length > 0 && text->str[length - 1] == ' ')
		length--;
	while (length > 0 && text->str[length - 1] != ' ')
		length--;
	g_string_truncate(text, length);
}

PromptEvent prompt_type(Prompt *prompt, KeyEvent key)
{
	GString *text = prompt->text;
	Action action = key_action(key);

	if (key_erases(key) && text->len > 0) {
		g_string_truncate(text, (size_t)(g_utf8_prev_char(text->str + text->len) - text->str));
	} else if (!key.special && key.code == CONTROL_U) {
		g_string_truncate(text, 0);
	} else if (!key.special && key.code == CONTROL_W) {
		erase_word(text);
	} else if (key.special || !g_unichar_isprint(key.code)) {
		prompt->label = NULL;
		if (action == ACTION_BACK || key_erases(key))
			return PROMPT_CANCELLED;
		return action == ACTION_OPEN ? PROMPT_ACCEPTED : PROMPT_LEFT;
	} else if (text->len < TEXT_BYTES_MAX) {
		g_string_append_unichar(text, key.code);
	}
	return PROMPT_EDITED;
}
