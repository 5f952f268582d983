/* What a profile shows about its target that a reader should know without asking for it. Warnings,
 * by contrast, are about the recording. */
#pragma once

#include "analysis/selection.h"

typedef struct {
	const char *kind; /* a word for scripts, such as "gc" */
	char *text;       /* printable; the first 78 columns say what matters */
} Finding;

/* Runs every finder. Returns an array of Finding, the gravest kind first, which frees its texts. */
GArray *findings_new(const Selection *selection);

static inline const Finding *findings_at(const GArray *findings, uint32_t index)
{
	return &g_array_index(findings, Finding, index);
}
