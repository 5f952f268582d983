/* The source of running samples for threads that only compute, which is much cheaper than a search.
 *
 * Only a system call or a page fault can bias an interrupt from another CPU, or the moment at which
 * a thread leaves its CPU. So such a thread is simply interrupted, for as long as its stops land in
 * its own code. The first that does not is dropped, and the thread goes back to being searched for.
 *
 * This is also the last resort for a thread on a CPU that cannot be taken. */
#pragma once

#include "sample/capture/roster.h"
#include "sample/sources/preemption.h"

/* Asks for this tick's samples, after the search. `own` is how the tracer got its CPU. */
void direct_sample(Sampler *sampler, const Preemption *own);

/* After sampling has ended. Of only a few ticks, all may be lost, so this asks once for each busy
 * thread that none has caught running. Its CPU time would otherwise be in no row. */
void direct_finish(Sampler *sampler);
