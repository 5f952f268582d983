/* What is left to do of a call that returned early with a part of its work done.
 *
 * The kernel ends such a call as soon as a signal is pending, and a stop counts as one. It does not
 * say whether that was the reason. So the rest is planned only where asking for it is harmless even
 * if the count was short by nature: the rest then adds nothing to the count, or what the call might
 * have moved had it run a moment longer. */
#pragma once

#include "ptrace/finish.h"

typedef enum {
	TRANSFER_WHOLE,      /* or short by nature, or no transfer at all */
	TRANSFER_PLANNED,    /* its rest is in the plan */
	TRANSFER_REPEATABLE, /* it only peeked, and can be made again */
	TRANSFER_STUCK,      /* it may have been cut short, and cannot be finished safely */
} TransferVerdict;

typedef struct {
	FinishPlan plan;
	bool renews_timeout; /* the kernel starts its timeout anew whenever it makes progress */
} Remainder;

/* For a stopped thread that has just returned from a call. */
TransferVerdict transfer_plan(Tracee *tracee, const KernelRegisters *registers,
                              Remainder *remainder);

/* Whether a thread that sleeps in this call may have done a part of its work. */
bool transfer_may_be_partial(const Syscall *call);
