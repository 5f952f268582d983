/* One run of the tracer thread: its tracees, sampler and hooks. Private to this directory. */
#pragma once

#include "sample/sampler.h"

struct Session {
	TraceeSet *set;
	Sampler *sampler;
	const struct TracerHooks *hooks; /* may be NULL; the fields below serve them */
	GArray *pending_events;          /* NULL if there are none */
	GArray *pointer_owners;          /* which threads lately had which thread pointers */
};
