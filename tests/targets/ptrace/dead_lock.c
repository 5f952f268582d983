/* Preloaded into cgattach, this kills it at the worst moment: its tracer is about to free memory,
 * at a stop, and never gets the allocator's lock. DEAD_LOCK_AT says at which such call. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long Ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data);

static pid_t owner;
static long calls_left;
static Ptrace *real_ptrace;
static _Thread_local int is_at_stop;

__attribute__((constructor)) static void set_up(void)
{
	const char *at = getenv("DEAD_LOCK_AT");

	owner = getpid();
	calls_left = at ? strtol(at, NULL, 10) : 0;
	real_ptrace = (Ptrace *)dlsym(RTLD_NEXT, "ptrace");
	unsetenv("DEAD_LOCK_AT");
}

static long noting_ptrace(enum __ptrace_request request, ...)
{
	va_list rest;

	va_start(rest, request);
	pid_t tid = va_arg(rest, pid_t);
	void *address = va_arg(rest, void *), *data = va_arg(rest, void *);

	va_end(rest);
	if (request == PTRACE_GETREGS || request == PTRACE_CONT || request == PTRACE_SYSCALL)
		is_at_stop = request == PTRACE_GETREGS;
	return real_ptrace(request, tid, address, data);
}

void g_free(void *memory);

void g_free(void *memory)
{
	static int lock;

	if (is_at_stop && getpid() != owner && --calls_left == 0) {
		kill(owner, SIGKILL);
		for (;;)
			syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, 0, NULL);
	}
	free(memory);
}

extern __typeof__(ptrace) ptrace __attribute__((alias("noting_ptrace")));
