/* The safety hooks: they see system calls that would make the agent fault or run out of memory,
 * just before the C library makes them. */
#include <asm/unistd.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "agent/call.h"

enum {
	/* Newer than some systems' headers. */
	SYS_PROCESS_MADVISE = 440,
	ADVICE_GUARD_INSTALL = 102,
	ADVICE_GUARD_REMOVE = 103,
};

/* A program may put a guard page inside a thread's stack, below a coroutine or a buffer, or take
 * one out. Threads whose stack bounds touch the range must ask for them again. */
static void forget_bounds(const HookCall *call, uint64_t start, uint64_t length)
{
	for (ThreadSlot *slot = call->table->newest; start && slot; slot = slot->older)
		if (start < slot->heap.stack_top && start + length >= slot->heap.stack_low)
			slot->heap.has_bounds = false;
}

static bool is_about_guards(uint64_t advice)
{
	return (int)advice == ADVICE_GUARD_INSTALL || (int)advice == ADVICE_GUARD_REMOVE;
}

/* Under a seccomp filter, cgattach may be unable to enlarge the view. So it is shown the filter
 * first, and decides whether to reserve memory now. */
static void announce_filter(HookCall *call, uint64_t filter)
{
	if (!atomic_compare_exchange_strong(&call->table->filter, &(uint64_t){ 0 }, filter))
		call->table->filter = FILTER_UNKNOWN;
	shm_writer_request(call, SHM_REQUEST_VIEW);
	atomic_compare_exchange_strong(&call->table->filter, &filter, 0);
}

static void prepare_for_strict_mode(HookCall *call)
{
	lose_clock(call); /* strict mode turns off the TSC */
	announce_filter(call, FILTER_UNKNOWN);
}

static void watch(HookCall *call, int number, const uint64_t args[4])
{
	switch (number) {
	case __NR_mmap:
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_pkey_mprotect:
		forget_bounds(call, args[0], args[1]);
		break;
	case __NR_madvise:
		if (is_about_guards(args[2]))
			forget_bounds(call, args[0], args[1]);
		break;
	case SYS_PROCESS_MADVISE:
		if (is_about_guards(args[3]))
			forget_bounds(call, 1, UINT64_MAX - 1);
		break;
	case __NR_prctl:
		if ((int)args[0] == PR_SET_TSC && (int)args[1] == PR_TSC_SIGSEGV)
			lose_clock(call);
		else if ((int)args[0] == PR_SET_SECCOMP && args[1] == SECCOMP_MODE_STRICT)
			prepare_for_strict_mode(call);
		else if ((int)args[0] == PR_SET_SECCOMP && args[2])
			announce_filter(call, args[2]);
		break;
	case __NR_seccomp: /* libraries also make calls that must fail, to see what the kernel has */
		if ((int)args[0] == SECCOMP_SET_MODE_STRICT && !(int)args[1] && !args[2])
			prepare_for_strict_mode(call);
		else if ((int)args[0] == SECCOMP_SET_MODE_FILTER && args[2])
			announce_filter(call, args[2]);
		break;
	default:
		break;
	}
}

void watch_system_call(HookCall *call, const HookFrame *frame)
{
	const uint64_t args[] = { frame->rdi, frame->rsi, frame->rdx, frame->rcx, frame->r8 };
	Role role = hook_role(frame->hook);

	if (role == ROLE_SYSCALL)
		watch(call, (int)args[0], args + 1);
	else if (role != ROLE_FIND_FDE)
		watch(call,
		      role == ROLE_REMAP     ? __NR_mprotect
		      : role == ROLE_MADVISE ? __NR_madvise
		      : role == ROLE_PRCTL   ? __NR_prctl
		                             : SYS_PROCESS_MADVISE,
		      args);
}
