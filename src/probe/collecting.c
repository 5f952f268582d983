#include "probe/collecting.h"

static Period current_period(const Prober *prober)
{
	if (prober->settings.gate != GATE_OPEN)
		return PERIOD_OUTSIDE;
	return prober->is_in_gap ? PERIOD_GAP : PERIOD_SAMPLED;
}

void collecting_read_all(Prober *prober)
{
	g_autoptr(GList) residences = prober_residences(prober);
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (const GList *link = residences; link; link = link->next) {
		Ledger *ledger = ((Residence *)link->data)->ledger;
		if (!g_hash_table_add(done, ledger))
			continue;
		ledger_collect(ledger, current_period(prober));
		ledger_note_untimed(ledger, prober->readings);
		if (ledger->heap)
			heap_reader_collect(ledger->heap, prober->readings);
	}
}

void collecting_mark_gap(void *context, bool begins)
{
	collecting_read_all(context);
	((Prober *)context)->is_in_gap = begins;
}

void collecting_tell_heap(Prober *prober, HeapKind kind, pid_t pid)
{
	g_array_append_vals(prober->readings->heap_events,
	                    &(HeapEvent){ .pid = pid, .kind = (uint16_t)kind }, 1);
}

static bool shares_ledger(const Prober *prober, const Residence *residence)
{
	g_autoptr(GList) residences = prober_residences(prober);

	for (const GList *link = residences; link; link = link->next)
		if (link->data != residence && ((Residence *)link->data)->ledger == residence->ledger)
			return true;
	return false;
}

void collecting_depart(void *context, Session *session, pid_t pid, uint64_t thread_pointer,
                       bool is_last)
{
	Prober *prober = context;
	const Residence *residence = prober_residence(prober, pid);
	HeapReader *heap = residence ? residence->ledger->heap : NULL;
	if (!heap)
		return;

	while (hooks_is_swamped(session)) {
		prober_keep_listening(prober);
		g_usleep(POLL_PERIOD / MICROSECOND);
	}
	heap_reader_drain(heap, session,
	                  is_last && !shares_ledger(prober, residence) ? DRAIN_LAST : DRAIN_ALL,
	                  prober->readings);
	heap_reader_forget_bounds(heap, pid, thread_pointer);
	if (is_last)
		collecting_tell_heap(prober, HEAP_ENDED, pid);
}

void collecting_forget(Prober *prober, Session *session, pid_t pid)
{
	const Residence *residence = prober_residence(prober, pid);

	if (residence && prober->settings.gate == GATE_OPEN) {
		ledger_take_spans(residence->ledger, session, prober->readings);
		ledger_collect(residence->ledger, current_period(prober));
		ledger_note_untimed(residence->ledger, prober->readings);
	}
	if (residence && residence->ledger->heap) {
		heap_reader_drain(residence->ledger->heap, session, DRAIN_ALL, prober->readings);
		heap_reader_collect(residence->ledger->heap, prober->readings);
	}
	g_hash_table_remove(prober->residences, GINT_TO_POINTER(pid));
}
