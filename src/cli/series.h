/* Records two commands in turn, so that a machine's drift falls on both alike. */
#pragma once

#include "compare/change.h"

typedef struct {
	char **commands;        /* by side, for the shell */
	uint32_t runs, warmups; /* of each */
	char **options;         /* for each recording */
	char *keep;             /* the directory for the profiles; NULL for a temporary one */
} Series;

/* Is given each profile as soon as it is complete, with a name for it. The file may be gone
 * afterwards. */
typedef bool SeriesTaker(void *data, Side side, const char *path, const char *name, GError **error);

/* Shows progress on a terminal. Returns 0, or having said why, the status to exit with:
 * EXIT_OWN_FAILURE, or 128+N if signal N ended it. */
int series_record(const Series *series, SeriesTaker *take, void *data);
