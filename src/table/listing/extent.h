/* Finds in source text where a function starts and ends. Debug information has only the line of
 * its name and those that have code. */
#pragma once

#include "table/listing/file_lines.h"

/* The line of a function's name, or a little before: its return type, a template's head or a
 * comment. */
uint32_t extent_first_line(FileLines *lines, uint32_t file, uint32_t declared);

/* The line of a function's closing brace, which is no earlier than `reached`. 0 if the text has no
 * such brace, as in Fortran or where a macro defines the function. */
uint32_t extent_last_line(FileLines *lines, uint32_t file, uint32_t declared, uint32_t reached);
