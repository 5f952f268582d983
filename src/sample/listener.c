#include "sample/listener.h"

#include "sample/capture/activity.h"
#include "sample/capture/batcher.h"
#include "sample/capture/cpu_times.h"
#include "sample/capture/given_name.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/observe.h"
#include "sample/capture/stack.h"
#include "sample/capture/wait_span.h"
#include "sample/exit_hold.h"
#include "sample/source_set.h"
#include "sample/sources/kernel_timer.h"

/* A thread's time counts from `from_ns`, and unless it is new, from its latest counts. */
static void begin_counting(SampledThread *thread, int64_t from_ns, bool is_new)
{
	batcher_begin_thread(thread, from_ns, is_new);
	thread->last_active_ns = from_ns;
	if (thread->stats_ns != 0)
		batcher_skip_usage(thread);
	SOURCES_CALL(thread->sampler, begin_thread, thread);
	if (thread->sampler->started && !is_new)
		cpu_times_skip(thread);
}

static GQueue *first_queue(Sampler *sampler, bool is_new)
{
	if (!is_new)
		return &sampler->unpolled;
	return sampler_has_many_active(sampler) ? &sampler->light : &sampler->active;
}

void listener_add_thread(Sampler *sampler, Tracee *tracee, TraceeOrigin origin)
{
	SampledThread *thread = tracee->data = g_new(SampledThread, 1);
	SampledProcess *process = tracee->process->data;
	bool is_sampled =
	    tracee->process->pid == sampler->set->target.pid || origin != ORIGIN_UNWANTED_CHILD;
	bool is_new = sampler->started && origin != ORIGIN_SEIZED;

	if (!process) {
		process = tracee->process->data = g_new(SampledProcess, 1);
		*process = (SampledProcess){ tracee->process, is_sampled, origin,
			                         .source_states = source_set_new_states(PER_PROCESS) };
	}
	process->has_no_memory = false;
	*thread = (SampledThread){
		.sampler = sampler,
		.tracee = tracee,
		.process = process,
		.shared = g_atomic_rc_box_new0(TracedThread),
		.link.data = thread,
		.wanted = is_sampled && !sampler->options->wants_thread,
		.source_states = source_set_new_states(PER_THREAD),
	};
	thread->shared->pid = tracee->process->pid;
	thread->shared->tid = tracee->tid;
	thread_move(thread, is_sampled ? first_queue(sampler, is_new) : NULL);
	observe_begin_thread(thread);
	activity_note_sleep(thread);
	begin_counting(thread, clock_now(), is_new);
}

static void remove_process(Sampler *sampler, SampledProcess *process)
{
	mutexes_forget(sampler, process);
	maps_unref(process->maps);
	runtimes_free(process->runtimes);
	g_free(process->name);
	g_free(process->command);
	g_free(process->loaded_name);
	g_free(process->source_states);
	g_free(process);
}

static void report_last_time(SampledThread *thread, TraceeFate fate, int64_t end_ns)
{
	Sampler *sampler = thread->sampler;

	if (fate != FATE_REPLACED) { /* a zombie still has its counts */
		if (sampler->end_ns == NEVER)
			thread_read_stats(thread);
		if (sampler->options->wants_thread && thread->queue)
			thread_refresh(thread, 0);
	}
	if (fate == FATE_RELEASED && thread->reported.sampled)
		given_name_read(thread);
	cpu_times_collect_last(thread, fate);
	wait_span_finish(thread, (TickMark){ end_ns, sampler->schedule.now.ticks });
}

void listener_remove_thread(Tracee *tracee, TraceeFate fate)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;
	int64_t end_ns = MIN(clock_now(), sampler->end_ns);

	kernel_timer_drop(thread);
	if (sampler->started)
		report_last_time(thread, fate, end_ns);
	SOURCES_CALL(sampler, remove_thread, thread);
	observe_end_thread(thread, fate);
	batcher_end_thread(thread, fate, end_ns);
	g_free(thread->stack.spare);
	g_free(thread->given_name);
	thread_move(thread, NULL);
	if (tracee->process->tracees.length == 1)
		remove_process(sampler, thread->process);
	g_atomic_rc_box_release(thread->shared);
	g_free(thread->source_states);
	g_free(thread);
}

void listener_begin_program(Tracee *tracee)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;
	SampledProcess *process = thread->process;

	SOURCES_CALL(sampler, drain_process, process, true);
	batcher_forget_maps(sampler, process);
	mutexes_forget(sampler, process);
	g_clear_pointer(&process->name, g_free);
	g_clear_pointer(&process->loaded_name, g_free);
	process->runs_no_loader = false;
	wait_span_end(thread);
	stack_forget(thread);
	given_name_forget(thread);
	thread->has_no_memory = false;
	thread->stat_ns = 0;
	thread_refresh(thread, 0);
	thread_identify_process(thread);
	thread_activate(thread);
}

/* One thread of each process stops as it exits: the main thread, or any other until that one has
 * stopped. Only a stopped thread's options can be changed. */
static void plan_exit_stop(SampledThread *thread, const Stop *stop)
{
	const Tracee *tracee = thread->tracee;
	pid_t *chosen = &thread->process->exit_stop_tid;
	bool is_wanted = tracee->tid == tracee->process->pid || *chosen == tracee->tid || *chosen == 0;
	ExitStop wanted = is_wanted ? EXIT_STOP_ON : EXIT_STOP_OFF;

	if ((thread->exit_stop != wanted || stop->kind == STOP_EXEC) &&
	    tracee_stop_at_exit(tracee, is_wanted)) {
		thread->exit_stop = wanted;
		*chosen = is_wanted ? tracee->tid : *chosen;
	}
}

/* The kernel frees an address space in the last thread to let go of it, and a reader of /proc
 * counts. If that were the tracer, it would stall for as long, and the exit's time would be in no
 * row. So its mappings and size are not read once the process has begun to exit. */
static void note_exit_stop(SampledThread *thread, const Stop *stop)
{
	SampledProcess *process = thread->process;

	/* Rings are read late, so this may be the only chance to see a short program's libraries. */
	if (thread->ring_sources > 0)
		batcher_read_maps(thread->sampler, process);
	SOURCES_CALL(thread->sampler, before_exit, thread);
	process->has_no_memory = tracee_exits_with_process(thread->tracee, stop);
	if (process->exit_stop_tid == thread->tracee->tid)
		process->exit_stop_tid = 0;
}

bool listener_at_stop(Tracee *tracee, const Stop *stop)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;

	thread_follow_loader(thread);
	SOURCES_CALL(sampler, at_stop, thread);
	if (stop->kind == STOP_EXIT) {
		note_exit_stop(thread, stop);
	} else {
		thread->process->has_no_memory = false; /* seccomp can kill one thread in any call */
		plan_exit_stop(thread, stop);
	}
	bool is_sample = observe_stop(thread, stop);

	if (stop->kind == STOP_EXIT)
		return exit_hold_begin(thread);
	return is_sample && sampler->is_stopping_all;
}

void listener_before_resume(void *context G_GNUC_UNUSED, Tracee *tracee)
{
	SampledThread *thread = tracee->data;

	SOURCES_CALL(thread->sampler, before_resume, thread);
}

void listener_after_stop(void *context G_GNUC_UNUSED, Tracee *tracee, const Stop *stop)
{
	SampledThread *thread = tracee->data;
	bool was_sample = observe_is_pending(thread);

	if (tracee->process->is_32_bit)
		batcher_warn(thread->sampler,
		             "A 32-bit program was not sampled; only x86-64 is supported.");
	observe_after_stop(thread, stop);
	if (was_sample)
		activity_note_stop(thread, stop);
	if (was_sample && thread->wait->kind == WAIT_QUEUED)
		thread_activate(thread);
	SOURCES_CALL(thread->sampler, after_stop, thread, was_sample);
}

void listener_start(Sampler *sampler)
{
	for (const GList *link = sampler->set->all.head; link; link = link->next)
		begin_counting(thread_at(link), sampler->schedule.origin_ns, false);
}
