/* The source of running samples that samples processors, not threads. At each tick it takes every
 * CPU that the target uses, looks for the thread that it has preempted there (preemption.h), and
 * stops only that one. */
#pragma once

#include "sample/capture/roster.h"
#include "sample/sources/preemption.h"

/* Asks for this tick's samples, if it has a search. `own` is how the tracer got its CPU. */
void search_sample(Sampler *sampler, const Preemption *own);

/* The last step of a tick: decides whether the next has a search, and arms the helpers for it. */
void search_plan(Sampler *sampler);

/* For when the tick that was planned for is left out. */
void search_cancel(Sampler *sampler);

/* Whether every CPU is taken, so that the search need not be told where the threads are. */
bool search_covers_all_cpus(const Sampler *sampler);

/* For the first stop of a new thread, which may be gone before the tick after next. */
void search_note_birth(const SampledThread *thread);

/* For a dozing thread that has run: has its CPU taken. */
void search_note_dozer(const SampledThread *thread);
