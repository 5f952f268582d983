#include "probe/read/shm_reader.h"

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

ShmReader *shm_reader_new(int fd, const ShmSettings *settings, GError **error)
{
	ShmMapping *memory = shm_mapping_new(fd, settings->lifeline, error);
	if (!memory)
		return NULL;
	Shm *shm = memory->shm;
	ShmReader shm_reader = { shm,
		                     .memory = memory,
		                     .calibration = settings->calibration,
		                     .by_cell = g_ptr_array_new(),
		                     .cells = g_array_new(FALSE, FALSE, sizeof(Cell)),
		                     .grants = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		                     .timers = g_ptr_array_new_with_free_func(g_free) };

	shm->scale = settings->calibration.scale;
	shm->inner_cost = settings->calibration.inner_cost;
	shm->outer_cost = settings->calibration.outer_cost;
	shm->slow_ns = settings->slow_ns;
	shm->gate = settings->gate;
	if (settings->keeps_times)
		shm_reader.events = ring_reader_open(memory, &shm->events, EVENT_RING_BYTES);
	if (settings->heap.is_on)
		shm_reader.heap = heap_reader_new(memory, &settings->heap, settings->calibration.scale);
	return g_rc_box_dup(sizeof shm_reader, &shm_reader);
}

ShmReader *shm_reader_ref(ShmReader *shm_reader)
{
	return g_rc_box_acquire(shm_reader);
}

static void shm_reader_clear(void *data)
{
	ShmReader *shm_reader = data;

	heap_reader_free(shm_reader->heap);
	shm_mapping_free(shm_reader->memory);
	g_ptr_array_unref(shm_reader->by_cell);
	g_array_unref(shm_reader->cells);
	g_hash_table_unref(shm_reader->grants);
	g_ptr_array_unref(shm_reader->timers);
}

void shm_reader_unref(ShmReader *shm_reader)
{
	if (shm_reader)
		g_rc_box_release_full(shm_reader, shm_reader_clear);
}

static bool add_common_cells(ShmReader *shm_reader, uint32_t first, uint32_t end)
{
	for (uint32_t number = (first + CELLS_PER_BLOCK - 1) / CELLS_PER_BLOCK;
	     number * CELLS_PER_BLOCK < end; number++) {
		uint64_t offset = shm_mapping_add(shm_reader->memory, BLOCK_CELLS, number,
		                                  CELLS_PER_BLOCK * sizeof(uint64_t));
		if (!offset)
			return false;
		shm_reader->shm->common_cells[number] = (uint32_t)offset;
	}
	return true;
}

bool shm_reader_grant(ShmReader *shm_reader, const Plan *plan, uint32_t *first_cell)
{
	const Grant *known = g_hash_table_lookup(shm_reader->grants, plan);
	Grant grant = { shm_reader->cells->len, .count = plan->by_cell->len };

	*first_cell = known ? known->first : grant.first;
	if (known)
		return true;
	if (grant.count > CELLS_MAX - grant.first ||
	    !add_common_cells(shm_reader, grant.first, grant.first + grant.count))
		return false;
	g_hash_table_insert(shm_reader->grants, (void *)(uintptr_t)plan,
	                    g_memdup2(&grant, sizeof grant));
	g_ptr_array_extend(shm_reader->by_cell, plan->by_cell, NULL, NULL);
	for (uint32_t number = 0; number < grant.count; number++)
		g_array_append_vals(shm_reader->cells, &(Cell){ number, 0 }, 1);
	return true;
}

uint64_t shm_reader_solo_cells(ShmReader *shm_reader, const Plan *plan)
{
	Grant *grant = g_hash_table_lookup(shm_reader->grants, plan);

	if (!grant->solo_offset)
		grant->solo_offset =
		    whole_pages(shm_mapping_add(shm_reader->memory, BLOCK_OTHER, 0,
		                                whole_pages(grant->count * sizeof(uint64_t)) + PAGE_BYTES));
	return grant->solo_offset;
}

void shm_reader_serve_rings(ShmReader *shm_reader)
{
	ring_reader_serve(&shm_reader->events);
	if (shm_reader->heap)
		ring_reader_serve(heap_reader_ring(shm_reader->heap));
}

void shm_reader_fit_rings(ShmReader *shm_reader, uint64_t view_size)
{
	ring_reader_limit(&shm_reader->events, view_size / 8);
	if (shm_reader->heap)
		ring_reader_limit(heap_reader_ring(shm_reader->heap), view_size / 8);
}

void shm_reader_listen(const ShmReader *shm_reader)
{
	shm_reader->shm->patience = PATIENCE_MS * shm_reader->calibration.rounds_per_ms;
}

void shm_reader_hang_up(const ShmReader *shm_reader)
{
	shm_reader->shm->heap.is_closed = true;
	shm_reader->shm->patience = 0;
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
static uint64_t *sum_cells(const ShmReader *shm_reader)
{
	const GArray *blocks = shm_reader->memory->cell_blocks;
	uint32_t count = shm_reader->cells->len;
	uint64_t *sums = g_new0(uint64_t, count);
	GHashTableIter iterator;
	void *value;

	for (uint32_t i = 0; i < blocks->len; i++) {
		const CellBlock *block = &g_array_index(blocks, CellBlock, i);
		for (uint32_t k = 0; k < CELLS_PER_BLOCK && block->first_cell + k < count; k++)
			sums[block->first_cell + k] += block->counts[k];
	}
	g_hash_table_iter_init(&iterator, shm_reader->grants);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const Grant *grant = value;
		const volatile uint64_t *solo = (void *)((char *)shm_reader->shm + grant->solo_offset);

		for (uint32_t k = 0; grant->solo_offset && k < grant->count; k++)
			sums[grant->first + k] += solo[k];
	}
	return sums;
}

static void collect_counts(ShmReader *shm_reader, Period period)
{
	g_autofree uint64_t *sums = sum_cells(shm_reader);

	for (uint32_t id = 0; id < shm_reader->cells->len; id++) {
		Cell *cell = &g_array_index(shm_reader->cells, Cell, id);
		int64_t count = (int64_t)(sums[id] - cell->count);

		cell->count = sums[id];
		if (period != PERIOD_OUTSIDE && count > 0)
			add_count(shm_reader->by_cell->pdata[id], cell->number, count, period);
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

static Probe *probe_of(const ShmReader *shm_reader, uint64_t cell)
{
	return cell < shm_reader->by_cell->len ? shm_reader->by_cell->pdata[cell] : NULL;
}

static void collect_times(ShmReader *shm_reader, bool keeps)
{
	const GPtrArray *timers = shm_reader->memory->timers;

	while (shm_reader->timers->len < timers->len)
		g_ptr_array_add(shm_reader->timers, g_new0(Timer, 1));
	for (uint32_t i = 0; i < timers->len; i++) {
		const Timer *shared = timers->pdata[i];
		Timer *before = shm_reader->timers->pdata[i];
		if (shared->calls <= before->calls)
			continue;
		Timer now = *shared;
		Probe *probe = probe_of(shm_reader, now.cell);

		if (keeps && probe)
			add_timer(probe, &now, before);
		*before = now;
	}
}

/* Times first, so that no reading has more timed calls than calls. */
void shm_reader_collect(ShmReader *shm_reader, Period period)
{
	shm_mapping_scan(shm_reader->memory);
	collect_times(shm_reader, period != PERIOD_OUTSIDE);
	shm_mapping_scan(shm_reader->memory);
	collect_counts(shm_reader, period);
}

void shm_reader_note_untimed(ShmReader *shm_reader, Readings *readings)
{
	uint32_t news = shm_reader->shm->untimed & ~shm_reader->untimed;

	shm_reader->untimed |= news;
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

static void add_span(ShmReader *shm_reader, const Session *session, const Event *event, Instant now,
                     Readings *readings)
{
	const Probe *probe = probe_of(shm_reader, event->hook >> HOOK_BITS);

	if (!probe || readings->spans->len == SPANS_MAX || event->duration_ns < 0) {
		readings->lost_spans++;
		return;
	}
	int64_t began_ns = instant_time_of(now, event->began, shm_reader->calibration.scale),
	        born_ns = 0;
	int64_t duration_ns = bounded(event->duration_ns);
	pid_t tid =
	    hooks_recall_thread(session, event->pid, event->key, began_ns + duration_ns, &born_ns);

	/* A thread that gets a dead one's slot would end that one's last frame. */
	if (event->hook & HOOK_FRAME && began_ns + duration_ns / CLOCK_ERROR_PARTS < born_ns)
		return;
	shm_reader->last_tid =
	    tid ? tid
	        : hooks_find_thread(session, event->pid, shm_reader->last_tid, event->key, event->sp);
	ProbeSpan span = { probe->reading.module, probe->reading.address, began_ns,
		               duration_ns,           shm_reader->last_tid,   event->hook & HOOK_FRAME };
	g_array_append_val(readings->spans, span);
}

void shm_reader_take_spans(ShmReader *shm_reader, const Session *session, Readings *readings)
{
	Shm *shm = shm_reader->shm;
	uint64_t lost = shm->events_lost,
	         waiting = ring_written(&shm->events) - shm_reader->events_read;

	readings->lost_spans += (uint32_t)(lost - shm_reader->events_lost);
	shm_reader->events_lost = lost;
	if (waiting == 0 || shm_reader->events.count == 0)
		return;
	uint64_t end = shm_reader->events_read + MIN(waiting, UINT64_C(2) * EVENT_RING_BYTES);

	for (Instant now = instant_now(); shm_reader->events_read < end;
	     shm_reader->events_read += EVENT_BYTES) {
		const Event *shared =
		    ring_at(ring_reader_place(&shm_reader->events, shm_reader->events_read));
		if (shared->serial != shm_reader->events_read + 1)
			break;
		Event event = *shared;
		add_span(shm_reader, session, &event, now, readings);
	}
	shm->events.read = shm_reader->events_read;
}
