/* What a ptrace stop does to each blocking system call, and what the call waits on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's private result for "restart the call unless a signal handler runs". */
enum { RESULT_RESTART_UNLESS_HANDLED = -514 };

typedef enum {
	ON_STOP_UNKNOWN, /* never stopped on purpose, never restarted by us */
	ON_STOP_RESUMES, /* the kernel resumes it, with what is left of its timeout */
	ON_STOP_FAILS,   /* it may return EINTR having done nothing, so it can be made again */
} StopEffect;

typedef enum { OBJECT_NONE, OBJECT_FD, OBJECT_FUTEX } WaitObject; /* always argument 0 */

typedef enum {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS, /* an int argument; negative for none */
	TIMEOUT_TIMESPEC,     /* a pointer argument; NULL for none */
	TIMEOUT_RECEIVE,      /* the socket's SO_RCVTIMEO */
	TIMEOUT_SEND,         /* the socket's SO_SNDTIMEO */
	TIMEOUT_IO_URING,     /* in struct io_uring_getevents_arg */
} TimeoutKind;

/* Where the length of a transfer is: in argument 2, or in the vector or message at argument 1.
 * getrandom has no descriptor, so its length is argument 1 itself. */
typedef enum { LENGTH_NONE, LENGTH_BYTES, LENGTH_VECTOR, LENGTH_MESSAGE, LENGTH_SECOND } LengthKind;

typedef struct {
	StopEffect on_stop;
	WaitObject object;
	TimeoutKind timeout;
	int timeout_arg;
	int timeout_result; /* what the call returns when its timeout expires */
	LengthKind length;
	int flags_arg;      /* the argument with MSG_ flags, or 0 */
	bool counted_write; /* /proc/PID/io counts it when it returns */
} SyscallFacts;

/* Never NULL: an unlisted call has all-zero facts. */
const SyscallFacts *syscall_facts(int64_t number);

/* An interned name; "syscall_N" for a call newer than this build. */
const char *syscall_name(int64_t number);

/* Whether this is the stand-in under which the kernel resumes a timed wait. */
bool syscall_is_resumption(int64_t number);
