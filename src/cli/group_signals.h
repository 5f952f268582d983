/* Tells a signal sent to our whole process group, which a launched command has got too, from one
 * sent to us alone, which we must pass on. The kernel does not say, so an idle child in
 * the same group is asked whether it got the signal too. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
	pid_t pid; /* of that child; 0 if none could be started */
	int channel;
} GroupSignals;

/* Call before starting threads. */
GroupSignals group_signals_start(void);
void group_signals_stop(GroupSignals *listener);

/* Whether the group got this signal just now. Waits a moment for the signal to arrive. */
bool group_signals_got(const GroupSignals *listener, int number);
