/* The findings about waiting for locks. Each adds to `texts`, as in analysis/findings.c. */
#pragma once

#include "analysis/selection.h"

/* That threads spent much of their time waiting for the GIL, and which line held it. */
void contention_find_gil(const Selection *selection, GPtrArray *texts);

/* That goroutines waited long for a mutex, and at which line. */
void contention_find_mutex(const Selection *selection, GPtrArray *texts);
