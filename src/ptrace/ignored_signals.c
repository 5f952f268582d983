#include "ptrace/ignored_signals.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "arch/syscalls.h"
#include "ptrace/calls.h"
#include "ptrace/timeouts.h"
#include "ptrace/wait.h"

#define FOLLOWED_FOR (5 * SECOND)
#define RECENT (10 * MILLISECOND)
#define CHECK_PERIOD (20 * MILLISECOND)
#define FREQUENT (100 * MILLISECOND)
/* A followed call costs two stops. On average there may be one in this time, */
#define CALL_PERIOD MILLISECOND
#define CALL_BURST (200 * CALL_PERIOD) /* with bursts of so many */

enum { SIBLINGS_MOST = 64, PENDING_MOST = 4 };

bool ignored_signals_note(Tracee *tracee, int signal)
{
	SignalActions actions = procfs_signal_actions(tracee->tid);

	/* A thread raises SIGPIPE itself, so that it breaks off nothing. */
	if (actions.ignored & signal_bit(signal) && signal != SIGPIPE)
		tracee->process->ignored_ns = tracee->ignored.last_ns = clock_now();
	return !(actions.caught & signal_bit(signal));
}

bool ignored_signals_follow_calls(const Tracee *tracee)
{
	const IgnoredSignals *ignored = &tracee->ignored;
	if (ignored->last_ns == 0 || tracee->process->tracees.length == 1)
		return ignored->follows_wait;
	int64_t now = clock_now();

	return now - ignored->last_ns < FOLLOWED_FOR && ignored->next_call_ns <= now;
}

void ignored_signals_note_call(Tracee *tracee, int64_t now_ns)
{
	IgnoredSignals *ignored = &tracee->ignored;

	ignored->next_call_ns = MAX(ignored->next_call_ns, now_ns - CALL_BURST) + CALL_PERIOD;
}

/* A transfer with no timeout is resumed by the kernel, and so is not among these. */
static bool is_in_fragile_endless_wait(Tracee *tracee)
{
	SleepPoint point;
	if (call_poll_thread(tracee, &point) != POLLED_ASLEEP || point.call.number < 0)
		return false;

	return syscall_facts(point.call.number)->on_stop == ON_STOP_FAILS &&
	       !syscall_depends_on_descriptor(point.call.number) &&
	       !call_must_stay_asleep(tracee, &point.call) && timeout_of(tracee, &point.call) == NEVER;
}

void ignored_signals_guard_leaders(const TraceeSet *set)
{
	GHashTableIter iterator;
	void *value = NULL;

	g_hash_table_iter_init(&iterator, set->processes);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const Process *process = value;
		Tracee *leader = tracee_find(set, process->pid);

		if (leader && process->tracees.length > 1 && is_in_fragile_endless_wait(leader)) {
			leader->ignored.follows_wait = true;
			tracee_interrupt(leader);
		}
	}
}

bool ignored_signals_keep_coming(const Tracee *tracee)
{
	/* Other threads may have taken every one that woke a thread whose wait is followed. */
	int64_t last_ns =
	    tracee->ignored.follows_wait ? tracee->process->ignored_ns : tracee->ignored.last_ns;

	return last_ns != 0 && clock_now() - last_ns < FREQUENT;
}

/* Of the signals sent to a whole process, those that programs commonly ignore. */
static bool may_be_ignored(const siginfo_t *info)
{
	int number = info->si_signo;

	return info->si_code != SI_TKILL &&
	       (number == SIGCHLD || number == SIGWINCH || number == SIGURG || number == SIGCONT ||
	        number == SIGHUP || number == SIGINT || number == SIGUSR1 || number == SIGUSR2);
}

static bool takes_shared_signal(pid_t tid, int signal)
{
	struct __ptrace_peeksiginfo_args which = { 0, PTRACE_PEEKSIGINFO_SHARED, PENDING_MOST };
	siginfo_t pending[PENDING_MOST];
	uint64_t blocked = 0;

	if (signal && ptrace(PTRACE_GETSIGINFO, tid, NULL, pending) == 0 && may_be_ignored(pending))
		return true;
	for (long i = ptrace(PTRACE_PEEKSIGINFO, tid, &which, pending); i-- > 0;)
		if (may_be_ignored(&pending[i]) &&
		    ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
		    !(blocked & signal_bit(pending[i].si_signo)))
			return true;
	return false;
}

/* Whether a signal would break the wait in which the thread was last polled. The thread may well be
 * back in that wait, unseen. */
static bool is_fragile(const Tracee *tracee)
{
	const Syscall *call = &tracee->sleep.point.call;

	return tracee->sleep.since_ns != 0 && !tracee->is_followed && call->number >= 0 &&
	       (syscall_facts(call->number)->on_stop != ON_STOP_RESUMES ||
	        syscall_needs_resumption(call));
}

/* Among few threads this is quicker to tell than whether a signal is pending. */
static bool may_have_fragile_sibling(const Tracee *tracee)
{
	const GQueue *siblings = &tracee->process->tracees;
	if (siblings->length > SIBLINGS_MOST)
		return true;

	for (const GList *link = siblings->head; link; link = link->next)
		if (link->data != tracee && is_fragile(link->data))
			return true;
	return false;
}

void ignored_signals_guard_siblings(const Tracee *tracee, int signal)
{
	const GQueue *siblings = &tracee->process->tracees;
	int polls = 0;
	SleepPoint point;
	if (!may_have_fragile_sibling(tracee) || !takes_shared_signal(tracee->tid, signal))
		return;

	for (const GList *link = siblings->head; link && polls < SIBLINGS_MOST; link = link->next) {
		Tracee *sibling = link->data;
		bool fails = syscall_facts(sibling->sleep.point.call.number)->on_stop != ON_STOP_RESUMES;
		if (sibling == tracee || !is_fragile(sibling))
			continue;
		polls++;
		if (procfs_poll_thread(&sibling->files, &point) == POLLED_RUNNABLE &&
		    (fails || tracee_may_have_seccomp(sibling)))
			tracee_interrupt(sibling);
	}
}

bool ignored_signals_have_come(const Tracee *tracee)
{
	const Process *process = tracee->process;
	int polls = 0;

	if (clock_now() - process->ignored_ns < RECENT || takes_shared_signal(tracee->tid, 0))
		return true;
	for (const GList *link = process->tracees.head; link && polls++ < SIBLINGS_MOST;
	     link = link->next) {
		const Tracee *sibling = link->data;
		siginfo_t info;

		if (wait_peek(sibling->tid, &info) > 0 && info.si_code == CLD_TRAPPED &&
		    info.si_status < NSIG)
			return true;
	}
	return false;
}

bool ignored_signals_may_have_woken(const Tracee *tracee)
{
	return tracee->process->tracees.length > SIBLINGS_MOST || ignored_signals_have_come(tracee);
}

void ignored_signals_block_if_repeated(Tracee *tracee, int signal, uint64_t sp)
{
	IgnoredSignals *ignored = &tracee->ignored;
	bool is_repeated = ignored->broken_sp == sp && ignored->interrupters & signal_bit(signal);
	uint64_t mask = 0;

	ignored->interrupters =
	    (ignored->broken_sp == sp ? ignored->interrupters : 0) | signal_bit(signal);
	ignored->broken_sp = sp;
	if (!is_repeated || ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) != 0)
		return;
	ignored->blocked |= ignored->interrupters & procfs_signal_actions(tracee->tid).ignored & ~mask;
	ignored->checked_ns = clock_now();
	mask |= ignored->blocked;
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
}

int64_t ignored_signals_check_blocked(Tracee *tracee, int64_t now_ns)
{
	IgnoredSignals *ignored = &tracee->ignored;
	if (ignored->blocked == 0)
		return NEVER;

	if (now_ns - ignored->checked_ns >= CHECK_PERIOD) {
		ignored->checked_ns = now_ns;
		if (ignored->blocked & ~procfs_signal_actions(tracee->tid).ignored)
			tracee_interrupt_at_once(tracee);
	}
	return ignored->checked_ns + CHECK_PERIOD;
}

void ignored_signals_unblock(Tracee *tracee)
{
	uint64_t mask = 0;

	if (tracee->ignored.blocked == 0 ||
	    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) != 0)
		return;
	mask &= ~tracee->ignored.blocked;
	tracee->ignored.blocked = 0;
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
}
