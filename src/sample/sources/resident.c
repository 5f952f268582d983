#include "sample/sources/resident.h"

#include "sample/capture/batcher.h"

#define RESIDENT_PERIOD (50 * MILLISECOND)

enum { REREADS_PER_PERIOD = 32, EARLY_READINGS = 16 };

struct Resident {
	GQueue turns; /* SampledProcess, the next to be read first */
	int64_t total_bytes, reported_bytes;
	int64_t read_ns;
};

Resident *resident_new(void)
{
	return g_new0(Resident, 1);
}

void resident_add(Sampler *sampler, SampledProcess *process)
{
	process->resident_link.data = process;
	process->resident_bytes = -1;
	g_queue_push_head_link(&sampler->resident->turns, &process->resident_link);
}

void resident_remove(Sampler *sampler, SampledProcess *process)
{
	if (!process->resident_link.data)
		return;
	g_queue_unlink(&sampler->resident->turns, &process->resident_link);
	sampler->resident->total_bytes -= MAX(process->resident_bytes, 0);
}

/* New processes are first in turn, and all of them are read. */
static void read_some(Resident *resident)
{
	int rereads = 0;

	for (guint left = resident->turns.length; left > 0 && rereads < REREADS_PER_PERIOD; left--) {
		GList *link = g_queue_pop_head_link(&resident->turns);
		SampledProcess *process = link->data;
		/* A leader that has exited shows no memory. */
		Tracee *newest = process->process->tracees.tail->data;
		int64_t bytes = procfs_resident_bytes(&newest->files);

		g_queue_push_tail_link(&resident->turns, link);
		rereads += process->resident_bytes >= 0;
		if (bytes == 0) /* that thread is exiting */
			continue;
		resident->total_bytes += bytes - MAX(process->resident_bytes, 0);
		process->resident_bytes = bytes;
	}
}

int64_t resident_service(Sampler *sampler, int64_t now_ns)
{
	Resident *resident = sampler->resident;
	if (!sampler->started || sampler->options->once)
		return NEVER;

	/* A program may be over within one period, so at first any wake-up may bring a reading. */
	int64_t gap_ns = CLAMP((now_ns - sampler->schedule.origin_ns) / EARLY_READINGS, MILLISECOND,
	                       RESIDENT_PERIOD);
	if (now_ns - resident->read_ns >= gap_ns) {
		read_some(resident);
		if (resident->total_bytes != resident->reported_bytes && resident->total_bytes > 0) {
			ResidentSize size = { now_ns, resident->total_bytes };
			g_array_append_val(batcher_batch(sampler)->resident, size);
			resident->reported_bytes = resident->total_bytes;
		}
		resident->read_ns = now_ns;
	}
	/* If a tick comes soon enough, it spares the target a wake-up of ours. */
	int64_t due_ns = resident->read_ns + RESIDENT_PERIOD;

	return sampler->schedule.next_ns < due_ns + RESIDENT_PERIOD / 2 ? NEVER : due_ns;
}
