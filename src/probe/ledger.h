/* Our side of a board: hands out its cells, and adds what is new in it to the probes. A process
 * shares one with the children that it forks. Reference-counted. */
#pragma once

#include "probe/calibration.h"
#include "probe/heap_reader.h"
#include "probe/plan.h"
#include "probe/shared_memory.h"
#include "trace/hooks.h"

typedef struct {
	Lifeline *lifeline;
	Calibration calibration;
	int64_t slow_ns;
	Gate gate;
	HeapOptions heap;
	bool keeps_times; /* of calls or frames */
	bool needs_room;  /* for times or allocations, even if no such probe is in yet */
	bool is_broad;    /* there may be very many probes */
} BoardSettings;

typedef struct {
	Board *board;
	HeapReader *heap; /* owned; may be NULL */

	/* Private. */
	SharedMemory *memory;
	RingReader events; /* without buffers unless times are kept */
	Calibration calibration;
	GPtrArray *by_cell; /* the Probe of each cell in use */
	GArray *cells;      /* of those: the number in its plan, and the count last seen */
	GHashTable *grants; /* by Plan */
	GPtrArray *timers;  /* as last seen */
	uint64_t events_read, events_lost;
	uint32_t untimed; /* the bits that have been told of */
	pid_t last_tid;
} Ledger;

/* Takes over `fd`, an empty memory file that can be sealed. */
Ledger *ledger_new(int fd, const BoardSettings *settings, GError **error);
Ledger *ledger_ref(Ledger *ledger);
void ledger_unref(Ledger *ledger);

/* The board's number for a plan's first cell. False if there is no room. */
bool ledger_grant(Ledger *ledger, const Plan *plan, uint32_t *first_cell);

/* For a granted plan: the offset of the whole pages in which a process with one thread counts. 0 if
 * there is no room. */
uint64_t ledger_solo_cells(Ledger *ledger, const Plan *plan);

/* Enlarges the rings that are full. */
void ledger_serve_rings(Ledger *ledger);

/* For a view that cannot grow: keeps the rings from taking the room that timers need. */
void ledger_fit_rings(Ledger *ledger, uint64_t view_size);

/* Tells the target that requests will be answered for a while yet. */
void ledger_listen(const Ledger *ledger);

/* Tells it that they never will again, and that its allocations no longer count. */
void ledger_hang_up(const Ledger *ledger);

/* When calls were made: outside the recording, while it sampled, or in a gap in the sampling. */
typedef enum { PERIOD_OUTSIDE, PERIOD_SAMPLED, PERIOD_GAP } Period;

/* Adds the counts and times since the last call to their probes, unless they are from outside. */
void ledger_collect(Ledger *ledger, Period period);

/* Adds a note for each new reason why calls go untimed. */
void ledger_note_untimed(Ledger *ledger, Readings *readings);

/* Moves the slow calls and frames to `readings`. */
void ledger_take_spans(Ledger *ledger, const Session *session, Readings *readings);
