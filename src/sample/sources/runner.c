#include "sample/sources/runner.h"

#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"

/* A thread counts as computing after this many samples in a row in its own code. The sample that
 * ends that is dropped. For a share p in the kernel that comes about once in exp(pN) / p samples,
 * so it lowers the share by at most 1 / eN: 0.2 points for 200. */
enum { COMPUTING_AFTER = 200, FIRST_COMPUTING_AFTER = 20 };

void runner_begin_thread(SampledThread *thread)
{
	thread->runner = g_new(Runner, 1);
	*thread->runner = (Runner){ .until_computing = FIRST_COMPUTING_AFTER };
}

void runner_end_thread(SampledThread *thread)
{
	g_free(thread->runner);
}

bool runner_is_eligible(const SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	return thread->wanted && !thread->has_timer && !tracee->process->pinned &&
	       !tracee->process->is_32_bit && !tracee_is_parked(tracee) &&
	       !(thread->sampler->options->once && batcher_has_sampled(thread));
}

bool runner_is_computing(const SampledThread *thread)
{
	return thread->runner->until_computing == 0 && !observe_is_in_long_call(thread);
}

bool runner_is_covered(const SampledThread *thread)
{
	return thread->runner->covered_tick == thread->sampler->schedule.now.ticks;
}

void runner_note_stop(SampledThread *thread, const Stop *stop)
{
	Runner *runner = thread->runner;

	runner->until_computing = kernel_registers_show_entry(&stop->registers)
	                              ? COMPUTING_AFTER
	                              : MAX(runner->until_computing - 1, 0);
	runner->clock_offset_ns = clock_now() - thread->stats.cpu_ns - thread->stats.queued_ns;
}

void runner_cover(SampledThread *thread)
{
	thread->runner->covered_tick = thread->sampler->schedule.now.ticks;
}

void runner_note_sleep(SampledThread *thread)
{
	thread->runner->until_computing = MAX(thread->runner->until_computing, FIRST_COMPUTING_AFTER);
}

void runner_note_work(const SampledThread *thread)
{
	if (!runner_is_computing(thread))
		thread->sampler->work_ns = clock_now();
}
