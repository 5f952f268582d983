/* The summary, filters and warnings that an exported file carries as comments. */
#pragma once

#include "analysis/selection.h"

/* Lines of printable text, and then NULL. Free with g_strfreev. */
char **export_comments_new(const Selection *selection);
