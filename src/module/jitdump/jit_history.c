#include "module/jitdump/jit_history.h"

#include "module/address_search.h"
#include "os/clock.h"

enum { CURRENT_MOST = 2000000, PAST_MOST = 16384 };

struct JitHistory {
	GTree *current; /* a set of JitTenure that do not overlap, by address */
	GQueue past;    /* JitTenure, the last to end first */
	bool has_overflowed;
};

static int compare_tenures(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return address_search_compare(a, b);
}

static void tenure_free(void *data)
{
	JitTenure *tenure = data;

	jit_function_unref(tenure->function);
	g_free(tenure);
}

JitHistory *jit_history_new(void)
{
	JitHistory *history = g_new0(JitHistory, 1);

	history->current = g_tree_new_full(compare_tenures, NULL, tenure_free, NULL);
	return history;
}

void jit_history_free(JitHistory *history)
{
	if (!history)
		return;
	g_tree_unref(history->current);
	g_queue_clear_full(&history->past, tenure_free);
	g_free(history);
}

static void end_tenure(JitHistory *history, JitTenure *tenure, int64_t time_ns)
{
	tenure->until_ns = time_ns;
	if (tenure->function)
		tenure->function->until_ns = time_ns;
	g_tree_steal(history->current, tenure);
	g_queue_push_head(&history->past, tenure);
	if (history->past.length > PAST_MOST)
		tenure_free(g_queue_pop_tail(&history->past));
}

static void forget_reader(JitHistory *history, const JitdumpReader *reader)
{
	g_autoptr(GPtrArray) void_tenures = g_ptr_array_new();

	for (GTreeNode *node = g_tree_node_first(history->current); node; node = g_tree_node_next(node))
		if (((JitTenure *)g_tree_node_key(node))->reader == reader)
			g_ptr_array_add(void_tenures, g_tree_node_key(node));
	for (guint i = 0; i < void_tenures->len; i++)
		g_tree_remove(history->current, void_tenures->pdata[i]);
	g_queue_clear_full(&history->past, tenure_free);
}

/* Ends the tenure of the function that a move is about, and returns where its records are. */
static JitdumpOffsets take_moved(JitHistory *history, const JitdumpReader *reader,
                                 const JitdumpEvent *move, int64_t time_ns)
{
	JitTenure *old = address_search_tree(history->current, move->old_start, move->old_start);
	if (!old || old->reader != reader || old->index != move->index)
		return (JitdumpOffsets){ 0 };
	JitdumpOffsets offsets = old->offsets;

	end_tenure(history, old, time_ns);
	return offsets;
}

void jit_history_apply(JitHistory *history, JitdumpReader *reader, const JitdumpEvent *event,
                       int64_t earliest_ns, int64_t latest_ns)
{
	if (event->kind == JITDUMP_RESTART) {
		forget_reader(history, reader);
		return;
	}
	JitTenure tenure = { event->start,
		                 event->end,
		                 earliest_ns,
		                 NEVER,
		                 event->index,
		                 reader,
		                 .offsets = event->offsets };

	if (event->kind == JITDUMP_MOVE)
		tenure.offsets = take_moved(history, reader, event, earliest_ns);
	/* New code replaces all that it overlaps, since that must have been freed. */
	for (JitTenure *old = NULL;
	     (old = address_search_tree(history->current, tenure.start, tenure.end - 1));) {
		if (old->since_ns > latest_ns) /* the event is old news, as from a parent's file */
			return;
		end_tenure(history, old, earliest_ns);
		tenure.since_ns = latest_ns;
	}
	if (tenure.offsets.load == 0)
		return;
	if (g_tree_nnodes(history->current) < CURRENT_MOST)
		g_tree_insert(history->current, g_memdup2(&tenure, sizeof tenure), NULL);
	else
		history->has_overflowed = true;
}

JitTenure *jit_history_find(const JitHistory *history, uint64_t address, int64_t time_ns)
{
	JitTenure *tenure = address_search_tree(history->current, address, address);
	if (tenure && tenure->since_ns <= time_ns)
		return tenure;

	for (const GList *link = history->past.head; link; link = link->next) {
		tenure = link->data;
		if (tenure->until_ns <= time_ns)
			break;
		if (tenure->since_ns <= time_ns && tenure->start <= address && address < tenure->end)
			return tenure;
	}
	return NULL;
}

bool jit_history_has_overflowed(const JitHistory *history)
{
	return history->has_overflowed;
}
