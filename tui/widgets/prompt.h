/* A line that the user types in the footer. */
#pragma once

#include "tui/terminal/keys.h"

typedef struct {
	const char *label; /* NULL unless the user is typing */
	GString *text;
} Prompt;

typedef enum {
	PROMPT_EDITED,
	PROMPT_ACCEPTED,
	PROMPT_CANCELLED,
	PROMPT_LEFT, /* by a key that is not for typing, and that should have its usual effect */
} PromptEvent;

void prompt_begin(Prompt *prompt, const char *label, const char *text);
PromptEvent prompt_type(Prompt *prompt, KeyEvent key);
