/* Finds the functions in Rust source text that are written alike. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The functions of other names that differ from the one declared on `line` only in the names of
 * their variables, their spaces and their line comments, and that the text mentions again. Those in
 * its own block have `scope` before their names. Free it. */
GPtrArray *rust_source_copies(GBytes *bytes, uint32_t line, const char *scope);
