/* The sampler's part of a TraceListener: follows the tracees' births, execs, stops and ends. */
#pragma once

#include "sample/capture/sampler_state.h"

void membership_add(Sampler *sampler, Tracee *tracee, Origin origin);
void membership_remove(Tracee *tracee, Fate fate);
void membership_begin_program(Tracee *tracee);
bool membership_stop(Tracee *tracee, const Stop *stop);
void listener_before_resume(Tracee *tracee);
void membership_after_stop(Tracee *tracee, const Stop *stop);

/* For when sampling starts: the time of every thread counts from now. */
void listener_start(Sampler *sampler);
