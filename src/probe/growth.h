/* Decides when a process gets a larger view of its shared memory. */
#pragma once

#include "probe/residence.h"

/* Answers a thread that has run out of room, or that is about to enter a seccomp sandbox. */
void growth_answer(Residence *residence, Session *session, const BoardSettings *settings);

/* Lets threads ask again, if growth was put off and has become possible. */
void growth_resume(Residence *residence, const Session *session);
