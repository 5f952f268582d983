#include "perf/stream.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "arch/registers.h"
#include "perf/switches.h"

enum {
	KIB = 1024,
	PLACES_SHARE = 4, /* the ring of places is this many times smaller */
	PLACES_MOST_BYTES = 512 * KIB,
	RECORD_SLACK_BYTES = 512,
	CHAIN_MOST_BYTES = KIB,
};

typedef struct {
	uint64_t count, enabled_ns, running_ns;
} CounterReading;

/* The stack's bytes follow, and then how many of them are real. A thread without user registers
 * ends its record early. In the ring, any call chain comes before `abi`. */
typedef struct {
	struct perf_event_header header;
	uint64_t time_ns;
	uint32_t cpu, reserved;
	CounterReading reading;
	uint64_t abi, registers[REGISTER_COUNT], stack_bytes;
} StackRecord;
enum { CHAIN_AT = offsetof(StackRecord, abi) };

typedef struct {
	struct perf_event_header header;
	uint64_t count, abi, sp, pc;
} PlaceRecord;

typedef struct {
	struct perf_event_header header;
	uint64_t time_ns;
} SwitchRecord;

struct PerfStream {
	const Counter *counter;
	Pace *pace;
	Ring stacks, places;
	size_t stack_bytes;
	bool follows_fp;
	int64_t period;
	int64_t period_due; /* to be set at the next stop, or 0 */

	CounterReading counted;  /* what has been accounted for */
	PerfStreamSample latest; /* its amount is what the sink has yet to get */
	bool latest_is_ours;     /* the last sample was of a switch that we caused */
	bool has_gap;            /* records were dropped since the last sample */
	int64_t samples;         /* since the pace was charged */
	int64_t window_ns;       /* when the current measurement of the rate began */
	uint64_t window_count;

	Switches switches; /* all zeros unless it counts context switches */
};

static bool counts_switches(const PerfStream *stream)
{
	return stream->counter->event == METRIC_CONTEXT_SWITCHES;
}

static void open_places(PerfStream *stream, pid_t tid)
{
	struct perf_event_attr attributes = stream->counter->attributes;

	attributes.sample_period = 1;
	attributes.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER;
	attributes.read_format = 0;
	attributes.sample_regs_user = PERF_REGISTERS_PLACE;
	attributes.sample_stack_user = 0;
	attributes.disabled = 0; /* it starts with its group, so that the two counts agree */
	ring_open(&stream->places, attributes, tid, stream->stacks.fd,
	          MIN(stream->stacks.size / PLACES_SHARE, PLACES_MOST_BYTES));
}

/* A record takes this much of the ring however short its stack is, so depth costs capacity, of
 * which the bursts of software events need the most. */
static size_t choose_stack_bytes(const Counter *counter, size_t ring_bytes)
{
	size_t ring_kib = ring_bytes / KIB, ample_kib = counter->attributes.freq ? 512 : 16 * KIB;

	if (ring_kib >= ample_kib)
		return (size_t)32 * KIB;
	return (size_t)KIB * (ring_kib >= 256 ? 16 : ring_kib >= 64 ? 8 : 4);
}

PerfStream *perf_stream_new(const Counter *counter, Pace *pace, pid_t tid, bool follows_fp,
                            size_t ring_bytes)
{
	struct perf_event_attr attributes = counter->attributes;
	size_t stack_bytes = choose_stack_bytes(counter, ring_bytes);
	Ring stacks;

	attributes.sample_stack_user = (uint32_t)stack_bytes;
	attributes.sample_type |= follows_fp ? PERF_SAMPLE_CALLCHAIN : 0;
	attributes.exclude_callchain_kernel = 1;
	if (!ring_open(&stacks, attributes, tid, -1, ring_bytes))
		return NULL;
	PerfStream *stream = g_new(PerfStream, 1);

	*stream = (PerfStream){
		.counter = counter,
		.pace = pace,
		.stacks = stacks,
		.stack_bytes = stack_bytes,
		.follows_fp = follows_fp,
		.period = attributes.freq ? 1 : (int64_t)attributes.sample_period,
	};
	if (counter->event == METRIC_PAGE_FAULTS && stream->period == 1)
		open_places(stream, tid);
	if (counts_switches(stream))
		stream->switches = switches_init();
	return stream;
}

static bool is_thinned(const PerfStream *stream)
{
	return stream->counter->adapts && stream->period > 1;
}

void perf_stream_free(PerfStream *stream)
{
	if (!stream)
		return;
	stream->pace->thinned -= is_thinned(stream);
	ring_close(&stream->places);
	ring_close(&stream->stacks);
	snapshot_free(stream->latest.snapshot);
	switches_clear(&stream->switches);
	g_free(stream);
}

size_t perf_stream_footprint(const PerfStream *stream)
{
	return ring_footprint(&stream->stacks) + ring_footprint(&stream->places);
}

int perf_stream_last_fd(const PerfStream *stream)
{
	return MAX(stream->stacks.fd, stream->places.fd);
}

void perf_stream_watch(const PerfStream *stream, int epoll_fd)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, stream->stacks.fd, &edge);
}

bool perf_stream_was_revoked(const PerfStream *stream)
{
	return ring_was_revoked(&stream->stacks);
}

void perf_stream_set_enabled(PerfStream *stream, bool enabled, int64_t now_ns)
{
	ioctl(stream->stacks.fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	stream->window_ns = now_ns;
}

static void set_period(PerfStream *stream, int64_t period)
{
	stream->period_due = 0;
	if (period == stream->period || ioctl(stream->stacks.fd, PERF_EVENT_IOC_PERIOD, &period) != 0)
		return;
	/* A thinned flood outruns no ring, and its places would cost more than its stacks. */
	if (stream->places.page && (period > 1) != (stream->period > 1))
		ioctl(stream->places.fd, PERF_EVENT_IOC_PERIOD, &(int64_t){ period > 1 ? INT32_MAX : 1 });
	stream->pace->thinned += (period > 1) - (stream->period > 1);
	stream->period = period;
}

/* If the period leaves 1 while the thread runs, its next event overflows twice, and in a flood the
 * kernel then stops counting for a tick. So that waits for a stop. */
static void change_period(PerfStream *stream, int64_t period)
{
	if (stream->period > 1 || period == 1)
		set_period(stream, period);
	else
		stream->period_due = period;
}

void perf_stream_note_stop(PerfStream *stream, int64_t sleeping_from_ns)
{
	if (stream->period_due)
		set_period(stream, stream->period_due);
	if (counts_switches(stream))
		switches_note_stop(&stream->switches, ring_head(&stream->stacks), sleeping_from_ns);
}

static bool is_at(const Snapshot *snapshot, uint64_t pc, uint64_t sp)
{
	return snapshot && snapshot->registers.value[REGISTER_PC] == pc &&
	       snapshot->registers.value[REGISTER_SP] == sp;
}

static Snapshot *snapshot_of_place(uint64_t pc, uint64_t sp)
{
	Snapshot *snapshot = g_new0(Snapshot, 1);

	registers_set(&snapshot->registers, REGISTER_PC, pc);
	registers_set(&snapshot->registers, REGISTER_SP, sp);
	return snapshot;
}

/* Events that borrow a stack have no sample of their own, but a row of no samples is no row. */
static void emit(const PerfStream *stream, PerfStreamSink *sink, PerfStreamSample *sample)
{
	sample->count = MAX(sample->count, 1);
	if (sample->amount > 0)
		sink->take(sink->context, stream->counter->event, *sample);
	else
		snapshot_free(sample->snapshot);
	*sample = (PerfStreamSample){ 0 };
}

/* The events up to `reading`. A counter that shared the hardware stands for its time off too. */
static int64_t advance(PerfStream *stream, PerfStreamSink *sink, CounterReading reading)
{
	CounterReading last = stream->counted;
	if (reading.count <= last.count)
		return 0;
	double events = (double)(reading.count - last.count);

	stream->counted = reading;
	if (stream->counter->attributes.type == PERF_TYPE_HARDWARE &&
	    reading.running_ns > last.running_ns &&
	    reading.enabled_ns - reading.running_ns > last.enabled_ns - last.running_ns) {
		events *= (double)(reading.enabled_ns - last.enabled_ns) /
		          (double)(reading.running_ns - last.running_ns);
		sink->was_multiplexed = true;
	}
	return (int64_t)events;
}

/* Reads the next place whose count is at most `until`. */
static bool next_place(Ring *ring, uint64_t head, uint64_t until, PlaceRecord *place)
{
	for (; ring_peek(ring, ring->tail, head, &place->header); ring->tail += place->header.size) {
		if (place->header.type != PERF_RECORD_SAMPLE || place->header.size != sizeof *place)
			continue;
		ring_copy(ring, ring->tail, place, sizeof *place);
		if (place->count > until)
			return false;
		ring->tail += sizeof *place;
		return true;
	}
	return false;
}

/* Emits the faults after count `from` that are now accounted for, and returns how many had a place.
 * Those at the very PC and SP of the nearest sample take its stack. */
static int64_t emit_places(PerfStream *stream, PerfStreamSink *sink, uint64_t from)
{
	uint64_t head = stream->places.page ? ring_head(&stream->places) : 0;
	PerfStreamSample run = { 0 };
	PlaceRecord place;
	int64_t placed = 0;

	while (next_place(&stream->places, head, stream->counted.count, &place)) {
		if (place.count <= from || place.abi != PERF_SAMPLE_REGS_ABI_64)
			continue;
		placed++;
		if (is_at(stream->latest.snapshot, place.pc, place.sp)) {
			stream->latest.amount++;
			continue;
		}
		if (!is_at(run.snapshot, place.pc, place.sp)) {
			emit(stream, sink, &run);
			run = (PerfStreamSample){ snapshot_of_place(place.pc, place.sp), sink->now_ns, 0, 0 };
		}
		run.amount++;
		run.count++;
	}
	emit(stream, sink, &run);
	return placed;
}

/* Accounts for events that no sample stands for: lost ones, or less than a period's worth. */
static void add_unsampled(PerfStream *stream, PerfStreamSink *sink, CounterReading until,
                          bool were_lost)
{
	uint64_t from = stream->counted.count;
	int64_t amount = advance(stream, sink, until);
	int64_t lost = stream->counter->attributes.freq ? 0 : amount / stream->period;

	if (were_lost) {
		sink->lost += lost;
		stream->samples += lost;
	}
	amount -= emit_places(stream, sink, from);
	if (amount <= 0 || (!were_lost && stream->latest_is_ours))
		return;
	if (!were_lost && stream->latest.snapshot)
		stream->latest.amount += amount;
	else
		emit(stream, sink, &(PerfStreamSample){ snapshot_of_place(0, 0), sink->now_ns, amount, 1 });
}

/* Of the sample at the tail: the room of its call chain, with the length that leads it. */
static uint64_t chain_bytes(const PerfStream *stream)
{
	uint64_t length = 0;
	if (!stream->follows_fp)
		return 0;

	ring_copy(&stream->stacks, stream->stacks.tail + CHAIN_AT, &length, sizeof length);
	return (length + 1) * WORD_BYTES;
}

/* The addresses come after the length and a marker. NULL if there are none. */
static GArray *read_chain(const PerfStream *stream)
{
	uint64_t skipped = 2UL * WORD_BYTES, bytes = MAX(chain_bytes(stream), skipped) - skipped;
	if (bytes == 0)
		return NULL;
	GArray *by_fp = g_array_new(FALSE, FALSE, WORD_BYTES);

	g_array_set_size(by_fp, (guint)(bytes / WORD_BYTES));
	ring_copy(&stream->stacks, stream->stacks.tail + CHAIN_AT + skipped, by_fp->data, bytes);
	return by_fp;
}

static Snapshot *read_snapshot(const PerfStream *stream, const PerfStreamSink *sink,
                               const StackRecord *record)
{
	if (record->abi != PERF_SAMPLE_REGS_ABI_64)
		return snapshot_of_place(0, 0);
	Registers registers = registers_from_perf(record->registers);
	uint64_t start = stream->stacks.tail + sizeof *record + chain_bytes(stream), size = 0;
	uint64_t sp = registers.value[REGISTER_SP];

	if (record->stack_bytes > 0)
		ring_copy(&stream->stacks, start + record->stack_bytes, &size, sizeof size);
	size = MIN(MIN(size, record->stack_bytes), sink->stack_top + WORD_BYTES - sp);
	Snapshot *snapshot = g_malloc(sizeof *snapshot + size);
	*snapshot = (Snapshot){ .registers = registers, .stack_address = sp, .stack_size = size };
	ring_copy(&stream->stacks, start, snapshot->stack, size);
	snapshot->by_fp = read_chain(stream);
	return snapshot;
}

static bool are_equal(const GArray *a, const GArray *b)
{
	return a && b ? a->len == b->len && memcmp(a->data, b->data, (size_t)a->len * WORD_BYTES) == 0
	              : a == b;
}

static bool unwinds_alike(const Snapshot *a, const Snapshot *b)
{
	const uint64_t *values = b->registers.value;

	return is_at(a, values[REGISTER_PC], values[REGISTER_SP]) &&
	       a->registers.value[REGISTER_FP] == values[REGISTER_FP] &&
	       are_equal(a->by_fp, b->by_fp) && a->stack_size == b->stack_size &&
	       memcmp(a->stack, b->stack, a->stack_size) == 0;
}

/* When the thread got a CPU again, if the record at `position` says so. */
static int64_t time_of_return(const Ring *ring, uint64_t position)
{
	SwitchRecord record;

	if (!ring_peek(ring, position, ring_head(ring), &record.header) ||
	    record.header.type != PERF_RECORD_SWITCH)
		return INT64_MAX;
	ring_copy(ring, position, &record, sizeof record);
	return (int64_t)record.time_ns;
}

/* `next` is the record after the sample, which tells how the thread left its CPU. */
static bool is_our_switch(PerfStream *stream, const PerfStreamSink *sink, const StackRecord *record,
                          const struct perf_event_header *next)
{
	Registers registers = registers_from_perf(record->registers);
	uint64_t end = stream->stacks.tail + record->header.size + next->size;

	if (next->type == PERF_RECORD_SWITCH && (next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
		return sink->was_displaced(sink->context, (int)record->cpu, (int64_t)record->time_ns,
		                           time_of_return(&stream->stacks, end));
	return switches_is_ours(&stream->switches, end, &registers, (int64_t)record->time_ns,
	                        stream->period == 1);
}

static void add_sample(PerfStream *stream, PerfStreamSink *sink, const StackRecord *record,
                       bool is_ours)
{
	CounterReading before = record->reading;

	stream->samples++;
	if (sink->is_behind && !is_ours) {
		sink->lost += stream->counter->attributes.freq;
		add_unsampled(stream, sink, record->reading, true);
		return;
	}
	if (!is_ours) {
		Snapshot *snapshot = read_snapshot(stream, sink, record);
		if (unwinds_alike(stream->latest.snapshot, snapshot)) {
			snapshot_free(snapshot);
		} else {
			emit(stream, sink, &stream->latest);
			stream->latest.snapshot = snapshot;
		}
		stream->latest.time_ns = (int64_t)record->time_ns;
	}
	before.count -= MIN((uint64_t)stream->period, before.count);
	if (stream->has_gap)
		add_unsampled(stream, sink, before, true);
	int64_t amount = advance(stream, sink, record->reading);
	stream->has_gap = false;
	stream->latest_is_ours = is_ours;
	if (!is_ours && amount > 0) {
		stream->latest.amount += amount;
		stream->latest.count++;
	}
}

/* False if the record that completes the sample is still to come. */
static bool read_sample(PerfStream *stream, PerfStreamSink *sink, size_t size, uint64_t head)
{
	StackRecord record = { 0 };
	struct perf_event_header next = { 0 };

	if (counts_switches(stream) &&
	    !ring_peek(&stream->stacks, stream->stacks.tail + size, head, &next))
		return false;
	uint64_t rest_at = CHAIN_AT + chain_bytes(stream);

	ring_copy(&stream->stacks, stream->stacks.tail, &record, CHAIN_AT);
	ring_copy(&stream->stacks, stream->stacks.tail + rest_at, (char *)&record + CHAIN_AT,
	          MIN(size - rest_at, sizeof record - CHAIN_AT));
	add_sample(stream, sink, &record,
	           counts_switches(stream) && is_our_switch(stream, sink, &record, &next));
	return true;
}

static void read_records(PerfStream *stream, PerfStreamSink *sink)
{
	Ring *ring = &stream->stacks;
	uint64_t head = ring_head(ring);
	struct perf_event_header header;

	if (counts_switches(stream) && head != ring->tail && sink->is_stopped(sink->context))
		switches_note_stop(&stream->switches, ring_head(ring), sink->sleeping_from_ns);
	for (; ring_peek(ring, ring->tail, head, &header); ring->tail += header.size) {
		if (header.type == PERF_RECORD_SAMPLE && !read_sample(stream, sink, header.size, head))
			break;
		stream->has_gap |= header.type == PERF_RECORD_LOST;
		sink->lost += header.type == PERF_RECORD_LOST && stream->counter->attributes.freq;
		sink->was_throttled |= header.type == PERF_RECORD_THROTTLE;
	}
	if (counts_switches(stream))
		switches_forget(&stream->switches, ring->tail);
}

static CounterReading read_count(const PerfStream *stream)
{
	CounterReading reading;

	return read(stream->stacks.fd, &reading, sizeof reading) == sizeof reading ? reading
	                                                                           : stream->counted;
}

static bool is_full(const PerfStream *stream)
{
	return ring_room(&stream->stacks) <
	       stream->stack_bytes + RECORD_SLACK_BYTES + (stream->follows_fp ? CHAIN_MOST_BYTES : 0);
}

/* The count is read first, so that the samples up to it are in the ring. */
static void catch_up(PerfStream *stream, PerfStreamSink *sink)
{
	CounterReading reading = read_count(stream);
	bool was_full = is_full(stream);

	read_records(stream, sink);
	add_unsampled(stream, sink, reading, was_full || stream->has_gap);
}

static void adjust_period(PerfStream *stream, PerfStreamSink *sink)
{
	int64_t elapsed_ns = sink->now_ns - stream->window_ns;

	pace_charge(stream->pace, stream->samples, sink->now_ns);
	stream->samples = 0;
	if (elapsed_ns < PACE_WINDOW_NS)
		return;
	int64_t events = (int64_t)(stream->counted.count - stream->window_count);
	int64_t period = pace_period(stream->pace, events, elapsed_ns);

	/* What is left of a flood must not go to whatever comes after it. */
	if (period < stream->period / 2)
		catch_up(stream, sink);
	stream->window_ns = sink->now_ns;
	stream->window_count = stream->counted.count;
	change_period(stream, period);
}

/* The latest stack is kept, for the events that follow it without a sample. */
static void finish_reading(PerfStream *stream, PerfStreamSink *sink)
{
	PerfStreamSample *latest = &stream->latest, copy = *latest;
	PlaceRecord place;

	ring_release(&stream->stacks);
	if (stream->places.page) {
		uint64_t head = ring_head(&stream->places);
		while (next_place(&stream->places, head, stream->counted.count, &place))
			continue;
		ring_release(&stream->places);
	}
	if (latest->amount == 0)
		return;
	copy.snapshot = g_memdup2(copy.snapshot, sizeof(Snapshot) + copy.snapshot->stack_size);
	if (copy.snapshot->by_fp)
		g_array_ref(copy.snapshot->by_fp);
	emit(stream, sink, &copy);
	latest->amount = latest->count = 0;
}

void perf_stream_drain(PerfStream *stream, PerfStreamSink *sink)
{
	if (!ring_has_records(&stream->stacks) && !is_thinned(stream))
		return;
	read_records(stream, sink);
	/* The kernel tells of a loss only with the next sample, which may be long in coming. */
	if (is_full(stream))
		catch_up(stream, sink);
	if (stream->counter->adapts)
		adjust_period(stream, sink);
	finish_reading(stream, sink);
}

void perf_stream_settle(PerfStream *stream, PerfStreamSink *sink)
{
	catch_up(stream, sink);
	finish_reading(stream, sink);
	emit(stream, sink, &stream->latest);
}
