#include "probe/read/shm_reader.h"

#include "os/clock.h"

/* A target waits this long, once, for a cgattach that has been stopped. */
enum { WAIT_BUDGET_MS = 500 };

/* The limit of a count or a time (52 days in nanoseconds). A stray write by the target must not
 * overflow our sums, or give the profile a number that its readers refuse. */
#define FIGURE_MAX (INT64_C(1) << 52)

/* In one reading: more would be a flood, not a list of slow calls. */
enum { SPANS_MAX = 1 << 16 };

typedef struct {
	Probe *probe;
	uint32_t number; /* within the probe's plan */
	uint64_t count;  /* as last seen */
} CellState;

/* The cells that are assigned to a plan. */
typedef struct {
	uint32_t first, count;
	uint64_t single_thread_offset; /* or 0 */
} CellRange;

ShmReader *shm_reader_new(int fd, const ShmSettings *settings, GError **error)
{
	ShmMapping *memory = shm_mapping_new(fd, settings->futexes, error);
	if (!memory)
		return NULL;
	Shm *shm = memory->shm;
	ShmReader reader = { shm,
		                 .memory = memory,
		                 .calibration = settings->calibration,
		                 .cells = g_array_new(FALSE, FALSE, sizeof(CellState)),
		                 .cell_ranges = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		                 .first_timed = g_hash_table_new(NULL, NULL),
		                 .timers = g_ptr_array_new_with_free_func(g_free) };

	shm->scale = settings->calibration.scale;
	shm->inner_cost = settings->calibration.inner_cost;
	shm->outer_cost = settings->calibration.outer_cost;
	shm->slow_ns = settings->slow_ns;
	shm->trigger = settings->trigger;
	if (settings->keeps_times)
		reader.events = ring_reader_open(memory, &shm->events, EVENT_RING_BYTES);
	if (settings->heap.is_on)
		reader.heap = heap_reader_new(memory, &settings->heap, settings->calibration.scale);
	return g_rc_box_dup(sizeof reader, &reader);
}

ShmReader *shm_reader_ref(ShmReader *reader)
{
	return g_rc_box_acquire(reader);
}

static void shm_reader_clear(void *data)
{
	ShmReader *reader = data;

	g_free(reader->heap);
	shm_mapping_free(reader->memory);
	g_array_unref(reader->cells);
	g_hash_table_unref(reader->cell_ranges);
	g_hash_table_unref(reader->first_timed);
	g_ptr_array_unref(reader->timers);
}

void shm_reader_unref(ShmReader *reader)
{
	if (reader)
		g_rc_box_release_full(reader, shm_reader_clear);
}

static bool add_common_cells(ShmReader *reader, uint32_t first, uint32_t end)
{
	for (uint32_t number = (first + CELLS_PER_BLOCK - 1) / CELLS_PER_BLOCK;
	     number * CELLS_PER_BLOCK < end; number++) {
		uint64_t offset = shm_mapping_add(reader->memory, BLOCK_CELLS, number,
		                                  CELLS_PER_BLOCK * sizeof(uint64_t));
		if (!offset)
			return false;
		reader->shm->common_cells[number] = (uint32_t)offset;
	}
	return true;
}

/* Tells the agent which probes are one function's; see Timer. */
static void link_timer(ShmReader *reader, const Probe *probe, uint32_t cell)
{
	void *function = (void *)(uintptr_t)probe->function;
	uint64_t after_first = GPOINTER_TO_UINT(g_hash_table_lookup(reader->first_timed, function));
	uint64_t offset = reader->shm->common_cells[(cell + 1) / CELLS_PER_BLOCK] +
	                  (cell + 1) % CELLS_PER_BLOCK * sizeof after_first;

	if (!after_first)
		g_hash_table_insert(reader->first_timed, function, GUINT_TO_POINTER(cell + 1));
	else if (offset + sizeof after_first <= SHM_BYTES_MAX)
		memcpy((char *)reader->shm + offset, &after_first, sizeof after_first);
}

bool shm_reader_assign_cells(ShmReader *reader, const Plan *plan, uint32_t *first_cell)
{
	const CellRange *known = g_hash_table_lookup(reader->cell_ranges, plan);
	CellRange range = { reader->cells->len, .count = plan->by_cell->len };

	*first_cell = known ? known->first : range.first;
	if (known)
		return true;
	if (range.count > CELLS_MAX - range.first ||
	    !add_common_cells(reader, range.first, range.first + range.count))
		return false;
	g_hash_table_insert(reader->cell_ranges, (void *)(uintptr_t)plan,
	                    g_memdup2(&range, sizeof range));
	for (uint32_t number = 0; number < range.count; number++) {
		Probe *probe = plan->by_cell->pdata[number];

		g_array_append_vals(reader->cells, &(CellState){ probe, number, 0 }, 1);
		if (probe->function && number == probe->cell && probe->planned & (TASK_TIME | TASK_FRAME))
			link_timer(reader, probe, range.first + number);
	}
	return true;
}

uint64_t shm_reader_single_thread_cells(ShmReader *reader, const Plan *plan)
{
	CellRange *range = g_hash_table_lookup(reader->cell_ranges, plan);

	if (!range->single_thread_offset)
		range->single_thread_offset =
		    whole_pages(shm_mapping_add(reader->memory, BLOCK_OTHER, 0,
		                                whole_pages(range->count * sizeof(uint64_t)) + PAGE_BYTES));
	return range->single_thread_offset;
}

void shm_reader_serve_rings(ShmReader *reader)
{
	ring_reader_serve(&reader->events);
	if (reader->heap)
		ring_reader_serve(&reader->heap->ring);
}

void shm_reader_fit_rings(ShmReader *reader, uint64_t view_size)
{
	ring_reader_limit(&reader->events, view_size / 8);
	if (reader->heap)
		ring_reader_limit(&reader->heap->ring, view_size / 8);
}

void shm_reader_renew_wait_budget(const ShmReader *reader)
{
	reader->shm->wait_budget = WAIT_BUDGET_MS * reader->calibration.rounds_per_ms;
}

bool shm_reader_take_timeout(const ShmReader *reader, uint64_t request)
{
	return atomic_fetch_and(&reader->shm->timed_out, ~request) & request;
}

void shm_reader_close(const ShmReader *reader)
{
	reader->shm->heap.is_closed = true;
	reader->shm->wait_budget = 0;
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
	probe->has_changed = true;
}

/* The total of each cell in use, over its per-thread, common and single-thread copies. */
static uint64_t *sum_cells(const ShmReader *reader)
{
	const GArray *blocks = reader->memory->cell_blocks;
	uint32_t count = reader->cells->len;
	uint64_t *sums = g_new0(uint64_t, count);
	GHashTableIter iterator;
	void *value;

	for (uint32_t i = 0; i < blocks->len; i++) {
		const CellBlock *block = &g_array_index(blocks, CellBlock, i);
		for (uint32_t k = 0; k < CELLS_PER_BLOCK && block->first_cell + k < count; k++)
			sums[block->first_cell + k] += block->counts[k];
	}
	g_hash_table_iter_init(&iterator, reader->cell_ranges);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const CellRange *range = value;
		const volatile uint64_t *single =
		    (void *)((char *)reader->shm + range->single_thread_offset);

		for (uint32_t k = 0; range->single_thread_offset && k < range->count; k++)
			sums[range->first + k] += single[k];
	}
	return sums;
}

static void collect_counts(ShmReader *reader, Period period)
{
	g_autofree uint64_t *sums = sum_cells(reader);

	for (uint32_t id = 0; id < reader->cells->len; id++) {
		CellState *cell = &g_array_index(reader->cells, CellState, id);
		int64_t count = (int64_t)(sums[id] - cell->count);

		cell->count = sums[id];
		if (period != PERIOD_OUTSIDE && count > 0)
			add_count(cell->probe, cell->number, count, period);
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
		TimeBin bin = { time_bin_start(i), time_bin_start(i + 1),
			            (uint32_t)(now->bins[i] - before->bins[i]) };
		if (bin.count > 0)
			g_array_append_val(reading->bins, bin);
	}
	probe->has_changed = true;
}

static Probe *probe_of(const ShmReader *reader, uint64_t cell)
{
	return cell < reader->cells->len ? g_array_index(reader->cells, CellState, cell).probe : NULL;
}

static void collect_times(ShmReader *reader, bool keeps)
{
	const GPtrArray *timers = reader->memory->timers;

	while (reader->timers->len < timers->len)
		g_ptr_array_add(reader->timers, g_new0(Timer, 1));
	for (uint32_t i = 0; i < timers->len; i++) {
		const Timer *shared = timers->pdata[i];
		Timer *before = reader->timers->pdata[i];
		if (shared->calls <= before->calls)
			continue;
		Timer now = *shared;
		Probe *probe = probe_of(reader, now.cell);

		if (keeps && probe)
			add_timer(probe, &now, before);
		*before = now;
	}
}

/* Times first, so that no reading has more timed calls than calls. */
void shm_reader_collect(ShmReader *reader, Period period)
{
	shm_mapping_scan(reader->memory);
	collect_times(reader, period != PERIOD_OUTSIDE);
	shm_mapping_scan(reader->memory);
	collect_counts(reader, period);
}

void shm_reader_note_untimed(ShmReader *reader, Readings *readings)
{
	uint32_t added = reader->shm->untimed & ~reader->untimed;

	reader->untimed |= added;
	if (added & UNTIMED_NO_CLOCK)
		readings_note(readings, "A thread turned off the processor's clock (PR_SET_TSC, or strict "
		                        "seccomp). From then on its process's calls were counted, but not "
		                        "timed.");
	if (added & UNTIMED_NO_ROOM)
		readings_note(readings,
		              "Some calls were counted, but not timed: the target had over "
		              "%d threads, thousands of tasks in timed calls, or its limits or its sandbox "
		              "left the probes no more memory.",
		              THREADS_MAX);
}

enum { CLOCK_ERROR_PARTS = 1000 }; /* the TSC's rate is known to one part in this many */

static void add_span(ShmReader *reader, const Session *session, const SpanEvent *event, Instant now,
                     Readings *readings)
{
	const Probe *probe = probe_of(reader, event->hook >> HOOK_BITS);

	if (!probe || readings->spans->len == SPANS_MAX || event->duration_ns < 0) {
		readings->lost_spans++;
		return;
	}
	int64_t began_ns = instant_time_of(now, event->began, reader->calibration.scale), born_ns = 0;
	int64_t duration_ns = bounded(event->duration_ns);
	pid_t tid =
	    hooks_find_past_thread(session, event->pid, event->key, began_ns + duration_ns, &born_ns);

	/* Drop a frame that began in a dead thread, whose slot this thread has inherited. */
	if (event->hook & HOOK_FRAME && began_ns + duration_ns / CLOCK_ERROR_PARTS < born_ns)
		return;
	reader->last_tid =
	    tid ? tid : hooks_find_thread(session, event->pid, reader->last_tid, event->key, event->sp);
	ProbeSpan span = { probe->reading.module, probe->reading.address, began_ns,
		               duration_ns,           reader->last_tid,       event->hook & HOOK_FRAME };
	g_array_append_val(readings->spans, span);
}

void shm_reader_take_spans(ShmReader *reader, const Session *session, Readings *readings)
{
	Shm *shm = reader->shm;
	uint64_t lost = shm->events_lost, waiting = ring_written(&shm->events) - reader->events_read;

	readings->lost_spans += (uint32_t)(lost - reader->events_lost);
	reader->events_lost = lost;
	if (waiting == 0 || reader->events.count == 0)
		return;
	uint64_t end = reader->events_read + MIN(waiting, UINT64_C(2) * EVENT_RING_BYTES);

	for (Instant now = instant_now(); reader->events_read < end;
	     reader->events_read += EVENT_BYTES) {
		const SpanEvent *shared = ring_at(ring_reader_place(&reader->events, reader->events_read));
		if (shared->serial != reader->events_read + 1)
			break;
		SpanEvent event = *shared;
		add_span(reader, session, &event, now, readings);
	}
	shm->events.read = reader->events_read;
}
