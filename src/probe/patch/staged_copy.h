/* A program that is moving its code holds a copy of it for a moment, with the probes' jumps. If
 * their areas were unmapped then, it would crash once it put the copy in place. */
#pragma once

#include "probe/patch/instrumentation.h"

/* Whether such a copy is found in the stopped process's memory, or in one of its memfds.
 * The search is bounded, since programs move their code before they have grown. */
bool staged_copy_exists(const Instrumentation *process, const StopWorld *world);
