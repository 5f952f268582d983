#include "probe/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/clock.h"

/* A target waits this long, once, for a cgattach that has been killed. */
#define PROMISE (500 * MILLISECOND)

/* Of a count or a time: 52 days, in nanoseconds. A stray write by the target must not overflow our
 * sums, or give the profile a number that its readers refuse. */
#define FIGURE_MAX (INT64_C(1) << 52)

/* In one reading: more would be a flood, not a list of slow calls. */
enum { SPANS_MAX = 1 << 16 };

typedef struct {
	uint32_t number;
	uint64_t count;
} Cell;

uint64_t ledger_size(uint32_t cells)
{
	return sizeof(Board) + (uint64_t)cells / CELLS_PER_PAGE * CHUNK_BYTES;
}

Ledger *ledger_new(int fd, uint64_t size, const Calibration *calibration, int64_t slow_ns,
                   Gate gate, GError **error)
{
	/* Sealed, so that the target cannot take the pages from under us. */
	bool sized = ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
	Board *board = sized ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;

	if (board == MAP_FAILED) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM, "cannot share memory with it: %s",
		            g_strerror(errno));
		close(fd);
		return NULL;
	}
	Ledger ledger = { board,
		              size,
		              NULL,
		              fd,
		              *calibration,
		              g_ptr_array_new(),
		              g_array_new(FALSE, FALSE, sizeof(Cell)),
		              g_hash_table_new(NULL, NULL),
		              .timers = g_ptr_array_new_with_free_func(g_free) };

	madvise(board, size, MADV_DONTDUMP);
	board->scale = calibration->scale;
	board->inner_cost = calibration->inner_cost;
	board->outer_cost = calibration->outer_cost;
	board->slow_ns = slow_ns;
	board->gate = gate;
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
	munmap(ledger->board, ledger->size);
	fallocate(ledger->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)ledger->size);
	close(ledger->fd);
	g_ptr_array_unref(ledger->by_cell);
	g_array_unref(ledger->cells);
	g_hash_table_unref(ledger->first_cells);
	g_ptr_array_unref(ledger->timers);
}

void ledger_unref(Ledger *ledger)
{
	if (ledger)
		g_rc_box_release_full(ledger, ledger_clear);
}

bool ledger_grant(Ledger *ledger, const Plan *plan, uint32_t *first_cell)
{
	uint64_t room = (ledger->size - sizeof(Board)) / CHUNK_BYTES * CELLS_PER_PAGE;
	void *known = NULL;

	if (g_hash_table_lookup_extended(ledger->first_cells, plan, NULL, &known)) {
		*first_cell = GPOINTER_TO_UINT(known);
		return true;
	}
	*first_cell = ledger->cells->len;
	if (plan->by_cell->len > room - *first_cell)
		return false;
	g_hash_table_insert(ledger->first_cells, (void *)(uintptr_t)plan,
	                    GUINT_TO_POINTER(*first_cell));
	g_ptr_array_extend(ledger->by_cell, plan->by_cell, NULL, NULL);
	for (uint32_t number = 0; number < plan->by_cell->len; number++)
		g_array_append_vals(ledger->cells, &(Cell){ number, 0 }, 1);
	return true;
}

void ledger_listen(const Ledger *ledger)
{
	uint64_t promise = (uint64_t)((PROMISE << SCALE_BITS) / ledger->calibration.scale);

	ledger->board->listens_until = ticks_now() + promise;
}

void ledger_hang_up(const Ledger *ledger)
{
	ledger->board->heap.is_closed = true;
	ledger->board->listens_until = 0;
}

/* Reading a page that no thread has touched would allocate it. */
static void sum_chunk(const Ledger *ledger, uint32_t chunk, uint64_t sums[CELLS_PER_PAGE])
{
	off_t start = (off_t)(sizeof(Board) + (uint64_t)chunk * CHUNK_BYTES);

	for (off_t at = start; (at = lseek(ledger->fd, at, SEEK_DATA)) >= 0 && at < start + CHUNK_BYTES;
	     at += SLOT_BYTES) {
		const volatile uint64_t *counts = (const void *)((const char *)ledger->board + at);
		for (uint32_t i = 0; i < CELLS_PER_PAGE; i++)
			sums[i] += counts[i];
	}
}

static int64_t bounded(int64_t figure)
{
	return CLAMP(figure, -FIGURE_MAX, FIGURE_MAX);
}

static void add_figure(int64_t *sum, int64_t gain)
{
	*sum = bounded(*sum + bounded(gain));
}

static void add_count(Probe *probe, uint32_t number, int64_t count)
{
	if (number == probe->cell)
		add_figure(&probe->reading.calls, count);
	else if (probe->graph && number >= probe->first_line_cell)
		add_figure(&probe->line_counts[number - probe->first_line_cell], count);
	probe->has_news = true;
}

static void collect_counts(Ledger *ledger, bool keeps)
{
	for (uint32_t first = 0; first < ledger->cells->len; first += CELLS_PER_PAGE) {
		uint64_t sums[CELLS_PER_PAGE];

		memcpy(sums, &ledger->board->solo_cells[first], sizeof sums);
		sum_chunk(ledger, first / CELLS_PER_PAGE, sums);
		for (uint32_t id = first; id < MIN(first + CELLS_PER_PAGE, ledger->cells->len); id++) {
			Cell *cell = &g_array_index(ledger->cells, Cell, id);
			int64_t count = (int64_t)(sums[id - first] - cell->count);

			cell->count = sums[id - first];
			if (keeps && count > 0)
				add_count(ledger->by_cell->pdata[id], cell->number, count);
		}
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
	uint64_t taken = ledger->board->timers_taken;

	while (ledger->timers->len <= MIN(taken, TIMERS_MAX - 1))
		g_ptr_array_add(ledger->timers, g_new0(Timer, 1));
	for (uint32_t i = 1; i < ledger->timers->len; i++) {
		Timer *before = ledger->timers->pdata[i];
		if (ledger->board->timers[i].calls <= before->calls)
			continue;
		Timer now = ledger->board->timers[i];
		Probe *probe = probe_of(ledger, now.cell);

		if (keeps && probe)
			add_timer(probe, &now, before);
		*before = now;
	}
}

/* Times first, so that no reading has more timed calls than calls. */
void ledger_collect(Ledger *ledger, bool keeps)
{
	collect_times(ledger, keeps);
	collect_counts(ledger, keeps);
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
	uint64_t lost = board->events_lost, end = ledger->events_read + EVENTS_MAX;

	readings->lost_spans += (uint32_t)(lost - ledger->events_lost);
	ledger->events_lost = lost;
	if (board->events_written == ledger->events_read)
		return;
	for (Instant now = instant_now(); ledger->events_read < end; ledger->events_read++) {
		const Event *shared = &board->events[ledger->events_read % EVENTS_MAX];
		if (shared->serial != ledger->events_read + 1)
			break;
		Event event = *shared;
		add_span(ledger, session, &event, now, readings);
	}
	board->events_read = ledger->events_read;
}
