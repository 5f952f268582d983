/* Which functions the user has asked to be probed, and what became of each pattern. */
#pragma once

#include "probe/plan/planner.h"
#include "record/control.h"
#include "record/options.h"

typedef struct ProbePatterns ProbePatterns;

/* `options` must outlive the result. */
ProbePatterns *probe_patterns_new(const RecordOptions *options);
void probe_patterns_free(ProbePatterns *patterns);

ProbeChooser probe_patterns_chooser(ProbePatterns *patterns);

/* The tasks that any pattern asks for, and whether one may match very many functions. */
uint32_t probe_patterns_tasks(const ProbePatterns *patterns);
bool probe_patterns_are_broad(const ProbePatterns *patterns);

/* For each pattern, a word that a name must contain to match it. Free with g_strfreev. */
char **probe_patterns_words(const ProbePatterns *patterns);

/* Counts and times a function, or does nothing to it, whatever patterns say. */
void probe_patterns_override(ProbePatterns *patterns, const ProbeTarget *target, bool probed);

/* Why a pattern has matched nothing so far, with near names; NULL if all have. Sets `is_typo` if
 * the pattern seems a misspelling of one. With `reads_dwarf`, which can take seconds, it also finds
 * functions that exist only inlined. Free with g_free. */
char *probe_patterns_complain(const ProbePatterns *patterns, Planner *planner, bool reads_dwarf,
                              bool *is_typo);
