/* A function's source text, line by line, with each line's cost. */
#pragma once

#include "table/rows.h"

#define KERNEL_HAS_NO_SOURCE "Kernel code has no source lines or machine code in a profile"

typedef struct Source Source;

/* Refers to the selection's profile. */
Source *source_new(const Selection *selection, uint32_t function);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* The file that has most of the function's cost; NO_FILE if its lines are unknown. */
uint32_t source_file(const Source *source);

/* The function's lines in that file, then any other lines where it has cost. The caller frees the
 * rows. */
Rows *source_rows(const Source *source);

/* A row's text, printable and with tabs expanded; for those other lines, with the file. Free it. */
char *source_text(const Source *source, const Row *row);
