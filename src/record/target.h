/* Whether and how the recorded process has ended, also while no tracer watches it. */
#pragma once

#include "ptrace/tracee.h"

typedef struct {
	pid_t pid;
	uint64_t start_ticks; /* since its pid may be reused while it is not traced */
	bool is_launched;
	TraceOutcome outcome;
	bool status_known;
} RecordTarget;

/* Takes in what a tracer has found. */
void target_note_outcome(RecordTarget *target, TraceOutcome outcome);

/* Only while no tracer runs. Reaps a launched command. */
bool target_has_ended(RecordTarget *target);

/* Such as "exited with status 1", or NULL if it runs on. Free it. */
char *target_describe_ending(const RecordTarget *target);
