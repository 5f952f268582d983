/* The user's editor, as a child that shares the terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Runs $VISUAL, $EDITOR or vi with `+LINE PATH`. Returns 0 on failure. */
GPid editor_start(const char *path, uint32_t line, GError **error);

/* Does not wait. If the editor failed, replaces `*message` with a sentence for the user. */
bool editor_has_ended(GPid editor, char **message);
