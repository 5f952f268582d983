/* What a ptrace stop does to each blocking system call, and what the call waits on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/registers.h"

/* The kernel's private results for a call that was broken off, and goes on if no handler runs. */
enum {
	RESULT_RESTART = -512,
	RESULT_RESTART_ALWAYS = -513,
	RESULT_RESTART_UNLESS_HANDLED = -514,
	RESULT_RESUME = -516, /* by way of another call, restart_syscall */
};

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
	TIMEOUT_SLEEP,        /* likewise; the next argument points to what is left, or is NULL */
	TIMEOUT_FUTEX,        /* a pointer argument, relative only for FUTEX_WAIT */
	TIMEOUT_RECEIVE,      /* the socket's SO_RCVTIMEO */
	TIMEOUT_SEND,         /* the socket's SO_SNDTIMEO */
	TIMEOUT_IO_URING,     /* in struct io_uring_getevents_arg */
} TimeoutKind;

/* What a transfer's length argument is. A vector's size is in the next argument. */
typedef enum {
	LENGTH_NONE,
	LENGTH_COUNT,
	LENGTH_VECTOR,
	LENGTH_MESSAGE,
	LENGTH_COPY, /* a count of bytes to move between two descriptors */
} LengthKind;

typedef struct {
	StopEffect on_stop;
	WaitObject object;
	TimeoutKind timeout;
	int timeout_arg;
	int timeout_result; /* what the call returns when its timeout expires */
	LengthKind length;
	int length_arg;
	int source_arg; /* of a copy; the next argument points to its offset, or is NULL */
	int sink_arg;
	int flags_arg;      /* the argument with MSG_ flags, or 0 */
	bool counted_write; /* /proc/PID/io counts it when it returns */
} SyscallFacts;

/* Never NULL: an unlisted call has all-zero facts. */
const SyscallFacts *syscall_facts(int64_t number);

/* An interned name; "syscall_N" for a call newer than this build. */
const char *syscall_name(int64_t number);

/* Whether a kernel function is the one by which this architecture enters a system call. */
bool syscall_is_entry_symbol(const char *symbol);

/* The name, as syscall_name() gives it, of the call that a kernel function is the entry or the body
 * of. NULL for any other function, and for a call newer than this build. */
const char *syscall_of_symbol(const char *symbol);

/* Whether this is the stand-in under which the kernel resumes a timed wait. */
bool syscall_is_resumption(int64_t number);

/* Whether the kernel would need that stand-in after a stop in this call. */
bool syscall_needs_resumption(const Syscall *call);

/* Whether the call has just put a new program in place. */
bool syscall_began_program(const Syscall *call, int64_t result);
