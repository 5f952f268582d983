#include "sample/capture/activity.h"

#include "sample/capture/observe.h"

/* A thread counts as compute-bound after this many samples in a row in its own code. The sample
 * that ends that is dropped. For a share p in the kernel that comes about once in exp(pN) / p
 * samples, so it lowers the share by at most 1 / eN: 0.2 points for 200. */
enum { COMPUTE_BOUND_AFTER = 200, FIRST_COMPUTE_BOUND_AFTER = 20 };

static bool can_be_stopped(const SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	return thread->wanted && !tracee->process->is_world_stopped && !tracee->process->is_32_bit &&
	       !tracee_is_kept_or_detached(tracee) &&
	       !(thread->sampler->options->once && thread->reported.sampled);
}

bool activity_needs_stops(const SampledThread *thread)
{
	return !thread->has_timer && can_be_stopped(thread);
}

bool activity_needs_callers(const SampledThread *thread)
{
	return thread->has_timer && thread->shared->lacked_callers > 0 && can_be_stopped(thread);
}

bool activity_is_compute_bound(const SampledThread *thread)
{
	return thread->until_compute_bound == 0 && !observe_is_in_long_call(thread);
}

bool activity_is_handled(const SampledThread *thread)
{
	return thread->handled_tick == thread->sampler->schedule.now.ticks;
}

void activity_note_stop(SampledThread *thread, const Stop *stop)
{
	thread->until_compute_bound = kernel_registers_show_entry(&stop->registers)
	                                  ? COMPUTE_BOUND_AFTER
	                                  : MAX(thread->until_compute_bound - 1, 0);
}

void activity_mark_handled(SampledThread *thread)
{
	thread->handled_tick = thread->sampler->schedule.now.ticks;
}

void activity_note_sleep(SampledThread *thread)
{
	thread->until_compute_bound = MAX(thread->until_compute_bound, FIRST_COMPUTE_BOUND_AFTER);
}

void activity_note_work(const SampledThread *thread)
{
	if (!activity_is_compute_bound(thread))
		thread->sampler->work_ns = clock_now();
}
