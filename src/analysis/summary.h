/* How far a profile's numbers can be trusted, in figures and in words. */
#pragma once

#include "analysis/selection.h"

typedef struct {
	double rate_requested_hz, rate_achieved_hz;
	double slowdown_pct; /* the time taken by sampling, of that and all CPU time together */
	double unseen_pct;   /* of the CPU time, that during which the sampler could not look */
	double skid_pct;     /* how many points of the running samples may be misplaced */
	uint32_t threads;    /* that have samples in any state */
	uint32_t processes;
	bool estimates; /* the metric is not a time, and its rows are not exact */

	/* Printable text. */
	char *cost;          /* "CPU time 1.99 s in 2003 samples, 1 thread" */
	char *accuracy;      /* what is exact and what is estimated; NULL for time */
	char *recording;     /* the duration, the rates and missed ticks */
	char *cpu_split;     /* user and system time, or NULL if the profile lacks them */
	char *headline;      /* those two in brief, for one line of 80 columns */
	char *quality;       /* incomplete stacks and the time held */
	char *emptiness;     /* why there are no samples and what to try, or NULL if there are some */
	GPtrArray *figures;  /* as figures_describe() gives them */
	GPtrArray *warnings; /* sentences, for what matters in this profile; its notes come last */
} Summary;

/* `live` tells that the recording goes on, so that being unfinished is no fault. */
Summary *summary_new(const Selection *selection, bool live);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
