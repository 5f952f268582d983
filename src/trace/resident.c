#include "trace/resident.h"

#define RESIDENT_PERIOD (50 * MILLISECOND)

enum { REREADS_PER_PERIOD = 32, EARLY_READINGS = 16 };

void resident_add(Session *session, Process *process)
{
	if (process->pid != session->options->pid && !session->options->children)
		return;
	process->resident_link.data = process;
	process->resident_bytes = -1;
	g_queue_push_head_link(&session->resident.turns, &process->resident_link);
}

void resident_remove(Session *session, Process *process)
{
	if (!process->resident_link.data)
		return;
	g_queue_unlink(&session->resident.turns, &process->resident_link);
	session->resident.total_bytes -= MAX(process->resident_bytes, 0);
}

/* New processes are first in turn, and all of them are read. */
static void read_some(Resident *resident)
{
	int rereads = 0;

	for (guint left = resident->turns.length; left > 0 && rereads < REREADS_PER_PERIOD; left--) {
		GList *link = g_queue_pop_head_link(&resident->turns);
		Process *process = link->data;
		/* A leader that has exited shows no memory. */
		const Tracee *newest = process->tracees.tail->data;
		int64_t bytes = procfs_resident_bytes(process->pid, newest->tid);

		g_queue_push_tail_link(&resident->turns, link);
		rereads += process->resident_bytes >= 0;
		if (bytes == 0) /* that thread is exiting */
			continue;
		resident->total_bytes += bytes - MAX(process->resident_bytes, 0);
		process->resident_bytes = bytes;
	}
}

int64_t resident_service(Session *session, int64_t now_ns)
{
	Resident *resident = &session->resident;
	if (!session->sampling || session->options->once)
		return NEVER;

	/* A program may be over within one period, so at first any wake-up may bring a reading. */
	int64_t gap_ns = CLAMP((now_ns - session->schedule.origin_ns) / EARLY_READINGS, MILLISECOND,
	                       RESIDENT_PERIOD);
	if (now_ns - resident->read_ns >= gap_ns) {
		read_some(resident);
		if (resident->total_bytes != resident->reported_bytes && resident->total_bytes > 0) {
			ResidentSize size = { now_ns, resident->total_bytes };
			g_array_append_val(session->batch->resident, size);
			resident->reported_bytes = resident->total_bytes;
		}
		resident->read_ns = now_ns;
	}
	/* If a tick comes soon enough, it spares the target a wake-up of ours. */
	return resident->read_ns + RESIDENT_PERIOD +
	       MIN(2 * session->options->interval_ns, RESIDENT_PERIOD / 5);
}
