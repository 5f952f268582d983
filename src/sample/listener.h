/* The sampler's part of a TraceListener: follows the tracees' births, execs, stops and ends. */
#pragma once

#include "sample/capture/sampler_state.h"

void listener_add_thread(Sampler *sampler, Tracee *tracee, TraceeOrigin origin);
void listener_remove_thread(Tracee *tracee, TraceeFate fate);
void listener_begin_program(Tracee *tracee);
bool listener_at_stop(Tracee *tracee, const Stop *stop);
void listener_before_resume(void *context, Tracee *tracee);
void listener_after_stop(void *context, Tracee *tracee, const Stop *stop);

/* For when sampling starts: the time of every thread counts from now. */
void listener_start(Sampler *sampler);
