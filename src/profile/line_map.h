/* The source line and the inlined calls of every byte in a piece of code. A profile keeps this
 * encoded, as docs/format.md describes, since few pieces are ever looked at. */
#pragma once

#include "profile/profile.h"

/* Calls are numbered from 1, and 0 stands for the real function. */
typedef struct {
	uint32_t caller;     /* lower than this call's number */
	uint32_t file, line; /* of the call */
	const char *name;    /* of the function that was inlined, which may have had no sample */
	uint32_t declared_file, declared_line;
} LineCall;

typedef struct {
	uint32_t size;
	uint32_t call; /* the innermost */
	uint32_t file, line;
} LineSpan;

typedef struct {
	GArray *calls;
	GArray *spans; /* one after the other, from the start of the code; they may end before it */
} LineMap;

LineMap *line_map_new(void);
void line_map_free(LineMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineMap, line_map_free)

GBytes *line_map_encode(const LineMap *map);

/* Empty if the code has no lines, and NULL if they are damaged. Names point into the code. */
LineMap *line_map_decode(const Profile *profile, const ProfileCode *code);
bool line_map_is_valid(const Profile *profile, const ProfileCode *code);
