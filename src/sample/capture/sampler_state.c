#include "sample/capture/sampler_state.h"

#include "module/loader.h"
#include "ptrace/stops.h"

#define SERVICE_PERIOD (30 * MICROSECOND)
#define COUNTS_LAG (20 * MILLISECOND) /* the kernel's tick updates a running thread's counts */
#define NAME_AGE (50 * MILLISECOND)

enum { PROGRAM_NAME_BYTES = 16 }; /* the kernel cuts a program's name to fit */

SampledThread *sampler_find_thread(const Sampler *sampler, pid_t tid)
{
	const Tracee *tracee = tracee_find(sampler->set, tid);

	return tracee ? tracee->data : NULL;
}

SampledProcess *sampler_find_process(const Sampler *sampler, pid_t pid)
{
	const Process *process = process_find(sampler->set, pid);

	return process ? process->data : NULL;
}

static void set_searched(SampledThread *thread, bool is_searched)
{
	GPtrArray *search_list = thread->sampler->search_list;

	if (is_searched && !thread->search_position) {
		g_ptr_array_add(search_list, thread);
		thread->search_position = search_list->len;
	} else if (!is_searched && thread->search_position) {
		((SampledThread *)search_list->pdata[search_list->len - 1])->search_position =
		    thread->search_position;
		g_ptr_array_remove_index_fast(search_list, thread->search_position - 1);
		thread->search_position = 0;
	}
}

void thread_move(SampledThread *thread, GQueue *queue)
{
	if (thread->queue)
		g_queue_unlink(thread->queue, &thread->link);
	thread->queue = queue;
	set_searched(thread, queue == &thread->sampler->light && !thread->has_timer);
	if (queue)
		g_queue_push_tail_link(queue, &thread->link);
}

void thread_activate(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;

	thread->last_active_ns = clock_now();
	if (thread->queue == &sampler->dormant || thread->queue == &sampler->light)
		thread_move(thread, &sampler->active);
}

void sampler_service_stops(Sampler *sampler)
{
	if (clock_now() - sampler->serviced_ns > SERVICE_PERIOD && !sampler->is_stopping_all) {
		stops_service(sampler->set);
		sampler->serviced_ns = clock_now();
	}
}

void sampler_visit_queue(Sampler *sampler, GQueue *queue, guint most, int64_t end_ns,
                         void (*visit)(SampledThread *thread))
{
	for (guint left = MIN(most, queue->length); left > 0 && queue->head; left--) {
		if (clock_now() >= end_ns)
			return;
		sampler_service_stops(sampler);
		if (queue->head)
			visit(queue->head->data);
	}
}

/* A thread that calls exec takes over the leader's id, and so the leader's /proc files. */
static bool belong_to_other_thread(const SampledThread *thread, const SchedStats *stats)
{
	int64_t gain_ns = stats->cpu_ns - thread->stats.cpu_ns;

	return thread->tracee->tid == thread->shared->pid && thread->stats_ns != 0 &&
	       (gain_ns < 0 || gain_ns > clock_now() - thread->stats_ns + COUNTS_LAG ||
	        stats->timeslices < thread->stats.timeslices);
}

bool thread_read_stats(SampledThread *thread)
{
	int64_t now = clock_now();
	SchedStats stats;
	if (!procfs_sched_stats(&thread->tracee->files, &stats))
		return false;

	if (thread->tracee->process->tracees.length == 1 || !belong_to_other_thread(thread, &stats)) {
		thread->stats = stats;
		thread->stats_ns = now;
	}
	return true;
}

static bool may_await_program(const SampledProcess *process, const char *thread_name)
{
	return !process->loaded_name && !process->runs_no_loader && loader_has_name(thread_name);
}

/* The kernel names the threads of `ld.so PROGRAM` after the loader. They get the program's name. */
static void name_after_program(const SampledThread *thread, ThreadStat *stat)
{
	SampledProcess *process = thread->process;
	g_autofree char *path = NULL;

	if (may_await_program(process, stat->name))
		process->runs_no_loader = !loader_find_program(thread->tracee->tid, &path);
	if (path) {
		process->loaded_name = g_path_get_basename(path);
		g_clear_pointer(&process->name, g_free); /* to be read again */
	}
	if (process->loaded_name && loader_has_name(stat->name))
		g_strlcpy(stat->name, process->loaded_name, PROGRAM_NAME_BYTES);
}

void thread_note_rename(SampledThread *thread)
{
	const SampleOptions *options = thread->sampler->options;
	ProfileThread names = { .tid = thread->tracee->tid,
		                    .name = thread->given_name ?: thread->stat.name,
		                    .kernel_name = thread->stat.name };
	bool was_wanted = thread->wanted;

	thread->renamed = true;
	thread->wanted = !options->wants_thread || options->wants_thread(options->context, &names);
	if (thread->wanted != was_wanted)
		SOURCES_CALL(thread->sampler, wanted_changed, thread);
}

void thread_refresh(SampledThread *thread, int64_t age_ns)
{
	int64_t now = clock_now();
	ThreadStat stat;
	if (now - thread->stat_ns < age_ns || !procfs_stat(&thread->tracee->files, &stat))
		return;

	name_after_program(thread, &stat);
	bool is_renamed = thread->stat_ns == 0 || strcmp(stat.name, thread->stat.name) != 0;

	thread->stat = stat;
	thread->stat_ns = now;
	if (is_renamed)
		thread_note_rename(thread);
}

/* Most threads are named just after they start. */
void thread_follow_name(SampledThread *thread)
{
	thread_refresh(thread, MIN(thread->stat_ns - thread->tracee->born_ns, NAME_AGE));
}

void thread_follow_loader(SampledThread *thread)
{
	if (may_await_program(thread->process, thread->stat.name))
		thread_refresh(thread, 0);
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
	g_free(process->command);
	process->command = procfs_command_line(tid);
	/* An exiting process has none. Execs are identified at their stops, so this is a mere fork. */
	if (!(process->command && *process->command) && leader.parent > 0 &&
	    procfs_stat_of(leader.parent, leader.parent, &live) &&
	    strcmp(live.name, leader.name) == 0) {
		g_free(process->command);
		process->command = procfs_command_line(leader.parent);
	}
	name_after_program(thread, &leader);
	process->name = g_strdup(leader.name);
}
