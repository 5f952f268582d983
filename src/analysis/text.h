/* Text from a target, made safe to show. */
#pragma once

/* Valid UTF-8 without control characters: those, and stray bytes, become \xNN. Free with g_free. */
char *text_printable(const char *text);
