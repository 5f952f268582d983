/* What a ptrace stop does to each blocking system call, and what the call waits on. */
#pragma once

#include "arch/registers.h"

/* The kernel's private results for a call that was broken off, and goes on if no handler runs. */
enum {
	RESULT_RESTART = -512,
	RESULT_RESTART_ALWAYS = -513,
	RESULT_RESTART_UNLESS_HANDLED = -514,
	RESULT_RESUME = -516, /* by way of another call, restart_syscall */
};

typedef enum {
	ON_STOP_UNKNOWN, /* a thread in it is never stopped on purpose */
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
	TIMEOUT_SPLICE,       /* that of whichever end is a socket */
	TIMEOUT_IO_URING,     /* in struct io_uring_getevents_arg */
} TimeoutKind;

/* How a call that can return with a part of its work done names that work, from `data_arg` on. */
typedef enum {
	SHAPE_NONE,
	SHAPE_BUFFER,      /* an address and a length */
	SHAPE_VECTOR,      /* an array of struct iovec and its size */
	SHAPE_MESSAGE,     /* a struct msghdr */
	SHAPE_MESSAGES,    /* an array of struct mmsghdr and its size */
	SHAPE_COPY,        /* a count of bytes to move between two descriptors */
	SHAPE_EVENTS,      /* as io_getevents */
	SHAPE_COMPLETIONS, /* as io_uring_enter */
} TransferShape;

typedef struct {
	StopEffect on_stop;
	WaitObject object;
	TimeoutKind timeout;
	int timeout_arg;
	int timeout_result; /* what the call returns when its timeout expires */
	TransferShape shape;
	int data_arg;
	int offset_arg;      /* of a place in the file, or 0 */
	int sink_arg;        /* the descriptor that it writes to */
	int flags_arg;       /* the argument with MSG_ flags, or 0 */
	bool sends;          /* or copies; else it receives */
	bool always_fills;   /* its buffer, if there is data enough, whatever it reads from */
	bool takes_signals;  /* so that the kernel may no longer know of ours when it returns */
	bool passes_mask_on; /* the signal mask, to a new thread or program */
	bool is_final;       /* it has had its effect even when it fails with EINTR */
	bool hides_expiry;   /* a stop can break it off even though its timeout has run out */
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

/* Whether the call's timeout, and what a stop does to it, depend on the kind of its descriptor. */
bool syscall_depends_on_descriptor(int64_t number);

/* Whether this is restart_syscall, through which the kernel resumes a timed wait. */
bool syscall_is_resumption(int64_t number);

/* Whether the kernel would need restart_syscall after a stop in this call. */
bool syscall_needs_resumption(const Syscall *call);

/* The call that restart_syscall resumes, from the kernel function that it sleeps in; else -1. */
int64_t syscall_resumed_in(const char *function, const Syscall *call);

/* Whether this result says that a pending signal ended a call. */
bool syscall_was_broken_off(int64_t result);

/* Whether the result may be a call's own way of saying that a pending signal ended it. */
bool syscall_gave_up(const Syscall *call, int64_t result);

/* Whether the call has just put a new program in place. */
bool syscall_began_program(const Syscall *call, int64_t result);

/* Whether a thread that sleeps in this call may be waiting for its child of vfork. */
bool syscall_may_await_vfork(const Syscall *call);
