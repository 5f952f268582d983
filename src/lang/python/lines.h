/* Decodes a code object's table of lines, whose form changed in 3.10 and in 3.11. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The line of the instruction that is `offset` bytes into the bytecode. One that the compiler made
 * up has the line of the last that had any. 0 if the table is damaged. */
uint32_t py_lines_find(int minor, GBytes *table, uint32_t first_line, int32_t offset);
