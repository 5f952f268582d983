#include "probe/heap_reader.h"

#include <string.h>

#include "os/clock.h"
#include "probe/calibration.h"

/* A thread that has not finished a record in this time was killed, or is stopped. */
#define WRITER_PATIENCE SECOND

enum { TURN_BYTES = 512 << 10, MANY_BYTES = 64 << 10 };

/* So that a short run's leaks are exact. Unwinding this many deep stacks takes under a second. */
enum { UNSAMPLED_BLOCKS = 100000 };

G_STATIC_ASSERT((int)HEAP_CLASSES == ALLOCATION_CLASSES);

struct HeapReader {
	Board *board;
	int64_t scale;
	uint64_t position;
	int64_t stuck_since_ns; /* 0 unless the next record is unfinished */
	pid_t last_tid;

	/* As last seen. */
	HeapTotal totals[HEAP_CLASSES];
	uint64_t lost_stacks, unfollowed, reentered, slotless;
};

HeapReader *heap_reader_new(Board *board, const HeapOptions *options, int64_t scale)
{
	HeapReader *reader = g_new(HeapReader, 1);

	*reader = (HeapReader){ board, .scale = scale };
	board->heap.most_stratum = (uint64_t)options->interval;
	board->heap.least_stratum = options->adapts ? 0 : (uint64_t)options->interval;
	board->heap.tracks_frees = options->tracks_frees;
	board->heap.unsampled = options->adapts && options->tracks_frees ? UNSAMPLED_BLOCKS : 0;
	return reader;
}

void heap_reader_free(HeapReader *reader)
{
	g_free(reader);
}

/* The thread is put back into its call, so that the stack ends at the line that makes it. */
static Snapshot *make_snapshot(const HeapStack *stack, const uint8_t *bytes)
{
	static const int numbers[HEAP_SAVED_REGISTERS] = { 15, 14, 13, 12, 3, REGISTER_FP };
	Snapshot *snapshot = g_malloc(sizeof *snapshot + stack->size);

	*snapshot = (Snapshot){ .stack_address = stack->sp, .stack_size = stack->size };
	for (int i = 0; i < HEAP_SAVED_REGISTERS; i++)
		registers_set(&snapshot->registers, numbers[i], stack->saved[i]);
	registers_set(&snapshot->registers, REGISTER_SP, stack->sp);
	registers_set(&snapshot->registers, REGISTER_PC, stack->pc - 1);
	memcpy(snapshot->stack, bytes, stack->size);
	return snapshot;
}

static void add_stack(HeapReader *reader, Session *session, const HeapStack *shared, size_t room,
                      HeapEvent *event)
{
	HeapStack stack = *shared;
	/* Two threads have one pointer from when the first ends until we hear of that. */
	pid_t owner =
	    hooks_recall_thread(session, event->pid, stack.key, event->time_ns, &(int64_t){ 0 });
	pid_t tid = hooks_find_thread(session, event->pid, owner ? owner : reader->last_tid, stack.key,
	                              stack.sp);

	stack.size = MIN(stack.size, room);
	reader->last_tid = tid ? tid : hooks_any_thread(session, event->pid);
	if (!reader->last_tid || !stack.stands_for)
		return;
	event->capture = hooks_add_stack(session, reader->last_tid, event->time_ns,
	                                 make_snapshot(&stack, shared->bytes));
	event->blocks = (double)stack.stands_for / (double)MAX(event->size, 1);
}

/* Returns its length, or 0 if it is unfinished or makes no sense. */
static uint32_t take_record(HeapReader *reader, Session *session, uint64_t position, Instant now,
                            Readings *readings)
{
	const size_t with_stack = sizeof(HeapRecord) + sizeof(HeapStack);
	const HeapRecord *shared = heap_record_at(&reader->board->heap, position);
	if (shared->serial != position + 1)
		return 0;
	HeapRecord record = *shared;
	if (record.length < sizeof record || record.length % HEAP_GRANULE ||
	    record.length > with_stack + HEAP_STACK_MAX + HEAP_GRANULE || record.kind > HEAP_TAKEN ||
	    record.slot >= THREAD_SLOTS || record.size >> 62)
		return 0;
	if (record.kind == HEAP_TAKEN)
		return record.length;
	HeapEvent event = { instant_time_of(now, record.ticks, reader->scale),
		                record.address,
		                (int64_t)record.size,
		                .pid = record.pid,
		                .slot = (uint16_t)record.slot,
		                .kind = record.kind,
		                .header = record.header };

	if (record.length >= with_stack) {
		add_stack(reader, session, (const void *)(shared + 1), record.length - with_stack, &event);
		readings->lost_stacks += event.blocks == 0;
	}
	g_array_append_val(readings->heap_events, event);
	return record.length;
}

/* A thread that was preempted in mid-record must not hold up the records of one that is ending.
 * No later record can depend on an unfinished one, whose call has not returned. */
static void take_out_of_turn(HeapReader *reader, Session *session, uint64_t end, Readings *readings)
{
	Instant now = instant_now();

	for (uint64_t position = reader->position; position < end;) {
		uint32_t length = take_record(reader, session, position, now, readings);

		if (length)
			heap_record_at(&reader->board->heap, position)->kind = HEAP_TAKEN;
		position += length ? length : HEAP_GRANULE;
	}
}

static bool may_go_past(HeapReader *reader, DrainReach reach, int64_t now_ns)
{
	reader->stuck_since_ns = reader->stuck_since_ns ? reader->stuck_since_ns : now_ns;
	return reach == DRAIN_LAST || now_ns - reader->stuck_since_ns > WRITER_PATIENCE;
}

static void end_stall(HeapBoard *heap, Readings *readings)
{
	g_array_append_vals(readings->heap_events, &(HeapEvent){ .kind = HEAP_UNWATCHED }, 1);
	readings_note_gap(readings,
	                  g_strdup("cgattach was held up, so some allocations and frees were not seen. "
	                           "Blocks from before then no longer count as live."));
	heap->is_stalled = false;
}

bool heap_reader_drain(HeapReader *reader, Session *session, DrainReach reach, Readings *readings)
{
	HeapBoard *heap = &reader->board->heap;
	uint64_t start = reader->position, written = heap->written;
	uint64_t waiting = MIN(written - start, HEAP_RING_BYTES);
	guint events = readings->heap_events->len;

	if (waiting == 0 ? !heap->is_stalled : reach == DRAIN_SOME && !hooks_has_room(session))
		return waiting > 0;
	uint64_t end = start + (reach == DRAIN_SOME ? MIN(waiting, TURN_BYTES) : waiting);

	for (Instant now = instant_now(); reader->position < end;) {
		uint32_t length = take_record(reader, session, reader->position, now, readings);

		if (length)
			reader->stuck_since_ns = 0;
		else if (!may_go_past(reader, reach, now.ns))
			break;
		reader->position += length ? length : HEAP_GRANULE;
	}
	if (reach == DRAIN_ALL && reader->position < end)
		take_out_of_turn(reader, session, end, readings);
	heap->read = reader->position;
	if (heap->is_stalled && reader->position == heap->written)
		end_stall(heap, readings);
	hooks_add_bytes(session, (readings->heap_events->len - events) * sizeof(HeapEvent));
	return waiting > MANY_BYTES;
}

/* The target can write any number there. */
static uint64_t last_slot(const Board *board)
{
	uint64_t taken = board->slots_taken;

	return MIN(taken, THREAD_SLOTS - 1);
}

static int64_t take_gain(uint64_t *seen, uint64_t now)
{
	int64_t gain = (int64_t)(now - *seen);

	*seen = now;
	return CLAMP(gain, 0, INT64_MAX >> 8);
}

static void note_gaps(HeapReader *reader, Readings *readings)
{
	const HeapBoard *heap = &reader->board->heap;

	if (take_gain(&reader->unfollowed, heap->unfollowed) > 0)
		readings_note_gap(readings, g_strdup("The totals leave out some allocations: the allocator "
		                                     "ends them in code that cgattach cannot follow it to. "
		                                     "If it is stripped, its debug symbols may help."));
	if (take_gain(&reader->reentered, heap->reentered) > 0)
		readings_note_gap(
		    readings,
		    g_strdup("The totals leave out some allocations: a thread made "
		             "one in the middle of another, as a signal handler or a failing new may."));
	if (take_gain(&reader->slotless, heap->slotless) > 0)
		readings_note_gap(readings,
		                  g_strdup_printf("Only the first %d threads' allocations and frees are "
		                                  "counted, and there were more.",
		                                  THREAD_SLOTS - 1));
}

void heap_reader_collect(HeapReader *reader, Readings *readings)
{
	const Board *board = reader->board;
	HeapTotal sums[HEAP_CLASSES] = { 0 };

	for (uint64_t slot = 1; slot <= last_slot(board); slot++) {
		for (int i = 0; i < HEAP_CLASSES; i++) {
			sums[i].bytes += board->heap_slots[slot].totals[i].bytes;
			sums[i].blocks += board->heap_slots[slot].totals[i].blocks;
		}
	}
	for (int i = 0; i < HEAP_CLASSES; i++) {
		readings->allocated_bytes[i] += take_gain(&reader->totals[i].bytes, sums[i].bytes);
		readings->allocated_blocks[i] += take_gain(&reader->totals[i].blocks, sums[i].blocks);
	}
	readings->lost_stacks += take_gain(&reader->lost_stacks, board->heap.lost_stacks);
	note_gaps(reader, readings);
}

void heap_reader_give_bounds(HeapReader *reader, Session *session)
{
	Board *board = reader->board;

	for (uint64_t i = 1; i <= last_slot(board); i++) {
		HeapSlot *slot = &board->heap_slots[i];
		uint64_t sp = slot->asking_sp;
		if (!sp)
			continue;
		hooks_find_stack(session, (pid_t)slot->pid, slot->key, sp, &slot->stack_low,
		                 &slot->stack_top);
		slot->asking_sp = 0;
		slot->has_bounds = true;
	}
}

void heap_reader_forget_bounds(HeapReader *reader, pid_t pid, uint64_t thread_pointer)
{
	Board *board = reader->board;

	for (uint64_t i = 1; i <= last_slot(board); i++)
		if (board->heap_slots[i].key == thread_pointer && board->heap_slots[i].pid == pid)
			board->heap_slots[i].has_bounds = false;
}
