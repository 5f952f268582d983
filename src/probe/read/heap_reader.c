#include "probe/read/heap_reader.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/memory.h"
#include "probe/read/calibration.h"
#include "profile/heap_rows.h"

/* A thread that has not finished a record in this time was killed, or is stopped. */
#define WRITER_TIMEOUT SECOND

/* In /proc/PID/pagemap. Before Linux 6.15, a guard shows only as swapped out. */
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_GUARD (UINT64_C(1) << 58)

enum { BATCH_BYTES = 512 << 10, MANY_BYTES = 64 << 10 };

/* So that a short run's leaks are exact. Unwinding this many deep stacks takes under a second. */
enum { UNSAMPLED_BLOCKS = 100000 };

G_STATIC_ASSERT((int)HEAP_CLASSES == ALLOCATION_CLASSES);

HeapReader *heap_reader_new(ShmMapping *memory, const HeapOptions *options, int64_t scale)
{
	HeapReader *reader = g_new(HeapReader, 1);
	Shm *shm = memory->shm;

	*reader =
	    (HeapReader){ ring_reader_open(memory, &shm->heap.ring, HEAP_RING_BYTES), .scale = scale };
	shm->heap.seed = (uint64_t)g_random_int() << 32 | g_random_int();
	shm->heap.most_stratum = (uint64_t)options->interval;
	shm->heap.least_stratum = options->adapts ? 0 : (uint64_t)options->interval;
	shm->heap.tracks_frees = options->tracks_frees;
	shm->heap.unsampled = options->adapts && options->tracks_frees ? UNSAMPLED_BLOCKS : 0;
	return reader;
}

static void copy_from_ring(uint8_t *to, RingPlace place, size_t size)
{
	size_t first = MIN(size, ring_room_before_wrap(place));

	memcpy(to, ring_at(place), first);
	memcpy(to + first, place.buffer, size - first);
}

/* The PC is moved back into the call instruction, so that the stack ends at the caller's line. */
static Snapshot *make_snapshot(const HeapStack *stack, RingPlace bytes)
{
	static const int numbers[HEAP_SAVED_REGISTERS] = { 15, 14, 13, 12, 3, REGISTER_FP };
	Snapshot *snapshot = g_malloc(sizeof *snapshot + stack->size);

	*snapshot = (Snapshot){ .stack_address = stack->sp, .stack_size = stack->size };
	for (int i = 0; i < HEAP_SAVED_REGISTERS; i++)
		registers_set(&snapshot->registers, numbers[i], stack->saved[i]);
	registers_set(&snapshot->registers, REGISTER_SP, stack->sp);
	registers_set(&snapshot->registers, REGISTER_PC, stack->pc - 1);
	copy_from_ring(snapshot->stack, bytes, stack->size);
	return snapshot;
}

static void add_stack(HeapReader *reader, Session *session, RingPlace place, size_t room,
                      HeapEvent *event)
{
	HeapStack stack = *(const HeapStack *)((const HeapRecord *)ring_at(place) + 1);
	/* A new thread can reuse a dead one's pointer before we hear of the exit, so ask by time. */
	pid_t owner =
	    hooks_find_past_thread(session, event->pid, stack.key, event->time_ns, &(int64_t){ 0 });
	pid_t tid = hooks_find_thread(session, event->pid, owner ? owner : reader->last_tid, stack.key,
	                              stack.sp);

	stack.size = MIN(stack.size, room);
	reader->last_tid = tid ? tid : hooks_any_thread(session, event->pid);
	if (!reader->last_tid || !stack.weight)
		return;
	place.position += HEAP_STACK_AT;
	Snapshot *snapshot = make_snapshot(&stack, place);
	size_t frames_size = MIN(stack.frames_size, room - stack.size);
	g_autofree uint8_t *frames = g_malloc(frames_size + 1);

	place.position += stack.size;
	copy_from_ring(frames, place, frames_size);
	event->capture = hooks_add_stack(session, reader->last_tid, event->time_ns, snapshot,
	                                 byte_reader_over(frames, frames_size));
	event->blocks = (double)stack.weight / (double)MAX(event->size, 1);
}

static const char *name_type(Session *session, pid_t pid, uint64_t type)
{
	const char *name = type > GC_TYPE_PENDING ? hooks_name_type(session, pid, type) : NULL;

	if (name || type == GC_TYPE_PENDING)
		return name;
	return type == GC_TYPE_BUFFER ? TYPE_BUFFER : TYPE_UNKNOWN;
}

/* Returns the record's length, or 0 if it is unfinished or corrupt. */
static uint32_t take_record(HeapReader *reader, Session *session, uint64_t position, Instant now,
                            Readings *readings)
{
	RingPlace place = ring_reader_place(&reader->ring, position);
	const HeapRecord *shared = ring_at(place);
	if (shared->serial != position + 1)
		return 0;
	HeapRecord record = *shared;
	if (record.length < sizeof record || record.length % HEAP_GRANULE ||
	    record.length > MIN(HEAP_STACK_AT + HEAP_STACK_MAX + HEAP_GRANULE, place.size) ||
	    record.kind > HEAP_TAKEN || record.slot > UINT16_MAX || record.size >> 62)
		return 0;
	if (record.kind == HEAP_TAKEN)
		return record.length;
	HeapEvent event = { instant_time_of(now, record.ticks, reader->scale),
		                { record.address },
		                (int64_t)record.size,
		                .pid = record.pid,
		                .slot = (uint16_t)record.slot,
		                .kind = record.kind,
		                .header = record.header };

	if (record.kind == HEAP_GC_ALLOCATED || record.kind == HEAP_GC_TYPE)
		event.type = name_type(session, event.pid, record.address);
	if (record.length >= HEAP_STACK_AT) {
		add_stack(reader, session, place, record.length - HEAP_STACK_AT, &event);
		readings->lost_stacks += event.blocks == 0;
	}
	g_array_append_val(readings->heap_events, event);
	return record.length;
}

/* Reads past an unfinished record, so that a writer that was preempted does not hold up the records
 * of an exiting thread. No later record can depend on it, since its call has not returned. */
static void take_out_of_order(HeapReader *reader, Session *session, uint64_t end,
                              Readings *readings)
{
	Instant now = instant_now();

	for (uint64_t position = reader->position; position < end;) {
		uint32_t length = take_record(reader, session, position, now, readings);

		if (length)
			((HeapRecord *)ring_at(ring_reader_place(&reader->ring, position)))->kind = HEAP_TAKEN;
		position += length ? length : HEAP_GRANULE;
	}
}

static bool may_go_past(HeapReader *reader, DrainLimit limit, int64_t now_ns)
{
	reader->stuck_since_ns = reader->stuck_since_ns ? reader->stuck_since_ns : now_ns;
	return limit == DRAIN_LAST || now_ns - reader->stuck_since_ns > WRITER_TIMEOUT;
}

static void end_stall(ShmHeap *heap, Readings *readings)
{
	g_array_append_vals(readings->heap_events, &(HeapEvent){ .kind = HEAP_UNWATCHED }, 1);
	readings_note_gap(readings,
	                  "cgattach was held up, so some allocations and frees were not seen. "
	                  "Blocks from before then no longer count as live.");
	heap->is_stalled = false;
}

bool heap_reader_drain(HeapReader *reader, Session *session, DrainLimit limit, Readings *readings)
{
	ShmHeap *heap = &reader->ring.memory->shm->heap;
	uint64_t start = reader->position, written = ring_written(&heap->ring);
	uint64_t waiting = MIN(written - start, UINT64_C(2) * HEAP_RING_BYTES);
	guint events = readings->heap_events->len;

	if (waiting == 0 ? !heap->is_stalled : limit == DRAIN_SOME && !hooks_has_room(session))
		return waiting > 0;
	uint64_t end = start + (limit == DRAIN_SOME ? MIN(waiting, BATCH_BYTES) : waiting);

	for (Instant now = instant_now(); reader->position < end;) {
		uint32_t length = take_record(reader, session, reader->position, now, readings);

		if (length)
			reader->stuck_since_ns = 0;
		else if (!may_go_past(reader, limit, now.ns))
			break;
		reader->position += length ? length : HEAP_GRANULE;
	}
	if (limit == DRAIN_ALL && reader->position < end)
		take_out_of_order(reader, session, end, readings);
	heap->ring.read = reader->position;
	if (heap->is_stalled && reader->position == ring_written(&heap->ring))
		end_stall(heap, readings);
	hooks_add_bytes(session, (readings->heap_events->len - events) * sizeof(HeapEvent));
	return waiting > MANY_BYTES;
}

static const GPtrArray *list_threads(HeapReader *reader)
{
	shm_mapping_scan(reader->ring.memory);
	return reader->ring.memory->threads;
}

static int64_t take_gain(uint64_t *seen, uint64_t now)
{
	int64_t gain = (int64_t)(now - *seen);

	*seen = now;
	return CLAMP(gain, 0, INT64_MAX >> 8);
}

static void note_gaps(HeapReader *reader, Readings *readings)
{
	const ShmHeap *heap = &reader->ring.memory->shm->heap;

	if (take_gain(&reader->unfollowed, heap->unfollowed) > 0)
		readings_note_gap(readings, "The totals leave out some allocations: the allocator "
		                            "ends them in code that cgattach cannot follow it to. "
		                            "If it is stripped, its debug symbols may help.");
	if (take_gain(&reader->reentered, heap->reentered) > 0)
		readings_note_gap(
		    readings, "The totals leave out some allocations: a thread made "
		              "one in the middle of another, as a signal handler or a failing new may.");
	if (take_gain(&reader->slotless, heap->slotless) > 0)
		readings_note_gap(readings,
		                  "The totals leave out some threads: there were over %d, or the "
		                  "target's limits or its sandbox left the probes no more memory.",
		                  THREADS_MAX);
}

static void add_total(HeapTotal *sum, HeapTotal added)
{
	sum->bytes += added.bytes;
	sum->blocks += added.blocks;
}

void heap_reader_collect(HeapReader *reader, Readings *readings)
{
	const Shm *shm = reader->ring.memory->shm;
	const GPtrArray *threads = list_threads(reader);
	HeapTotal sums[HEAP_CLASSES] = { 0 }, gc_sum = { 0 };

	for (uint32_t k = 0; k < threads->len; k++) {
		const HeapSlot *slot = &((const ThreadSlot *)threads->pdata[k])->heap;

		add_total(&gc_sum, slot->gc_total);
		for (int i = 0; i < HEAP_CLASSES; i++)
			add_total(&sums[i], slot->totals[i]);
	}
	for (int i = 0; i < HEAP_CLASSES; i++) {
		readings->allocated_bytes[i] += take_gain(&reader->totals[i].bytes, sums[i].bytes);
		readings->allocated_blocks[i] += take_gain(&reader->totals[i].blocks, sums[i].blocks);
	}
	readings->gc_bytes += take_gain(&reader->gc_total.bytes, gc_sum.bytes);
	readings->gc_blocks += take_gain(&reader->gc_total.blocks, gc_sum.blocks);
	readings->gc_grown_bytes += take_gain(&reader->gc_grown, shm->heap.gc_grown);
	readings->lost_stacks += take_gain(&reader->lost_stacks, shm->heap.lost_stacks);
	note_gaps(reader, readings);
}

static bool read_pagemap(pid_t tid, uint64_t first_page, uint64_t *entries, size_t count)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t size =
	    pread(fd, entries, count * sizeof *entries, (off_t)(first_page * sizeof *entries));

	close(fd);
	return size == (ssize_t)(count * sizeof *entries);
}

/* The end of the highest page in [low, top) that cannot be read though /proc/PID/maps shows nothing
 * there, as after MADV_GUARD_INSTALL; `low` if there is none. Pages never used stay unused. */
static uint64_t last_guard_end(pid_t tid, uint64_t low, uint64_t top)
{
	if (low >= top)
		return low;
	uint64_t first = low / PAGE_BYTES, count = (top - 1) / PAGE_BYTES + 1 - first;
	g_autofree uint64_t *entries = g_new(uint64_t, count);
	bool has_entries = read_pagemap(tid, first, entries, count);

	for (uint64_t i = count; i-- > 0;)
		if ((!has_entries || entries[i] & (PAGE_IS_SWAPPED | PAGE_IS_GUARD)) &&
		    !memory_read_all(tid, (first + i) * PAGE_BYTES, &(char){ 0 }, 1))
			return (first + i + 1) * PAGE_BYTES;
	return low;
}

void heap_reader_give_bounds(HeapReader *reader, Session *session)
{
	const GPtrArray *threads = list_threads(reader);

	for (uint32_t i = 0; i < threads->len; i++) {
		ThreadSlot *thread = threads->pdata[i];
		HeapSlot *slot = &thread->heap;
		uint64_t sp = slot->asking_sp, low = 0, top = 0;
		pid_t pid = (pid_t)slot->pid;
		if (!sp)
			continue;
		hooks_find_stack(session, pid, thread->key, sp, &low, &top);
		slot->stack_low = last_guard_end(hooks_any_thread(session, pid), low, top);
		slot->stack_top = top;
		slot->asking_sp = 0;
		slot->has_bounds = true;
	}
}

void heap_reader_forget_bounds(HeapReader *reader, pid_t pid, uint64_t thread_pointer)
{
	const GPtrArray *threads = list_threads(reader);

	for (uint32_t i = 0; i < threads->len; i++) {
		ThreadSlot *thread = threads->pdata[i];
		if (thread->key == thread_pointer && thread->heap.pid == pid)
			thread->heap.has_bounds = false;
	}
}
