#include "ptrace/attach.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ptrace/leak_check.h"
#include "ptrace/refusal.h"
#include "ptrace/stops.h"

enum { SEIZES_BETWEEN_STOPS = 16, ATTEMPTS = 5 };

/* Returns 0 if the thread is ours or is exiting, else an errno. Counts a newly seized thread. */
static int seize_thread(TraceeSet *set, pid_t pid, pid_t tid, int *count)
{
	ThreadStat stat;

	if (tracee_find(set, tid))
		return 0;
	if (tracee_seize(set, tid)) {
		tracee_add(set, pid, tid, ORIGIN_SEIZED);
		++*count;
		return 0;
	}
	int reason = errno;
	bool exiting = !procfs_stat_of(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X';
	/* A thread made by one that we had seized is traced already. */
	return exiting || procfs_status_number(tid, "TracerPid") == gettid() ? 0 : reason;
}

/* Returns 0, or the reason why the thread `refused` could not be seized. */
static int seize_process(TraceeSet *set, pid_t pid, pid_t *refused)
{
	*set->target.seizing = pid;
	/* A thread not yet seized may make more, so go on until a pass finds none. */
	for (int count = 1; count > 0;) {
		g_autoptr(GArray) tids = procfs_threads(pid);
		count = 0;
		for (guint i = 0; i < tids->len; i++) {
			*refused = g_array_index(tids, pid_t, i);
			int reason = seize_thread(set, pid, *refused, &count);
			if (reason != 0)
				return reason;
			if (i % SEIZES_BETWEEN_STOPS == SEIZES_BETWEEN_STOPS - 1)
				stops_service(set);
		}
	}
	const Process *process = process_find(set, pid);

	if (process)
		leak_check_prepare(process->tracees.tail->data, true);
	return 0;
}

static void seize_descendants(TraceeSet *set)
{
	g_autoptr(GArray) pids = procfs_children(set->target.pid);

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i), refused = 0;
		if (pid == set->target.own_pid) /* the target is the shell that started us */
			continue;
		if (refusal_is_32_bit(pid) || seize_process(set, pid, &refused) != 0)
			tracee_set_warn(set, "Some child processes could not be traced, and are not in the "
			                     "profile. `cgattach dump -p PID` on one says why.");
		g_autoptr(GArray) children = procfs_children(pid);
		g_array_append_vals(pids, children->data, children->len);
		stops_service(set);
	}
}

static bool seize_target(TraceeSet *set, GError **error)
{
	pid_t pid = set->target.pid, refused = 0;

	if (!refusal_check(pid, set->target.own_pid, error))
		return false;
	int reason = seize_process(set, pid, &refused);
	if (reason == 0 && set->all.length == 0)
		reason = ESRCH;
	/* A moment without any tracee during the attach does not end the tracing. */
	set->finished = set->finished && set->outcome.target_ended;
	return reason == 0 || refusal_explain(pid, refused, reason, error);
}

bool attach_target(TraceeSet *set, GError **error)
{
	/* While a thread calls exec, ids change hands, and the process can seem gone or forbidden. */
	for (int attempt = 1; !seize_target(set, attempt < ATTEMPTS ? NULL : error); attempt++) {
		if (attempt == ATTEMPTS)
			return false;
		tracee_set_wait(set, clock_now() + MILLISECOND);
		stops_service(set);
	}
	if (set->target.children)
		seize_descendants(set);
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
