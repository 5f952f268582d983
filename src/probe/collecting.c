#include "probe/collecting.h"

static Period current_period(const Prober *prober)
{
	if (prober->settings.trigger != TRIGGER_STARTED)
		return PERIOD_OUTSIDE;
	return prober->is_in_gap ? PERIOD_GAP : PERIOD_SAMPLED;
}

void collecting_read_all(Prober *prober)
{
	g_autoptr(GList) processes = prober_instrumentations(prober);
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (const GList *link = processes; link; link = link->next) {
		ShmReader *shm_reader = ((Instrumentation *)link->data)->shm_reader;
		if (!g_hash_table_add(done, shm_reader))
			continue;
		shm_reader_collect(shm_reader, current_period(prober));
		shm_reader_note_untimed(shm_reader, prober->readings);
		if (shm_reader->heap)
			heap_reader_collect(shm_reader->heap, prober->readings);
	}
}

void collecting_mark_gap(void *context, bool begins)
{
	collecting_read_all(context);
	((Prober *)context)->is_in_gap = begins;
}

void collecting_add_heap_event(Prober *prober, HeapKind kind, pid_t pid)
{
	g_array_append_vals(prober->readings->heap_events,
	                    &(HeapEvent){ .pid = pid, .kind = (uint16_t)kind }, 1);
}

static bool shares_shm_reader(const Prober *prober, const Instrumentation *process)
{
	g_autoptr(GList) processes = prober_instrumentations(prober);

	for (const GList *link = processes; link; link = link->next)
		if (link->data != process &&
		    ((Instrumentation *)link->data)->shm_reader == process->shm_reader)
			return true;
	return false;
}

void collecting_depart(void *context, Session *session, pid_t pid, uint64_t thread_pointer,
                       ThreadEnd end)
{
	Prober *prober = context;
	const Instrumentation *process = prober_instrumentation(prober, pid);
	HeapReader *heap = process ? process->shm_reader->heap : NULL;
	bool is_last = end != END_OF_THREAD;
	if (!heap)
		return;

	while (hooks_backlog_is_excessive(session)) {
		prober_renew_wait_budgets(prober);
		g_usleep(POLL_PERIOD / MICROSECOND);
	}
	heap_reader_drain(heap, session,
	                  is_last && !shares_shm_reader(prober, process) ? DRAIN_LAST : DRAIN_ALL,
	                  prober->readings);
	heap_reader_forget_bounds(heap, pid, thread_pointer);
	if (is_last)
		collecting_add_heap_event(prober, end == END_BY_EXEC ? HEAP_REPLACED : HEAP_EXITED, pid);
}

void collecting_forget(Prober *prober, Session *session, pid_t pid)
{
	const Instrumentation *process = prober_instrumentation(prober, pid);

	if (process && prober->settings.trigger == TRIGGER_STARTED) {
		shm_reader_take_spans(process->shm_reader, session, prober->readings);
		shm_reader_collect(process->shm_reader, current_period(prober));
		shm_reader_note_untimed(process->shm_reader, prober->readings);
	}
	if (process && process->shm_reader->heap) {
		heap_reader_drain(process->shm_reader->heap, session, DRAIN_ALL, prober->readings);
		heap_reader_collect(process->shm_reader->heap, prober->readings);
	}
	g_hash_table_remove(prober->compiled, GINT_TO_POINTER(pid));
	g_hash_table_remove(prober->processes, GINT_TO_POINTER(pid));
}
