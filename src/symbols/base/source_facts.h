/* What a compilation unit says about one of its source files. That tells the file from others of
 * the same name. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Both count from 1. A column of 0 is unknown. */
typedef struct {
	uint32_t line, column;
} SourcePlace;

typedef struct {
	char *md5;         /* of the text, in hexadecimal; or NULL */
	char *listed_path; /* before it was joined with the compilation directory; or NULL */
	GArray *places;    /* each SourcePlace that has code, in order; none if there is an MD5 */
	bool is_script;    /* the places are where V8 says that functions begin */
} SourceFacts;

SourceFacts *source_facts_new(void);
void source_facts_free(SourceFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFacts, source_facts_free)
