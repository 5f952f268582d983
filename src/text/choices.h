/* The values that an option allows: listed for --help, looked up, and refused in one wording. */
#pragma once

#include <glib.h>

typedef struct {
	const char *option; /* "--metric" */
	const char *noun;   /* "metric"; its plural ends in s */
	/* The name of an entry of some table: NULL after the last, and "" for one that is not allowed.
	 */
	const char *(*name_at)(size_t index);
} Choices;

/* "cpu, wait or wall". Free with g_free. */
char *choices_list(const Choices *choices);

/* The index of `typed`, or -1 with an error such as "--metric: there is no metric 'wal'. Did you
 * mean 'wall'? The metrics are cpu, wait and wall." */
int choices_find(const Choices *choices, const char *typed, GError **error);
