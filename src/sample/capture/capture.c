#include "sample/capture/capture.h"

enum { OVERRUN_RECENT_FOR = 256, LACK_RECENT_FOR = 1024 };
enum { OVERRUN_COST = 100, OVERRUN_DEBT_MOST = 3 * OVERRUN_COST };

/* A thread of Go never gets its timer back, and its stops may skid. So it keeps the timer until
 * more than one sample in OVERRUN_COST overruns. */
static void note_timer_sample(const Capture *capture, bool has_overrun)
{
	TracedThread *thread = capture->thread;

	thread->overrun_debt =
	    has_overrun ? thread->overrun_debt + OVERRUN_COST : MAX(thread->overrun_debt - 1, 0);
	if (has_overrun && (!capture->snapshot->by_fp || thread->overrun_debt > OVERRUN_DEBT_MOST)) {
		thread->overruns_ring = true;
		thread->overrun_debt = 0;
	}
	thread->lacked_callers = capture->chain->end == CHAIN_NEEDS_TASK
	                             ? LACK_RECENT_FOR
	                             : MAX(thread->lacked_callers - 1, 0);
}

/* Unwinding live costs several times as much as a copy, and is never given up again. So one overrun
 * by a running thread does not lead to it: a few instructions, as at a thread's birth, mislead any
 * walk. A sleeping thread gets no second chance, since it may have no second sample. */
void capture_note_unwound(const Capture *capture)
{
	TracedThread *thread = capture->thread;
	ChainEnd end = capture->chain->end;
	bool has_left = end == CHAIN_LEFT_SNAPSHOT;

	if (capture->wait_serial && (has_left || end == CHAIN_NEEDS_REGISTER))
		thread->wait_needing_stop = capture->wait_serial;
	if (capture->kind == CAPTURE_TIMER)
		note_timer_sample(capture, has_left && capture->may_overrun_ring);
	if (capture->kind != CAPTURE_OBSERVATION)
		return;
	if (has_left && (capture->wait_serial || thread->recent_overrun > 0))
		thread->overruns_snapshots = true;
	thread->recent_overrun = has_left ? OVERRUN_RECENT_FOR : MAX(thread->recent_overrun - 1, 0);
}

enum { USUAL_CAPTURES = 64 };

void capture_drop_stack(Capture *capture)
{
	g_clear_pointer(&capture->snapshot, snapshot_free);
	g_clear_pointer(&capture->chain, call_chain_free);
	g_clear_pointer(&capture->runtimes, runtime_sample_free);
	maps_span_clear(&capture->chain_maps);
}

static void capture_clear(void *entry)
{
	Capture *capture = entry;

	g_atomic_rc_box_release(capture->thread);
	capture_drop_stack(capture);
	g_clear_pointer(&capture->kernel_frames, g_array_unref);
	g_free(capture->context.object);
	g_free(capture->collections);
	g_clear_pointer(&capture->tasks, g_array_unref);
	g_free(capture->name);
	g_free(capture->given_name);
	g_free(capture->process_name);
	g_free(capture->command);
}

CaptureBatch *capture_batch_new(void)
{
	CaptureBatch *batch = g_new0(CaptureBatch, 1);

	batch->captures = g_array_sized_new(FALSE, FALSE, sizeof(Capture), USUAL_CAPTURES);
	g_array_set_clear_func(batch->captures, capture_clear);
	batch->resident = g_array_new(FALSE, FALSE, sizeof(ProfileGauge));
	batch->notes = g_ptr_array_new();
	return batch;
}

void capture_batch_free(CaptureBatch *batch)
{
	if (!batch)
		return;
	g_array_unref(batch->captures);
	g_array_unref(batch->resident);
	g_ptr_array_unref(batch->notes);
	if (batch->extra)
		batch->free_extra(batch->extra);
	g_free(batch);
}
