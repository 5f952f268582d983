/* Checks that runs can be compared, and writes the notes that a reader of the result needs. */
#pragma once

#include "compare/result.h"

/* False if the runs cannot be compared, with an error that names the difference. */
bool caveats_check(const RunSet *set, GError **error);

/* Whether every run lasted until its target ended. A merged profile does not tell, and passes. */
bool caveats_runs_are_whole(const RunSet *set);

/* Adds to the notes of a comparison that is otherwise complete. */
void caveats_note(Comparison *comparison, const RunSet *set);
