/* Our side of a board: hands out its cells, and adds what is new in it to the probes. A process
 * shares one with the children that it forks. Reference-counted. */
#pragma once

#include "probe/calibration.h"
#include "probe/heap_reader.h"
#include "probe/plan.h"
#include "runtime/board.h"
#include "trace/hooks.h"

typedef struct {
	Board *board;
	uint64_t size;
	HeapReader *heap; /* owned; may be NULL */

	/* Private. */
	int fd;
	Calibration calibration;
	GPtrArray *by_cell;      /* the Probe of each cell in use */
	GArray *cells;           /* of those: the number in its plan, and the count last seen */
	GHashTable *first_cells; /* by Plan */
	GPtrArray *timers;       /* as last seen */
	uint64_t events_read, events_lost;
	pid_t last_tid;
} Ledger;

/* Of a board with room for so many cells. */
uint64_t ledger_size(uint32_t cells);

/* Takes over `fd`, an empty memory file that can be sealed. */
Ledger *ledger_new(int fd, uint64_t size, const Calibration *calibration, int64_t slow_ns,
                   Gate gate, GError **error);
Ledger *ledger_ref(Ledger *ledger);

/* The last one gives the memory back, even if a target still has it mapped. */
void ledger_unref(Ledger *ledger);

/* The board's number for a plan's first cell. False if there is no room. */
bool ledger_grant(Ledger *ledger, const Plan *plan, uint32_t *first_cell);

/* Tells the target that requests will be answered for a while yet. */
void ledger_listen(const Ledger *ledger);

/* Tells it that they never will again, and that its allocations no longer count. */
void ledger_hang_up(const Ledger *ledger);

/* Adds the counts and times since the last call to their probes, or with `keeps` false drops them.
 */
void ledger_collect(Ledger *ledger, bool keeps);

/* Moves the slow calls and frames to `readings`. */
void ledger_take_spans(Ledger *ledger, const Session *session, Readings *readings);
