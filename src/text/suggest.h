/* Suggestions for what was mistyped. */
#pragma once

#include <glib.h>

enum { SUGGEST_FAR = G_MAXINT };

/* Ranks a name as a suggestion for `wanted`, which is in lower case: the lower, the better. A name
 * that is a typo or two away beats one that contains `wanted`. SUGGEST_FAR for any other. */
int suggest_distance(const char *wanted, const char *name);

/* The one of `words`, which end with NULL, that `typed` is nearest to; NULL if none is near. */
const char *suggest_word(const char *const *words, const char *typed);
