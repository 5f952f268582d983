/* Wait statuses of tracees. They are only peeked at until they have been dealt with, because a
 * signal that has been waited for is lost if we are killed. None of these blocks. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

enum { SYSCALL_STOP_SIGNAL = SIGTRAP | 0x80, ANY_TRACEE = 0 };

/* Returns 1 for a stop or an exit, 0 for neither, and -1 if there is no such tracee. */
static inline int wait_peek(pid_t tid, siginfo_t *info)
{
	info->si_pid = 0;
	if (waitid(tid == ANY_TRACEE ? P_ALL : P_PID, (id_t)tid, info,
	           WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0)
		return -1;
	return info->si_pid != 0;
}

/* Whether a stop or an exit of this thread waits to be handled. */
static inline bool wait_is_pending(pid_t tid)
{
	siginfo_t info;

	return wait_peek(tid, &info) > 0;
}

/* Keeps a stop from being reported again. It cannot reap a thread that was killed meanwhile. */
static inline void wait_consume_stop(pid_t tid)
{
	siginfo_t info;

	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
}

/* Reaps a thread that has exited, and returns its wait status. */
static inline int wait_reap(pid_t tid)
{
	int status = 0;

	waitpid(tid, &status, WNOHANG | __WALL | __WNOTHREAD);
	return status;
}
