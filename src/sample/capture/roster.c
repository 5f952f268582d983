#include "sample/capture/roster.h"

#define COUNTS_LAG (20 * MILLISECOND) /* the kernel's tick updates those of a running thread */
#define NAME_AGE (50 * MILLISECOND)

SampledThread *roster_find(const Sampler *sampler, pid_t tid)
{
	const Tracee *tracee = tracee_find(sampler->set, tid);

	return tracee ? tracee->data : NULL;
}

SampledProcess *roster_find_process(const Sampler *sampler, pid_t pid)
{
	const Process *process = process_find(sampler->set, pid);

	return process ? process->data : NULL;
}

static void set_sought(SampledThread *thread, bool is_sought)
{
	GPtrArray *sought = thread->sampler->sought;

	if (is_sought && !thread->sought_place) {
		g_ptr_array_add(sought, thread);
		thread->sought_place = sought->len;
	} else if (!is_sought && thread->sought_place) {
		((SampledThread *)sought->pdata[sought->len - 1])->sought_place = thread->sought_place;
		g_ptr_array_remove_index_fast(sought, thread->sought_place - 1);
		thread->sought_place = 0;
	}
}

void thread_move(SampledThread *thread, GQueue *queue)
{
	if (thread->queue)
		g_queue_unlink(thread->queue, &thread->link);
	thread->queue = queue;
	set_sought(thread, queue == &thread->sampler->dozing && !thread->has_timer);
	if (queue)
		g_queue_push_tail_link(queue, &thread->link);
}

/* While another thread calls exec, it takes over the leader's id, and so its files. */
static bool are_anothers(const SampledThread *thread, const SchedStats *stats)
{
	int64_t gain_ns = stats->cpu_ns - thread->stats.cpu_ns;

	return thread->tracee->tid == thread->shared->pid && thread->stats_ns != 0 &&
	       (gain_ns < 0 || gain_ns > clock_now() - thread->stats_ns + COUNTS_LAG ||
	        stats->arrivals < thread->stats.arrivals);
}

bool thread_read_stats(SampledThread *thread)
{
	int64_t now = clock_now();
	SchedStats stats;
	if (!procfs_sched_stats(&thread->tracee->files, &stats))
		return false;

	if (thread->tracee->process->tracees.length == 1 || !are_anothers(thread, &stats)) {
		thread->stats = stats;
		thread->stats_ns = now;
	}
	return true;
}

void thread_refresh(SampledThread *thread, int64_t age_ns)
{
	const SampleOptions *options = thread->sampler->options;
	int64_t now = clock_now();
	ThreadStat stat;
	if (now - thread->stat_ns < age_ns || !procfs_stat(&thread->tracee->files, &stat))
		return;

	bool was_wanted = thread->wanted;
	if (thread->stat_ns == 0 || strcmp(stat.name, thread->stat.name) != 0) {
		thread->renamed = true;
		thread->wanted = !options->wants_thread ||
		                 options->wants_thread(options->context, stat.name, thread->tracee->tid);
	}
	thread->stat = stat;
	thread->stat_ns = now;
	if (thread->wanted != was_wanted)
		thread->sampler->follow(thread);
}

/* Most threads are named just after they start. */
void thread_follow_name(SampledThread *thread)
{
	thread_refresh(thread, MIN(thread->stat_ns - thread->tracee->born_ns, NAME_AGE));
}

void thread_identify_process(const SampledThread *thread)
{
	SampledProcess *process = thread->process;
	pid_t pid = process->process->pid, tid = thread->tracee->tid;
	ThreadStat leader = { 0 }, live = { 0 };
	if (process->name)
		return;

	/* A leader that has exited still has its name, but no memory. */
	procfs_stat_of(pid, pid, &leader);
	if (tid != pid)
		procfs_stat_of(pid, tid, &live);
	process->start_ticks = leader.start_ticks;
	process->stack_top = MAX(leader.stack_top, live.stack_top);
	process->name = g_strdup(leader.name);
	g_free(process->command);
	process->command = procfs_command_line(tid);
	/* An exiting process has none. Execs are identified at their stops, so this is a mere fork. */
	if (!(process->command && *process->command) && leader.parent > 0 &&
	    procfs_stat_of(leader.parent, leader.parent, &live) &&
	    strcmp(live.name, leader.name) == 0) {
		g_free(process->command);
		process->command = procfs_command_line(leader.parent);
	}
}
