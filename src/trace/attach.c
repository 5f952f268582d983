#include "trace/attach.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/events.h"
#include "trace/refusal.h"

enum { SEIZES_BETWEEN_EVENTS = 16, ATTEMPTS = 5 };

unsigned long attach_options(const TracerOptions *options)
{
	/* With TRACESYSGOOD, a system-call stop that we die in sends the thread no SIGTRAP. */
	unsigned long always = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

	if (options->children)
		return always | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	return options->hooks ? always | PTRACE_O_TRACEFORK : always;
}

/* Returns 0 if the thread is ours or is exiting, else the reason. Counts it if it is newly ours. */
static int seize_thread(Session *session, pid_t pid, pid_t tid, int *count)
{
	ThreadStat stat;

	if (session_find(session, tid))
		return 0;
	if (ptrace(PTRACE_SEIZE, tid, NULL, attach_options(session->options)) == 0) {
		session_add(session, pid, tid, false);
		++*count;
		return 0;
	}
	int reason = errno;
	bool exiting = !procfs_stat_of(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X';
	/* A thread made by one that we had seized is traced already. */
	return exiting || procfs_status_number(tid, "TracerPid") == gettid() ? 0 : reason;
}

/* Returns 0, or the reason why the thread `refused` could not be seized. */
static int seize_process(Session *session, pid_t pid, pid_t *refused)
{
	*session->seizing = pid;
	/* A thread not yet seized may make more, so go on until a pass finds none. */
	for (int count = 1; count > 0;) {
		g_autoptr(GArray) tids = procfs_threads(pid);
		count = 0;
		for (guint i = 0; i < tids->len; i++) {
			*refused = g_array_index(tids, pid_t, i);
			int reason = seize_thread(session, pid, *refused, &count);
			if (reason != 0)
				return reason;
			if (i % SEIZES_BETWEEN_EVENTS == SEIZES_BETWEEN_EVENTS - 1)
				events_service(session);
		}
	}
	return 0;
}

static void seize_descendants(Session *session)
{
	g_autoptr(GArray) pids = procfs_children(session->options->pid);

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i), refused = 0;
		if (pid == getpid()) /* the target is the shell that started us */
			continue;
		if (refusal_is_32_bit(pid) || seize_process(session, pid, &refused) != 0)
			session->batch->note = "Some child processes could not be traced, and are not in the "
			                       "profile. `cgattach dump -p PID` on one says why.";
		g_autoptr(GArray) children = procfs_children(pid);
		g_array_append_vals(pids, children->data, children->len);
		events_service(session);
	}
}

static bool seize_target(Session *session, GError **error)
{
	const TracerOptions *options = session->options;
	pid_t refused = 0;

	if (!refusal_check(options->pid, error))
		return false;
	int reason = seize_process(session, options->pid, &refused);
	if (reason == 0 && g_hash_table_size(session->tracees) == 0)
		reason = ESRCH;
	/* Having had no tracee for a moment is not the end. */
	session->finished = session->finished && session->outcome.target_ended;
	return reason == 0 || refusal_explain(options->pid, refused, reason, error);
}

bool attach_target(Session *session, GError **error)
{
	/* While a thread calls exec, ids change hands, and the process can seem gone or forbidden. */
	for (int attempt = 1; !seize_target(session, attempt < ATTEMPTS ? NULL : error); attempt++) {
		if (attempt == ATTEMPTS)
			return false;
		events_wait(session, -1, clock_now() + MILLISECOND);
		events_service(session);
	}
	if (session->options->children)
		seize_descendants(session);
	return true;
}

void attach_unblock(pid_t pid)
{
	g_autoptr(GArray) tids = procfs_threads(pid);

	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		siginfo_t info = { 0 };
		if (tid != pid &&
		    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
		    info.si_pid != 0 && info.si_code != CLD_TRAPPED)
			waitpid(tid, NULL, WNOHANG | __WALL);
	}
}
