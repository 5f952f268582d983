/* The functions into which compilers split a C++20 coroutine. The one with the coroutine's own
 * symbol only starts it; the others are its parts. */
#pragma once

#include <stddef.h>

#define COROUTINE_BODY "[coroutine body]"

/* What the part does, such as "[coroutine resume]", and in `length` how much of `symbol` comes
 * before the part's suffix. NULL if `symbol` has no such suffix. */
const char *coroutine_part_label(const char *symbol, size_t *length);

/* Finds the coroutine's own symbol in those `length` bytes, and changes `length` to its own. */
const char *coroutine_own_symbol(const char *symbol, size_t *length);

/* gcc names the type of a coroutine's frame after the coroutine's symbol. Returns the length of
 * that symbol, or 0 if `type_name` is not such a name. */
size_t coroutine_frame_symbol_length(const char *type_name);
