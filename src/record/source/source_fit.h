/* Judges whether a text is the one that was compiled. An MD5 decides that. Without one, the text
 * must have code at the lines and columns where the compiler saw some, as another file has not. */
#pragma once

#include "symbols/base/source_facts.h"
#include "text/line_index.h"

typedef struct {
	uint32_t places;
	uint32_t with_column;              /* of the places */
	uint32_t wrong_lines;              /* places whose line is absent, empty or a comment */
	uint32_t wrong_places;             /* those, and places at whose column no token begins */
	uint32_t leftmost, wrong_leftmost; /* of the places with a column, the first of each line */
} SourceFit;

bool source_has_md5(GBytes *text, const char *md5);

/* The extension of `path` gives the language. */
SourceFit source_fit_measure(const LineIndex *lines, const char *path, const SourceFacts *facts);

/* Whether hardly any place is wrong. */
bool source_fit_is_close(SourceFit fit);

/* Whether so much is wrong that this is another text. It allows for a build that preprocesses
 * separately, as distcc does, where columns are off after a macro. */
bool source_fit_is_ruled_out(SourceFit fit);

/* About how many bits of luck another file would need to fit at all of the places. */
uint32_t source_fit_bits(SourceFit fit);
