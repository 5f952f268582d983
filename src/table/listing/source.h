/* A function's source text, line by line, with each line's cost. */
#pragma once

#include "table/listing/file_lines.h"
#include "table/rows.h"

#define KERNEL_HAS_NO_SOURCE "Kernel code has no source lines or machine code in a profile"

typedef struct {
	const Profile *profile;
	uint32_t function;
	uint32_t file; /* that has most of the function's cost; NO_FILE if its lines are unknown */
	Rows *costs;
	FileLines *lines;
	uint32_t first_line, line_count; /* of those that are listed in order */
} Source;

/* Refers to the selection's profile. */
Source *source_new(const Selection *selection, uint32_t function);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* The function's lines in `file`, then any other lines where it has cost. The caller frees the
 * rows. */
Rows *source_rows(const Source *source);

/* Why a file has no text, as a clause that starts with "text". */
const char *source_explain_missing(const ProfileFile *file);

/* A row's text, printable and with tabs expanded; for those other lines, with the file. Free it. */
char *source_text(const Source *source, const Row *row);
