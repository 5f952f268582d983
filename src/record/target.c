#include "record/target.h"

#include <sys/wait.h>

void target_note_outcome(RecordTarget *target, TraceOutcome outcome)
{
	outcome.had_children |= target->outcome.had_children;
	target->outcome = outcome;
	target->status_known = outcome.target_ended;
}

bool target_has_ended(RecordTarget *target)
{
	TraceOutcome *outcome = &target->outcome;
	ThreadStat stat;

	if (outcome->target_ended)
		return true;
	if (target->is_launched) {
		outcome->target_ended = waitpid(target->pid, &outcome->wait_status, WNOHANG) > 0;
		target->status_known = outcome->target_ended;
	} else {
		outcome->target_ended =
		    !procfs_stat_of(target->pid, target->pid, &stat) ||
		    stat.start_ticks != target->start_ticks ||
		    (stat.state == 'Z' && procfs_status_number(target->pid, "Threads") <= 1);
	}
	return outcome->target_ended;
}

char *target_describe_ending(const RecordTarget *target)
{
	int status = target->outcome.wait_status;

	if (!target->outcome.target_ended)
		return NULL;
	if (!target->status_known)
		return g_strdup("ended while it was not being traced");
	if (WIFEXITED(status))
		return g_strdup_printf("exited with status %d", WEXITSTATUS(status));
	const char *name = sigabbrev_np(WTERMSIG(status));
	return g_strdup_printf("was killed by signal %d (SIG%s)", WTERMSIG(status), name ? name : "RT");
}
