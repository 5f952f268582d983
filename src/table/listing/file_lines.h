/* The lines of a profile's source files, by number. A file is split when it is first asked for. */
#pragma once

#include "profile/profile.h"
#include "text/line_index.h"

typedef struct FileLines FileLines;

/* Refers to `profile`. */
FileLines *file_lines_new(const Profile *profile);
void file_lines_free(FileLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileLines, file_lines_free)

/* 0 if the profile lacks the text. */
uint32_t file_lines_count(FileLines *lines, uint32_t file);

/* Numbers start at 1. `start` is NULL for a line that is not there. */
TextLine file_lines_get(FileLines *lines, uint32_t file, uint32_t number);

/* Printable and with tabs expanded; NULL for a line that is not there. Free with g_free. */
char *file_lines_show(FileLines *lines, uint32_t file, uint32_t number);

/* "app.c:12", and after it any text without its indentation. Printable. Free with g_free. */
char *file_lines_quote(FileLines *lines, uint32_t file, uint32_t number);
