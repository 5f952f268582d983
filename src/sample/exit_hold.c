#include "sample/exit_hold.h"

#include "ptrace/stops.h"
#include "sample/capture/batcher.h"
#include "sample/source_set.h"

#define HOLD_MOST SECOND
#define POLL_PERIOD (500 * MICROSECOND)

/* A child of vfork holds up its parent, until it runs a program of its own. */
static bool is_awaited_by_parent(const SampledThread *thread)
{
	ThreadStat stat;

	return thread->process->origin == ORIGIN_VFORK && procfs_stat(&thread->tracee->files, &stat) &&
	       stat.is_fork;
}

bool exit_hold_begin(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;
	SampledProcess *process = thread->process;
	if (!process->has_no_memory || !process->runtimes || sampler->gap_from_ns ||
	    sampler->set->leaving)
		return false;

	SOURCES_CALL(sampler, drain_process, process, false);
	if (!runtimes_need_memory(process->runtimes) || is_awaited_by_parent(thread))
		return false;
	batcher_read_last_maps(thread);
	sampler->batcher.due_ns = 0;
	return true;
}

static bool is_held(const Tracee *tracee, int64_t now_ns)
{
	const SampledProcess *process = tracee->process->data;

	return process->has_no_memory && runtimes_need_memory(process->runtimes) &&
	       now_ns - tracee->stopped_since_ns < HOLD_MOST;
}

int64_t exit_hold_resume_others(Sampler *sampler)
{
	const GPtrArray *kept = sampler->set->kept_stopped;
	int64_t now_ns = clock_now();

	for (guint i = 0; i < kept->len;) {
		if (is_held(kept->pdata[i], now_ns))
			i++;
		else
			stops_resume_if_kept(kept->pdata[i]);
	}
	return kept->len > 0 ? now_ns + POLL_PERIOD : NEVER;
}
