#include "probe/ledger.h"

#include <string.h>

#include "os/clock.h"

/* A target waits this long, once, for a cgattach that has been stopped. */
enum { PATIENCE_MS = 500 };

/* Of a count or a time: 52 days, in nanoseconds. A stray write by the target must not overflow our
 * sums, or give the profile a number that its readers refuse. */
#define FIGURE_MAX (INT64_C(1) << 52)

/* In one reading: more would be a flood, not a list of slow calls. */
enum { SPANS_MAX = 1 << 16 };

typedef struct {
	uint32_t number;
	uint64_t count;
} Cell;

/* A plan's cells. */
typedef struct {
	uint32_t first, count;
	uint64_t solo_offset; /* or 0 */
} Grant;

Ledger *ledger_new(int fd, const BoardSettings *settings, GError **error)
{
	SharedMemory *memory = shared_memory_new(fd, settings->lifeline, error);
	if (!memory)
		return NULL;
	Board *board = memory->board;
	Ledger ledger = { board,
		              .memory = memory,
		              .calibration = settings->calibration,
		              .by_cell = g_ptr_array_new(),
		              .cells = g_array_new(FALSE, FALSE, sizeof(Cell)),
		              .grants = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		              .timers = g_ptr_array_new_with_free_func(g_free) };

	board->scale = settings->calibration.scale;
	board->inner_cost = settings->calibration.inner_cost;
	board->outer_cost = settings->calibration.outer_cost;
	board->slow_ns = settings->slow_ns;
	board->gate = settings->gate;
	if (settings->keeps_times)
		ledger.events = ring_reader_open(memory, &board->events, EVENT_RING_BYTES);
	if (settings->heap.is_on)
		ledger.heap = heap_reader_new(memory, &settings->heap, settings->calibration.scale);
	return g_rc_box_dup(sizeof ledger, &ledger);
}

Ledger *ledger_ref(Ledger *ledger)
{
	return g_rc_box_acquire(ledger);
}

static void ledger_clear(void *data)
{
	Ledger *ledger = data;

	heap_reader_free(ledger->heap);
	shared_memory_free(ledger->memory);
	g_ptr_array_unref(ledger->by_cell);
	g_array_unref(ledger->cells);
	g_hash_table_unref(ledger->grants);
	g_ptr_array_unref(ledger->timers);
}

void ledger_unref(Ledger *ledger)
{
	if (ledger)
		g_rc_box_release_full(ledger, ledger_clear);
}

static bool add_common_cells(Ledger *ledger, uint32_t first, uint32_t end)
{
	for (uint32_t number = (first + CELLS_PER_BLOCK - 1) / CELLS_PER_BLOCK;
	     number * CELLS_PER_BLOCK < end; number++) {
		uint64_t offset = shared_memory_add(ledger->memory, BLOCK_CELLS, number,
		                                    CELLS_PER_BLOCK * sizeof(uint64_t));
		if (!offset)
			return false;
		ledger->board->common_cells[number] = (uint32_t)offset;
	}
	return true;
}

bool ledger_grant(Ledger *ledger, const Plan *plan, uint32_t *first_cell)
{
	const Grant *known = g_hash_table_lookup(ledger->grants, plan);
	Grant grant = { ledger->cells->len, .count = plan->by_cell->len };

	*first_cell = known ? known->first : grant.first;
	if (known)
		return true;
	if (grant.count > CELLS_MAX - grant.first ||
	    !add_common_cells(ledger, grant.first, grant.first + grant.count))
		return false;
	g_hash_table_insert(ledger->grants, (void *)(uintptr_t)plan, g_memdup2(&grant, sizeof grant));
	g_ptr_array_extend(ledger->by_cell, plan->by_cell, NULL, NULL);
	for (uint32_t number = 0; number < grant.count; number++)
		g_array_append_vals(ledger->cells, &(Cell){ number, 0 }, 1);
	return true;
}

uint64_t ledger_solo_cells(Ledger *ledger, const Plan *plan)
{
	Grant *grant = g_hash_table_lookup(ledger->grants, plan);

	if (!grant->solo_offset)
		grant->solo_offset = whole_pages(
		    shared_memory_add(ledger->memory, BLOCK_OTHER, 0,
		                      whole_pages(grant->count * sizeof(uint64_t)) + PAGE_BYTES));
	return grant->solo_offset;
}

void ledger_serve_rings(Ledger *ledger)
{
	ring_reader_serve(&ledger->events);
	if (ledger->heap)
		ring_reader_serve(heap_reader_ring(ledger->heap));
}

void ledger_fit_rings(Ledger *ledger, uint64_t view_size)
{
	ring_reader_limit(&ledger->events, view_size / 8);
	if (ledger->heap)
		ring_reader_limit(heap_reader_ring(ledger->heap), view_size / 8);
}

void ledger_listen(const Ledger *ledger)
{
	ledger->board->patience = PATIENCE_MS * ledger->calibration.rounds_per_ms;
}

void ledger_hang_up(const Ledger *ledger)
{
	ledger->board->heap.is_closed = true;
	ledger->board->patience = 0;
}

static int64_t bounded(int64_t figure)
{
	return CLAMP(figure, -FIGURE_MAX, FIGURE_MAX);
}

static void add_figure(int64_t *sum, int64_t gain)
{
	*sum = bounded(*sum + bounded(gain));
}

static void add_count(Probe *probe, uint32_t number, int64_t count, Period period)
{
	int64_t in_gap = period == PERIOD_GAP ? count : 0;

	if (number == probe->cell) {
		add_figure(&probe->reading.calls, count);
		add_figure(&probe->reading.gap_calls, in_gap);
	} else if (probe->graph && number >= probe->first_line_cell) {
		add_figure(&probe->lines.counts[number - probe->first_line_cell], count);
		add_figure(&probe->gap_lines.counts[number - probe->first_line_cell], in_gap);
	}
	probe->has_news = true;
}

/* Over all the copies of each cell in use. */
static uint64_t *sum_cells(const Ledger *ledger)
{
	const GArray *blocks = ledger->memory->cell_blocks;
	uint32_t count = ledger->cells->len;
	uint64_t *sums = g_new0(uint64_t, count);
	GHashTableIter iterator;
	void *value;

	for (uint32_t i = 0; i < blocks->len; i++) {
		const CellBlock *block = &g_array_index(blocks, CellBlock, i);
		for (uint32_t k = 0; k < CELLS_PER_BLOCK && block->first_cell + k < count; k++)
			sums[block->first_cell + k] += block->counts[k];
	}
	g_hash_table_iter_init(&iterator, ledger->grants);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const Grant *grant = value;
		const volatile uint64_t *solo = (void *)((char *)ledger->board + grant->solo_offset);

		for (uint32_t k = 0; grant->solo_offset && k < grant->count; k++)
			sums[grant->first + k] += solo[k];
	}
	return sums;
}

static void collect_counts(Ledger *ledger, Period period)
{
	g_autofree uint64_t *sums = sum_cells(ledger);

	for (uint32_t id = 0; id < ledger->cells->len; id++) {
		Cell *cell = &g_array_index(ledger->cells, Cell, id);
		int64_t count = (int64_t)(sums[id] - cell->count);

		cell->count = sums[id];
		if (period != PERIOD_OUTSIDE && count > 0)
			add_count(ledger->by_cell->pdata[id], cell->number, count, period);
	}
}

static int64_t growth(int64_t now, int64_t before)
{
	return (int64_t)((uint64_t)now - (uint64_t)before);
}

static void add_timer(Probe *probe, const Timer *now, const Timer *before)
{
	ProbeReading *reading = &probe->reading;

	reading->min_ns = bounded(reading->timed_calls ? MIN(reading->min_ns, now->min) : now->min);
	reading->max_ns = bounded(MAX(reading->max_ns, now->max));
	add_figure(&reading->timed_calls, MAX((int64_t)(now->calls - before->calls), 0));
	add_figure(&reading->tail_calls, MAX((int64_t)(now->tail_calls - before->tail_calls), 0));
	add_figure(&reading->sum_ns, growth(now->sum, before->sum));
	add_figure(&reading->inclusive_ns, growth(now->inclusive, before->inclusive));
	add_figure(&reading->exclusive_ns, growth(now->exclusive, before->exclusive));
	if (!reading->bins)
		reading->bins = g_array_new(FALSE, FALSE, sizeof(TimeBin));
	for (uint32_t i = 0; i < BINS; i++) {
		TimeBin bin = { bin_start(i), bin_start(i + 1),
			            (uint32_t)(now->bins[i] - before->bins[i]) };
		if (bin.count > 0)
			g_array_append_val(reading->bins, bin);
	}
	probe->has_news = true;
}

static Probe *probe_of(const Ledger *ledger, uint64_t cell)
{
	return cell < ledger->by_cell->len ? ledger->by_cell->pdata[cell] : NULL;
}

static void collect_times(Ledger *ledger, bool keeps)
{
	const GPtrArray *timers = ledger->memory->timers;

	while (ledger->timers->len < timers->len)
		g_ptr_array_add(ledger->timers, g_new0(Timer, 1));
	for (uint32_t i = 0; i < timers->len; i++) {
		const Timer *shared = timers->pdata[i];
		Timer *before = ledger->timers->pdata[i];
		if (shared->calls <= before->calls)
			continue;
		Timer now = *shared;
		Probe *probe = probe_of(ledger, now.cell);

		if (keeps && probe)
			add_timer(probe, &now, before);
		*before = now;
	}
}

/* Times first, so that no reading has more timed calls than calls. */
void ledger_collect(Ledger *ledger, Period period)
{
	shared_memory_scan(ledger->memory);
	collect_times(ledger, period != PERIOD_OUTSIDE);
	shared_memory_scan(ledger->memory);
	collect_counts(ledger, period);
}

void ledger_note_untimed(Ledger *ledger, Readings *readings)
{
	uint32_t news = ledger->board->untimed & ~ledger->untimed;

	ledger->untimed |= news;
	if (news & UNTIMED_NO_CLOCK)
		g_ptr_array_add(readings->notes,
		                g_strdup("A thread turned off the processor's clock (PR_SET_TSC, or strict "
		                         "seccomp). From then on its process's calls were counted, but not "
		                         "timed."));
	if (news & UNTIMED_NO_ROOM)
		g_ptr_array_add(
		    readings->notes,
		    g_strdup_printf("Some calls were counted, but not timed: the target had over "
		                    "%d threads, or its limits or its sandbox left the probes no "
		                    "more memory.",
		                    THREADS_MAX));
}

enum { CLOCK_ERROR_PARTS = 1000 }; /* ticks become times to better than one part in this many */

static void add_span(Ledger *ledger, const Session *session, const Event *event, Instant now,
                     Readings *readings)
{
	const Probe *probe = probe_of(ledger, event->hook >> HOOK_BITS);

	if (!probe || readings->spans->len == SPANS_MAX || event->duration_ns < 0) {
		readings->lost_spans++;
		return;
	}
	int64_t began_ns = instant_time_of(now, event->began, ledger->calibration.scale), born_ns = 0;
	int64_t duration_ns = bounded(event->duration_ns);
	pid_t tid =
	    hooks_recall_thread(session, event->pid, event->key, began_ns + duration_ns, &born_ns);

	/* A thread that gets a dead one's slot would end that one's last frame. */
	if (event->hook & HOOK_FRAME && began_ns + duration_ns / CLOCK_ERROR_PARTS < born_ns)
		return;
	ledger->last_tid =
	    tid ? tid : hooks_find_thread(session, event->pid, ledger->last_tid, event->key, event->sp);
	ProbeSpan span = { probe->reading.module, probe->reading.address, began_ns,
		               duration_ns,           ledger->last_tid,       event->hook & HOOK_FRAME };
	g_array_append_val(readings->spans, span);
}

void ledger_take_spans(Ledger *ledger, const Session *session, Readings *readings)
{
	Board *board = ledger->board;
	uint64_t lost = board->events_lost,
	         waiting = ring_written(&board->events) - ledger->events_read;

	readings->lost_spans += (uint32_t)(lost - ledger->events_lost);
	ledger->events_lost = lost;
	if (waiting == 0 || ledger->events.count == 0)
		return;
	uint64_t end = ledger->events_read + MIN(waiting, UINT64_C(2) * EVENT_RING_BYTES);

	for (Instant now = instant_now(); ledger->events_read < end;
	     ledger->events_read += EVENT_BYTES) {
		const Event *shared = ring_at(ring_reader_place(&ledger->events, ledger->events_read));
		if (shared->serial != ledger->events_read + 1)
			break;
		Event event = *shared;
		add_span(ledger, session, &event, now, readings);
	}
	board->events.read = ledger->events_read;
}
