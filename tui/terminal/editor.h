/* The user's editor, as a child that shares the terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Runs $VISUAL, $EDITOR or vi with `+LINE PATH`. Returns 0 on failure. */
GPid editor_start(const char *path, uint32_t line, GError **error);

/* Does not wait. If it ended badly, replaces `*complaint` with a sentence. */
bool editor_has_ended(GPid editor, char **complaint);
