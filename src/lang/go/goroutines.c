#include "lang/go/goroutines.h"

#include "os/memory_pieces.h"

enum {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_SYSCALL = 3,
	STATUS_WAITING = 4,
	STATUS_MOVING_STACK = 8,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,       /* waiting, and the collector has proved that it always will */
	STATUS_SCAN_BIT = 0x1000, /* the collector is reading its stack */
	GOROUTINES_MOST = 1 << 24,
	NEW_AT_ONCE_MOST = 1 << 18,
	STACK_MAX_BYTES = 1 << 20,
};

/* One goroutine, between the first reading of its g and the second. */
typedef struct {
	TaskReading *reading;
	uint64_t address;
	GoRecord g;
	const char *state; /* NULL unless it gets a place */
	uint64_t sp, pc;
	size_t stack_at, stack_size; /* in `stacks` */
} Visit;

void goroutines_init(Goroutines *goroutines, const GoProgram *program, const GoLayout *layout)
{
	*goroutines = (Goroutines){ program, layout, g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		                        parked_walker_init(program), .stacks = g_byte_array_new() };
}

void goroutines_clear(Goroutines *goroutines)
{
	g_array_unref(goroutines->addresses);
	parked_walker_clear(&goroutines->walker);
	g_byte_array_unref(goroutines->stacks);
	g_free(goroutines->collections);
}

/* The list may be moving, or have its new length before its new entry. */
uint32_t goroutines_count(Goroutines *goroutines, pid_t tid)
{
	GArray *addresses = goroutines->addresses;
	uint64_t address = goroutines->layout->goroutines;
	guint known = addresses->len;
	GoSlice list, again;
	if (!memory_read_all(tid, address, &list, sizeof list) || list.length <= known ||
	    list.length > MIN(list.capacity, GOROUTINES_MOST))
		return known;
	guint count = (guint)MIN(list.length, known + NEW_AT_ONCE_MOST);
	uint64_t *all = (void *)g_array_set_size(addresses, count)->data;

	if (memory_read_all(tid, list.items + known * sizeof *all, all + known,
	                    (count - known) * sizeof *all) &&
	    memory_read_all(tid, address, &again, sizeof again) && again.items == list.items)
		while (known < count && all[known])
			known++;
	return g_array_set_size(addresses, known)->len;
}

static uint64_t status_of(const GoLayout *layout, const GoRecord *g)
{
	return go_field(layout, g, G_STATUS) & ~(uint64_t)STATUS_SCAN_BIT;
}

/* It changes whenever the goroutine has run, or its stack has moved. Never 0. */
static uint64_t fingerprint(const GoLayout *layout, const GoRecord *g)
{
	static const GoField fields[] = { G_ID,      G_RUNS,      G_SP,         G_PC,
		                              G_CALL_SP, G_STACK_TOP, G_WAIT_REASON };
	uint64_t hash = status_of(layout, g);

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
		hash += go_field(layout, g, fields[i]);
	}
	return hash ?: 1;
}

static const char *name_wait(Goroutines *goroutines, pid_t tid, uint8_t reason, bool wants_all)
{
	if (!goroutines->reasons[reason].text) {
		g_autofree char *text = go_read_wait_reason(goroutines->layout, tid, reason);

		goroutines->reasons[reason].text = g_intern_string(text);
		goroutines->reasons[reason].is_recorded = text && parked_is_recorded(text);
	}
	if (!wants_all && !goroutines->reasons[reason].is_recorded)
		return NULL;
	return goroutines->reasons[reason].text ?: "waiting";
}

/* NULL for a goroutine that has ended, or is not wanted. */
static const char *name_state(Goroutines *goroutines, pid_t tid, const GoRecord *g, bool wants_all)
{
	static const char *const names[] = {
		[STATUS_RUNNABLE] = "runnable",   [STATUS_RUNNING] = "running",
		[STATUS_SYSCALL] = "syscall",     [STATUS_MOVING_STACK] = "running",
		[STATUS_PREEMPTED] = "preempted",
	};
	const GoLayout *layout = goroutines->layout;
	uint64_t status = status_of(layout, g);

	if (status != STATUS_WAITING && status != STATUS_LEAKED)
		return wants_all && status < G_N_ELEMENTS(names) ? names[status] : NULL;
	if (!wants_all && parked_is_system(&goroutines->walker, go_field(layout, g, G_START_PC)))
		return NULL;
	return name_wait(goroutines, tid, (uint8_t)go_field(layout, g, G_WAIT_REASON), wants_all);
}

/* Leaves the size 0 for a goroutine whose stack is in use. */
static void locate_stack(const GoLayout *layout, Visit *visit)
{
	uint64_t status = status_of(layout, &visit->g);
	uint64_t top = go_field(layout, &visit->g, G_STACK_TOP);
	bool is_in_call = status == STATUS_SYSCALL;

	visit->sp = go_field(layout, &visit->g, is_in_call ? G_CALL_SP : G_SP);
	visit->pc = go_field(layout, &visit->g, is_in_call ? G_CALL_PC : G_PC);
	if (status != STATUS_RUNNING && status != STATUS_MOVING_STACK &&
	    visit->sp >= go_field(layout, &visit->g, G_STACK_LOW) && visit->sp < top)
		visit->stack_size = MIN(top - visit->sp, STACK_MAX_BYTES);
}

/* Decides from its g whether a goroutine needs its stack read. */
static void begin_visit(Goroutines *goroutines, pid_t tid, bool wants_all, Visit *visit)
{
	const GoLayout *layout = goroutines->layout;
	TaskReading *reading = visit->reading;
	uint64_t found = fingerprint(layout, &visit->g), status = status_of(layout, &visit->g);

	reading->is_busy = status == STATUS_RUNNING || status == STATUS_RUNNABLE;
	reading->result = found == reading->fingerprint ? TASK_UNCHANGED : TASK_READ;
	reading->fingerprint = found;
	if (reading->result == TASK_READ && go_field(layout, &visit->g, G_SELF) == visit->address)
		visit->state = name_state(goroutines, tid, &visit->g, wants_all);
	if (!visit->state)
		return;
	locate_stack(layout, visit);
	visit->stack_at = goroutines->stacks->len;
	g_byte_array_set_size(goroutines->stacks, (guint)(visit->stack_at + visit->stack_size));
}

static void finish_visit(Goroutines *goroutines, pid_t tid, const Visit *visit)
{
	const GoLayout *layout = goroutines->layout;
	const GoRecord *g = &visit->g;
	uint64_t creator = go_field(layout, g, G_CREATOR_PC), id = go_field(layout, g, G_ID);
	TaskPlace known = {
		.state = visit->state,
		.module = goroutines->program->module,
		.creator = creator && id != 1 ? creator - 1 - goroutines->program->bias : 0,
		.is_system = parked_is_system(&goroutines->walker, go_field(layout, g, G_START_PC)),
	};
	ParkedStack stack = { visit->stack_size ? visit->pc : 0,
		                  byte_reader_over(
		                      visit->stack_size ? goroutines->stacks->data + visit->stack_at : NULL,
		                      visit->stack_size) };
	TaskReading *reading = visit->reading;
	uint64_t status = status_of(layout, g);
	GoRecord m;

	reading->place = parked_place_new(&goroutines->walker, &known, stack);
	reading->id = id;
	if (goroutines->collections &&
	    (status == STATUS_WAITING || status == STATUS_LEAKED || status == STATUS_SYSCALL))
		reading->since_ns =
		    go_gc_bound_wait(goroutines->collections, (int64_t)go_field(layout, g, G_WAIT_SINCE));
	if (go_read_m(layout, tid, go_field(layout, g, G_THREAD), &m))
		reading->tid = (pid_t)go_field(layout, &m, M_TID);
}

/* A stack counts only if its g is the same after the copy as before it. */
static void read_stacks(Goroutines *goroutines, pid_t tid, Visit *visits, size_t count)
{
	const GoLayout *layout = goroutines->layout;
	MemoryPiece pieces[2 * TASK_READINGS_MOST], *piece = pieces;

	for (Visit *visit = visits; visit < visits + count; visit++) {
		if (visit->stack_size == 0)
			continue;
		*piece++ = (MemoryPiece){ visit->sp, goroutines->stacks->data + visit->stack_at,
			                      .size = visit->stack_size };
		*piece++ = (MemoryPiece){ visit->address, &visit->g, .size = layout->g_bytes };
	}
	memory_read_pieces(tid, pieces, (size_t)(piece - pieces));
	piece = pieces;
	for (Visit *visit = visits; visit < visits + count; visit++) {
		if (visit->stack_size > 0 &&
		    (!piece[0].is_read || !piece[1].is_read ||
		     fingerprint(layout, &visit->g) != visit->reading->fingerprint))
			visit->reading->result = TASK_UNREADABLE;
		else if (visit->state)
			finish_visit(goroutines, tid, visit);
		piece += visit->stack_size > 0 ? 2 : 0;
	}
}

void goroutines_read(Goroutines *goroutines, pid_t tid, bool wants_all, TaskReading *readings,
                     size_t count)
{
	Visit visits[TASK_READINGS_MOST];
	MemoryPiece pieces[TASK_READINGS_MOST];

	if (wants_all && !goroutines->collections)
		go_gc_read_history(goroutines->collections = g_new(GoGcHistory, 1), goroutines->program,
		                   tid);
	for (size_t i = 0; i < count; i++) {
		Visit *visit = &visits[i];

		visit->reading = &readings[i];
		visit->address = readings[i].slot < goroutines->addresses->len
		                     ? g_array_index(goroutines->addresses, uint64_t, readings[i].slot)
		                     : 0;
		visit->state = NULL;
		visit->stack_size = 0;
		pieces[i] = (MemoryPiece){ visit->address, &visit->g, .size = goroutines->layout->g_bytes };
	}
	memory_read_pieces(tid, pieces, count);
	g_byte_array_set_size(goroutines->stacks, 0);
	for (size_t i = 0; i < count; i++)
		if (pieces[i].is_read)
			begin_visit(goroutines, tid, wants_all, &visits[i]);
	read_stacks(goroutines, tid, visits, count);
}
