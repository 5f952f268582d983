/* Reads the shared memory: assigns its cells to plans, and adds new counts and times to their
 * probes. A process shares one reader with the children that it forks, so it is
 * reference-counted. */
#pragma once

#include "probe/plan/plan.h"
#include "probe/read/calibration.h"
#include "probe/read/heap_reader.h"

typedef struct {
	RobustFutexes *futexes;
	Calibration calibration;
	int64_t slow_ns;
	TriggerState trigger;
	HeapOptions heap;
	bool keeps_times; /* of calls or frames */
	bool needs_room;  /* times or allocations are wanted, even if no such probe is in yet */
	bool may_have_many_probes;
} ShmSettings;

typedef struct {
	Shm *shm;
	HeapReader *heap; /* owned; may be NULL */

	/* Private. */
	ShmMapping *memory;
	RingReader events; /* without buffers unless times are kept */
	Calibration calibration;
	GArray *cells;           /* CellState, of each cell in use */
	GHashTable *cell_ranges; /* Plan to CellRange */
	GHashTable *first_timed; /* a Probe's `function` to 1 + the cell of its first timed probe */
	GPtrArray *timers;       /* a copy of each Timer, as last seen */
	uint64_t events_read, events_lost;
	uint32_t untimed; /* the UNTIMED_ bits that have a note already */
	pid_t last_tid;
} ShmReader;

/* Takes over `fd`, an empty memory file that can be sealed. */
ShmReader *shm_reader_new(int fd, const ShmSettings *settings, GError **error);
ShmReader *shm_reader_ref(ShmReader *reader);
void shm_reader_unref(ShmReader *reader);

/* Assigns cells to a plan, once, and gives the number of the first. False if there is no room. */
bool shm_reader_assign_cells(ShmReader *reader, const Plan *plan, uint32_t *first_cell);

/* For a plan that has cells: the offset of whole pages with one more copy of them, in which a
 * single-threaded process counts. 0 if there is no room. */
uint64_t shm_reader_single_thread_cells(ShmReader *reader, const Plan *plan);

/* Enlarges the rings that are full. */
void shm_reader_serve_rings(ShmReader *reader);

/* For a view that cannot grow: keeps the rings from taking the room that timers need. */
void shm_reader_fit_rings(ShmReader *reader, uint64_t view_size);

/* Lets the target's threads wait another half second for answers to their requests. */
void shm_reader_renew_wait_budget(const ShmReader *reader);

/* Whether a thread has stopped waiting for the answer to this request, since the last call. */
bool shm_reader_take_timeout(const ShmReader *reader, uint64_t request);

/* Tells the agent that no more requests will be answered, and that allocations no longer count. */
void shm_reader_close(const ShmReader *reader);

/* When calls were made: outside the recording, during sampling, or in a gap in the sampling. */
typedef enum { PERIOD_OUTSIDE, PERIOD_SAMPLED, PERIOD_GAP } Period;

/* Adds the counts and times since the last call to their probes; PERIOD_OUTSIDE drops them. */
void shm_reader_collect(ShmReader *reader, Period period);

/* Adds a note for each new reason why calls go untimed. */
void shm_reader_note_untimed(ShmReader *reader, Readings *readings);

/* Moves the slow calls and frames to `readings`. */
void shm_reader_take_spans(ShmReader *reader, const Session *session, Readings *readings);
