#include "sample/membership.h"

#include "sample/capture/batcher.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/observe.h"
#include "sample/capture/rest.h"
#include "sample/capture/stack.h"
#include "sample/sources/cpu_times.h"
#include "sample/sources/kernel_timer.h"
#include "sample/sources/off_cpu.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/perf_session.h"
#include "sample/sources/resident.h"
#include "sample/sources/runner.h"

/* A thread's time counts from `from_ns`, and unless it is new, from its latest counts. */
static void begin_counting(SampledThread *thread, int64_t from_ns, bool is_new)
{
	batcher_begin_thread(thread, from_ns, is_new);
	off_cpu_begin_thread(thread, from_ns);
	if (thread->stats_ns != 0)
		batcher_skip_usage(thread);
	if (thread->sampler->started && !is_new)
		cpu_times_skip(thread);
}

static GQueue *first_queue(Sampler *sampler, bool is_new)
{
	if (!is_new)
		return &sampler->unseen;
	return roster_is_full(sampler) ? &sampler->dozing : &sampler->active;
}

void membership_add(Sampler *sampler, Tracee *tracee, Origin origin)
{
	SampledThread *thread = tracee->data = g_new(SampledThread, 1);
	SampledProcess *process = tracee->process->data;
	bool is_sampled = tracee->process->pid == sampler->set->target.pid || origin != ORIGIN_STRANGER;
	bool is_new = sampler->started && origin != ORIGIN_SEIZED;

	if (!process) {
		process = tracee->process->data = g_new0(SampledProcess, 1);
		process->process = tracee->process;
		if (is_sampled)
			resident_add(sampler, process);
	}
	process->has_no_memory = false;
	*thread = (SampledThread){
		.sampler = sampler,
		.tracee = tracee,
		.process = process,
		.shared = g_atomic_rc_box_new0(TracedThread),
		.link.data = thread,
		.wanted = is_sampled && !sampler->options->wants_thread,
	};
	thread->shared->pid = tracee->process->pid;
	thread->shared->tid = tracee->tid;
	thread_move(thread, is_sampled ? first_queue(sampler, is_new) : NULL);
	stack_begin_thread(thread);
	observe_begin_thread(thread);
	runner_begin_thread(thread);
	begin_counting(thread, clock_now(), is_new);
}

static void remove_process(Sampler *sampler, SampledProcess *process)
{
	resident_remove(sampler, process);
	mutexes_forget(sampler, process);
	maps_unref(process->maps);
	g_free(process->name);
	g_free(process->command);
	g_free(process);
}

static void report_last_time(SampledThread *thread, Fate fate, int64_t end_ns)
{
	Sampler *sampler = thread->sampler;

	if (fate != FATE_REPLACED) { /* a zombie still has its counts */
		if (sampler->end_ns == NEVER)
			thread_read_stats(thread);
		if (sampler->options->wants_thread && thread->queue)
			thread_refresh(thread, 0);
	}
	if (fate != FATE_REPLACED || !sampler->options->wants_thread)
		cpu_times_collect_last(thread);
	rest_finish(thread, (Mark){ end_ns, sampler->schedule.now.ticks });
}

void membership_remove(Tracee *tracee, Fate fate)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;
	int64_t end_ns = MIN(clock_now(), sampler->end_ns);

	timers_drop(thread);
	if (sampler->started)
		report_last_time(thread, fate, end_ns);
	perf_session_drop(thread);
	observe_end_thread(thread, fate);
	batcher_end_thread(thread, fate, end_ns);
	off_cpu_end_thread(thread);
	runner_end_thread(thread);
	stack_end_thread(thread);
	thread_move(thread, NULL);
	if (tracee->process->tracees.length == 1)
		remove_process(sampler, thread->process);
	g_atomic_rc_box_release(thread->shared);
	g_free(thread);
}

void membership_begin_program(Tracee *tracee)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;
	SampledProcess *process = thread->process;

	timers_drain_process(process);
	perf_session_end_program(process);
	batcher_forget_maps(sampler, process);
	mutexes_forget(sampler, process);
	g_clear_pointer(&process->name, g_free);
	rest_end(thread);
	stack_forget(thread);
	thread->has_no_memory = false;
	thread->stat_ns = 0;
	thread_refresh(thread, 0);
	thread_identify_process(thread);
	off_cpu_activate(thread);
}

bool membership_stop(Tracee *tracee, const Stop *stop)
{
	SampledThread *thread = tracee->data;
	Sampler *sampler = thread->sampler;
	bool has_rings = sampler->perf_session || sampler->options->kernel;

	/* Rings are read late, so a short program's libraries may never be seen unless it stops as it
	 * exits. */
	if (has_rings && (!thread->has_stopped || stop->kind == STOP_EXEC))
		tracee_stop_at_exit(tracee, tracee->tid == tracee->process->pid);
	thread->has_stopped = true;
	perf_session_note_stop(thread);
	if (stop->kind == STOP_EXIT && (thread->watch || thread->timer))
		batcher_read_maps(sampler, thread->process);
	return observe_stop(thread, stop) && sampler->holding;
}

void membership_after_stop(Tracee *tracee, const Stop *stop)
{
	SampledThread *thread = tracee->data;
	bool was_sample = observe_is_pending(thread);

	if (tracee->process->is_32_bit)
		batcher_warn(thread->sampler,
		             "A 32-bit program was not sampled; only x86-64 is supported.");
	observe_after_stop(thread, stop);
	if (was_sample)
		runner_note_stop(thread, stop);
	if (was_sample && thread->rest->kind == REST_QUEUED)
		off_cpu_activate(thread);
	if (thread->queue && thread->queue != &thread->sampler->unseen && thread->stat_ns == 0) {
		thread_refresh(thread, 0); /* to know its CPU */
		search_note_birth(thread);
	}
}

void membership_start(Sampler *sampler)
{
	for (const GList *link = sampler->set->all.head; link; link = link->next)
		begin_counting(thread_at(link), sampler->schedule.origin_ns, false);
}
