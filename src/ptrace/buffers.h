/* The buffers of a read or a write, however the call names them, and the steps of the finisher that
 * transfer a part of them. */
#pragma once

#include <limits.h>
#include <sys/socket.h>

#include "ptrace/finish.h"

typedef struct {
	uint64_t address; /* of the vector in the target; 0 for a single buffer */
	size_t count;
	struct iovec parts[IOV_MAX];
	uint64_t length;
} Buffers;

/* These read the target's description of the buffers, not their data. The second is for a call of
 * SHAPE_BUFFER, SHAPE_VECTOR or SHAPE_MESSAGE, and fills in `message` for the last. */
bool buffers_read_vector(pid_t tid, uint64_t address, uint64_t count, Buffers *buffers);
bool buffers_read(pid_t tid, const Syscall *call, Buffers *buffers, struct msghdr *message);

/* Adds steps like `call` that transfer the bytes from offset `done` up to offset `goal`. */
void buffers_plan_rest(FinishPlan *plan, Syscall call, const Buffers *buffers, uint64_t done,
                       uint64_t goal, uint64_t tally);
