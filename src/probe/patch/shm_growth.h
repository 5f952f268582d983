/* Decides when a process gets a larger view of its shared memory. */
#pragma once

#include "probe/patch/instrumentation.h"

/* Answers a thread that has run out of room, or that is about to enter a seccomp sandbox. */
void shm_growth_answer(Instrumentation *process, Session *session, const ShmSettings *settings);

/* Lets threads ask again, if growth was deferred and has become possible. */
void shm_growth_resume(Instrumentation *process, const Session *session);
