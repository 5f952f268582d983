/* How far a profile's numbers can be trusted, in figures and in words. */
#pragma once

#include "analysis/findings.h"

typedef struct {
	double rate_requested_hz, rate_achieved_hz;
	double slowdown_pct; /* the time that sampling took, as a share of that plus all CPU time */
	double unseen_pct;   /* the share of CPU time during which no sample could be taken */
	double skid_pct;     /* how many points of the running samples may be misplaced */
	uint32_t threads;    /* that have samples in any state */
	uint32_t processes;
	bool estimates; /* the metric is not a time, and its rows are not exact */

	/* Printable text. */
	char *cost;          /* "CPU time 1.99 s in 2003 samples, 1 thread" */
	char *accuracy;      /* what is exact and what is estimated; NULL for time */
	char *recording;     /* the duration, the rates and the missed intervals */
	char *cpu_split;     /* user and system time, or NULL if the profile lacks them */
	char *headline;      /* the last two in brief, for one line of 80 columns */
	char *quality;       /* incomplete stacks, and how long threads were stopped */
	char *emptiness;     /* why there are no samples and what to try, or NULL if there are some */
	GPtrArray *figures;  /* as figures_describe() gives them */
	GArray *findings;    /* as findings_new() gives them */
	GPtrArray *warnings; /* sentences; the profile's own notes come last */
} Summary;

/* `live` tells that the recording goes on, so that being unfinished is no fault. */
Summary *summary_new(const Selection *selection, bool live);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
