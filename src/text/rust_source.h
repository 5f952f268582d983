/* Finds the functions in Rust source text that are written alike. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The names of the other functions in its block that differ from the one declared on `line` only in
 * their name, their spaces and their line comments, and that the text mentions again. Free it. */
GPtrArray *rust_source_copies(GBytes *bytes, uint32_t line);
