/* The source that adds changes in the traced processes' resident memory to the batch. */
#include "sample/sources/table.h"

#define RESIDENT_PERIOD (50 * MILLISECOND)

enum { REREADS_PER_PERIOD = 32, EARLY_READINGS = 16 };

typedef struct {
	GQueue processes; /* SampledProcess, the next to be read first */
	int64_t total_bytes, reported_bytes;
	int64_t read_ns;
} Resident;

typedef struct {
	GList link;    /* without data unless the process is sampled */
	int64_t bytes; /* 0 until it is read */
} ProcessSize;

#define STATE(sampler) ((Resident *)(sampler)->source_states[SOURCE_RESIDENT])
#define PROCESS_STATE(process) ((ProcessSize *)(process)->source_states[SOURCE_RESIDENT])

static void resident_begin_thread(SampledThread *thread)
{
	GList *link = &PROCESS_STATE(thread->process)->link;
	if (link->data || !thread->process->is_sampled)
		return;

	link->data = thread->process;
	g_queue_push_head_link(&STATE(thread->sampler)->processes, link);
}

static void resident_remove_thread(SampledThread *thread)
{
	ProcessSize *size = PROCESS_STATE(thread->process);
	if (!size->link.data || thread->tracee->process->tracees.length > 1)
		return;

	g_queue_unlink(&STATE(thread->sampler)->processes, &size->link);
	STATE(thread->sampler)->total_bytes -= size->bytes;
}

/* New processes are at the head of the queue, and all of them are read. */
static void read_some(Resident *resident)
{
	int rereads = 0;

	for (guint left = resident->processes.length; left > 0 && rereads < REREADS_PER_PERIOD;
	     left--) {
		GList *link = g_queue_pop_head_link(&resident->processes);
		SampledProcess *process = link->data;
		/* A leader that has exited shows no memory. */
		Tracee *newest = process->process->tracees.tail->data;
		int64_t bytes = process->has_no_memory ? 0 : procfs_resident_bytes(&newest->files);

		g_queue_push_tail_link(&resident->processes, link);
		rereads += PROCESS_STATE(process)->bytes > 0;
		if (bytes == 0) /* that thread is exiting */
			continue;
		resident->total_bytes += bytes - PROCESS_STATE(process)->bytes;
		PROCESS_STATE(process)->bytes = bytes;
	}
}

static int64_t resident_service(Sampler *sampler)
{
	Resident *resident = STATE(sampler);
	if (!sampler->started || sampler->options->once)
		return NEVER;
	int64_t now_ns = clock_now();

	/* A program may be over within one period, so at first any wake-up may bring a reading. */
	int64_t gap_ns = CLAMP((now_ns - sampler->schedule.origin_ns) / EARLY_READINGS, MILLISECOND,
	                       RESIDENT_PERIOD);
	if (now_ns - resident->read_ns >= gap_ns) {
		read_some(resident);
		if (resident->total_bytes != resident->reported_bytes && resident->total_bytes > 0) {
			ProfileGauge size = { now_ns, resident->total_bytes, GAUGE_RESIDENT };
			g_array_append_val(sampler->batch->resident, size);
			resident->reported_bytes = resident->total_bytes;
		}
		resident->read_ns = now_ns;
	}
	/* If a tick comes soon enough, it spares the target a wake-up of ours. */
	int64_t due_ns = resident->read_ns + RESIDENT_PERIOD;

	return sampler->schedule.next_ns < due_ns + RESIDENT_PERIOD / 2 ? NEVER : due_ns;
}

const SampleSource resident_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(Resident), [PER_PROCESS] = sizeof(ProcessSize) },
	.service = resident_service,
	.begin_thread = resident_begin_thread,
	.remove_thread = resident_remove_thread,
};
