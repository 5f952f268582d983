/* Tells a signal sent to our whole process group, which a launched command has got too, from one
 * sent to us alone, which we must pass on. The kernel does not say, so an idle child listens in. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
	pid_t pid; /* 0 if none could be started */
	int channel;
} Witness;

/* Call before starting threads. */
Witness witness_start(void);
void witness_stop(Witness *witness);

/* Whether the group got this signal just now. Waits a moment for it. */
bool witness_saw(const Witness *witness, int number);
