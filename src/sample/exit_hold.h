/* Keeps the last thread of a process at its exit stop, and so keeps the process's memory, until the
 * samples that need that memory have been woven. The tracer goes on with everything else. */
#pragma once

#include "sample/capture/sampler_state.h"

/* For a thread at its exit stop. Returns whether to keep it there. */
bool exit_hold_begin(SampledThread *thread);

/* Resumes each thread that is kept stopped, but for those whose exit is still held. Returns when to
 * call again. */
int64_t exit_hold_resume_others(Sampler *sampler);
