#include "event/feed.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "arch/perf_registers.h"
#include "event/switches.h"

enum {
	KIB = 1024,
	PLACES_SHARE = 4, /* their ring is this many times smaller */
	PLACES_MOST_BYTES = 512 * KIB,
	RECORD_SLACK_BYTES = 512,
};

typedef struct {
	uint64_t count, enabled_ns, running_ns;
} Reading;

/* The stack's bytes follow, and then how many of them are real. A thread without user registers
 * ends its record early. */
typedef struct {
	struct perf_event_header header;
	uint64_t time_ns;
	uint32_t cpu, reserved;
	Reading reading;
	uint64_t abi, registers[REGISTER_COUNT], stack_bytes;
} StackRecord;

typedef struct {
	struct perf_event_header header;
	uint64_t count, abi, sp, pc;
} PlaceRecord;

typedef struct {
	struct perf_event_header header;
	uint64_t time_ns;
} SwitchRecord;

struct Feed {
	const Counter *counter;
	Pace *pace;
	Ring stacks, places;
	size_t stack_bytes;
	int64_t period;
	int64_t period_due; /* to be set at the next stop, or 0 */

	Reading counted;     /* what has been accounted for */
	FeedSample latest;   /* its amount is what has not been handed on */
	bool latest_is_ours; /* the last sample was of a switch that we caused */
	bool has_gap;        /* records were dropped since the last sample */
	int64_t samples;     /* since the pace was charged */
	int64_t window_ns;   /* when its rate began to be measured, */
	uint64_t window_count;

	Switches *switches; /* NULL for other events */
};

static void open_places(Feed *feed, pid_t tid)
{
	struct perf_event_attr attributes = feed->counter->attributes;

	attributes.sample_period = 1;
	attributes.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER;
	attributes.read_format = 0;
	attributes.sample_regs_user = PERF_REGISTERS_PLACE;
	attributes.sample_stack_user = 0;
	attributes.disabled = 0; /* it starts with its group, so that the two counts agree */
	ring_open(&feed->places, attributes, tid, feed->stacks.fd,
	          MIN(feed->stacks.size / PLACES_SHARE, PLACES_MOST_BYTES));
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

Feed *feed_new(const Counter *counter, Pace *pace, pid_t tid, size_t ring_bytes)
{
	struct perf_event_attr attributes = counter->attributes;
	size_t stack_bytes = choose_stack_bytes(counter, ring_bytes);
	Ring stacks;

	attributes.sample_stack_user = (uint32_t)stack_bytes;
	if (!ring_open(&stacks, attributes, tid, -1, ring_bytes))
		return NULL;
	Feed *feed = g_new(Feed, 1);

	*feed = (Feed){
		.counter = counter,
		.pace = pace,
		.stacks = stacks,
		.stack_bytes = stack_bytes,
		.period = attributes.freq ? 1 : (int64_t)attributes.sample_period,
	};
	if (counter->kind == COUNTER_PAGE_FAULTS && feed->period == 1)
		open_places(feed, tid);
	if (counter->kind == COUNTER_CONTEXT_SWITCHES)
		feed->switches = switches_new();
	return feed;
}

static bool is_thinned(const Feed *feed)
{
	return feed->counter->adapts && feed->period > 1;
}

void feed_free(Feed *feed)
{
	if (!feed)
		return;
	feed->pace->thinned -= is_thinned(feed);
	ring_close(&feed->places);
	ring_close(&feed->stacks);
	snapshot_free(feed->latest.snapshot);
	switches_free(feed->switches);
	g_free(feed);
}

size_t feed_footprint(const Feed *feed)
{
	return ring_footprint(&feed->stacks) + ring_footprint(&feed->places);
}

int feed_last_fd(const Feed *feed)
{
	return MAX(feed->stacks.fd, feed->places.fd);
}

void feed_watch(const Feed *feed, int epoll_fd)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, feed->stacks.fd, &edge);
}

bool feed_was_revoked(const Feed *feed)
{
	return ring_was_revoked(&feed->stacks);
}

void feed_set_enabled(Feed *feed, bool enabled, int64_t now_ns)
{
	ioctl(feed->stacks.fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	feed->window_ns = now_ns;
}

static void set_period(Feed *feed, int64_t period)
{
	feed->period_due = 0;
	if (period == feed->period || ioctl(feed->stacks.fd, PERF_EVENT_IOC_PERIOD, &period) != 0)
		return;
	/* A thinned flood outruns no ring, and its places would cost more than its stacks. */
	if (feed->places.page && (period > 1) != (feed->period > 1))
		ioctl(feed->places.fd, PERF_EVENT_IOC_PERIOD, &(int64_t){ period > 1 ? INT32_MAX : 1 });
	feed->pace->thinned += (period > 1) - (feed->period > 1);
	feed->period = period;
}

/* If the period leaves 1 while the thread runs, its next event overflows twice, and in a flood the
 * kernel then stops counting for a tick. So that waits for a stop. */
static void change_period(Feed *feed, int64_t period)
{
	if (feed->period > 1 || period == 1)
		set_period(feed, period);
	else
		feed->period_due = period;
}

void feed_note_stop(Feed *feed, int64_t sleeping_from_ns)
{
	if (feed->period_due)
		set_period(feed, feed->period_due);
	if (feed->switches)
		switches_note_stop(feed->switches, ring_head(&feed->stacks), sleeping_from_ns);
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
static void hand_on(const Feed *feed, FeedSink *sink, FeedSample *sample)
{
	sample->count = MAX(sample->count, 1);
	if (sample->amount > 0)
		sink->take(sink->context, feed->counter->kind, *sample);
	else
		snapshot_free(sample->snapshot);
	*sample = (FeedSample){ 0 };
}

/* The events up to `reading`. A counter that shared the hardware stands for its time off too. */
static int64_t advance(Feed *feed, FeedSink *sink, Reading reading)
{
	Reading last = feed->counted;
	if (reading.count <= last.count)
		return 0;
	double events = (double)(reading.count - last.count);

	feed->counted = reading;
	if (feed->counter->attributes.type == PERF_TYPE_HARDWARE &&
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

/* Hands on the faults after count `from` that are now accounted for, and returns how many had a
 * place. Those at the very PC and SP of the nearest sample take its stack. */
static int64_t hand_on_places(Feed *feed, FeedSink *sink, uint64_t from)
{
	uint64_t head = feed->places.page ? ring_head(&feed->places) : 0;
	FeedSample run = { 0 };
	PlaceRecord place;
	int64_t placed = 0;

	while (next_place(&feed->places, head, feed->counted.count, &place)) {
		if (place.count <= from || place.abi != PERF_SAMPLE_REGS_ABI_64)
			continue;
		placed++;
		if (is_at(feed->latest.snapshot, place.pc, place.sp)) {
			feed->latest.amount++;
			continue;
		}
		if (!is_at(run.snapshot, place.pc, place.sp)) {
			hand_on(feed, sink, &run);
			run = (FeedSample){ snapshot_of_place(place.pc, place.sp), sink->now_ns, 0, 0 };
		}
		run.amount++;
		run.count++;
	}
	hand_on(feed, sink, &run);
	return placed;
}

/* Accounts for events that no sample stands for: lost ones, or less than a period's worth. */
static void add_unsampled(Feed *feed, FeedSink *sink, Reading until, bool were_lost)
{
	uint64_t from = feed->counted.count;
	int64_t amount = advance(feed, sink, until);
	int64_t lost = feed->counter->attributes.freq ? 0 : amount / feed->period;

	if (were_lost) {
		sink->lost += lost;
		feed->samples += lost;
	}
	amount -= hand_on_places(feed, sink, from);
	if (amount <= 0 || (!were_lost && feed->latest_is_ours))
		return;
	if (!were_lost && feed->latest.snapshot)
		feed->latest.amount += amount;
	else
		hand_on(feed, sink, &(FeedSample){ snapshot_of_place(0, 0), sink->now_ns, amount, 1 });
}

static Snapshot *read_snapshot(const Feed *feed, const FeedSink *sink, const StackRecord *record)
{
	if (record->abi != PERF_SAMPLE_REGS_ABI_64)
		return snapshot_of_place(0, 0);
	Registers registers = registers_from_perf(record->registers);
	uint64_t start = feed->stacks.tail + sizeof *record, size = 0;
	uint64_t sp = registers.value[REGISTER_SP];

	if (record->stack_bytes > 0)
		ring_copy(&feed->stacks, start + record->stack_bytes, &size, sizeof size);
	size = MIN(MIN(size, record->stack_bytes), sink->stack_top + WORD_BYTES - sp);
	Snapshot *snapshot = g_malloc(sizeof *snapshot + size);
	*snapshot = (Snapshot){ .registers = registers, .stack_address = sp, .stack_size = size };
	ring_copy(&feed->stacks, start, snapshot->stack, size);
	return snapshot;
}

static bool unwinds_alike(const Snapshot *a, const Snapshot *b)
{
	const uint64_t *values = b->registers.value;

	return is_at(a, values[REGISTER_PC], values[REGISTER_SP]) &&
	       a->registers.value[REGISTER_FP] == values[REGISTER_FP] &&
	       a->stack_size == b->stack_size && memcmp(a->stack, b->stack, a->stack_size) == 0;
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
static bool is_our_switch(Feed *feed, const FeedSink *sink, const StackRecord *record,
                          const struct perf_event_header *next)
{
	Registers registers = registers_from_perf(record->registers);
	uint64_t end = feed->stacks.tail + record->header.size + next->size;

	if (next->type == PERF_RECORD_SWITCH && (next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
		return sink->was_displaced(sink->context, (int)record->cpu, (int64_t)record->time_ns,
		                           time_of_return(&feed->stacks, end));
	return switches_is_ours(feed->switches, end, &registers, (int64_t)record->time_ns,
	                        feed->period == 1);
}

static void add_sample(Feed *feed, FeedSink *sink, const StackRecord *record, bool is_ours)
{
	Reading before = record->reading;

	feed->samples++;
	if (sink->is_behind && !is_ours) {
		sink->lost += feed->counter->attributes.freq;
		add_unsampled(feed, sink, record->reading, true);
		return;
	}
	if (!is_ours) {
		Snapshot *snapshot = read_snapshot(feed, sink, record);
		if (unwinds_alike(feed->latest.snapshot, snapshot)) {
			snapshot_free(snapshot);
		} else {
			hand_on(feed, sink, &feed->latest);
			feed->latest.snapshot = snapshot;
		}
		feed->latest.time_ns = (int64_t)record->time_ns;
	}
	before.count -= MIN((uint64_t)feed->period, before.count);
	if (feed->has_gap)
		add_unsampled(feed, sink, before, true);
	int64_t amount = advance(feed, sink, record->reading);
	feed->has_gap = false;
	feed->latest_is_ours = is_ours;
	if (!is_ours && amount > 0) {
		feed->latest.amount += amount;
		feed->latest.count++;
	}
}

/* False if the record that completes it is still to come. */
static bool read_sample(Feed *feed, FeedSink *sink, size_t size, uint64_t head)
{
	StackRecord record = { 0 };
	struct perf_event_header next = { 0 };

	if (feed->switches && !ring_peek(&feed->stacks, feed->stacks.tail + size, head, &next))
		return false;
	ring_copy(&feed->stacks, feed->stacks.tail, &record, MIN(size, sizeof record));
	add_sample(feed, sink, &record, feed->switches && is_our_switch(feed, sink, &record, &next));
	return true;
}

static void read_records(Feed *feed, FeedSink *sink)
{
	Ring *ring = &feed->stacks;
	uint64_t head = ring_head(ring);
	struct perf_event_header header;

	if (feed->switches && head != ring->tail && sink->is_stopped(sink->context))
		switches_note_stop(feed->switches, ring_head(ring), sink->sleeping_from_ns);
	for (; ring_peek(ring, ring->tail, head, &header); ring->tail += header.size) {
		if (header.type == PERF_RECORD_SAMPLE && !read_sample(feed, sink, header.size, head))
			break;
		feed->has_gap |= header.type == PERF_RECORD_LOST;
		sink->lost += header.type == PERF_RECORD_LOST && feed->counter->attributes.freq;
		sink->was_throttled |= header.type == PERF_RECORD_THROTTLE;
	}
	if (feed->switches)
		switches_forget(feed->switches, ring->tail);
}

static Reading read_count(const Feed *feed)
{
	Reading reading;

	return read(feed->stacks.fd, &reading, sizeof reading) == sizeof reading ? reading
	                                                                         : feed->counted;
}

static bool is_full(const Feed *feed)
{
	return ring_room(&feed->stacks) < feed->stack_bytes + RECORD_SLACK_BYTES;
}

/* The count is read first, so that the samples up to it are in the ring. */
static void catch_up(Feed *feed, FeedSink *sink)
{
	Reading reading = read_count(feed);
	bool was_full = is_full(feed);

	read_records(feed, sink);
	add_unsampled(feed, sink, reading, was_full || feed->has_gap);
}

static void adjust_period(Feed *feed, FeedSink *sink)
{
	int64_t elapsed_ns = sink->now_ns - feed->window_ns;

	pace_charge(feed->pace, feed->samples, sink->now_ns);
	feed->samples = 0;
	if (elapsed_ns < PACE_WINDOW_NS)
		return;
	int64_t events = (int64_t)(feed->counted.count - feed->window_count);
	int64_t period = pace_period(feed->pace, events, elapsed_ns);

	/* What is left of a flood must not go to whatever comes after it. */
	if (period < feed->period / 2)
		catch_up(feed, sink);
	feed->window_ns = sink->now_ns;
	feed->window_count = feed->counted.count;
	change_period(feed, period);
}

/* The latest stack is kept, for the events that follow it without a sample. */
static void finish_reading(Feed *feed, FeedSink *sink)
{
	FeedSample *latest = &feed->latest, copy = *latest;
	PlaceRecord place;

	ring_release(&feed->stacks);
	if (feed->places.page) {
		uint64_t head = ring_head(&feed->places);
		while (next_place(&feed->places, head, feed->counted.count, &place))
			continue;
		ring_release(&feed->places);
	}
	if (latest->amount == 0)
		return;
	copy.snapshot = g_memdup2(copy.snapshot, sizeof(Snapshot) + copy.snapshot->stack_size);
	hand_on(feed, sink, &copy);
	latest->amount = latest->count = 0;
}

void feed_drain(Feed *feed, FeedSink *sink)
{
	if (ring_head(&feed->stacks) == feed->stacks.tail && !is_thinned(feed))
		return;
	read_records(feed, sink);
	/* The kernel tells of a loss only with the next sample, which may be long in coming. */
	if (is_full(feed))
		catch_up(feed, sink);
	if (feed->counter->adapts)
		adjust_period(feed, sink);
	finish_reading(feed, sink);
}

void feed_settle(Feed *feed, FeedSink *sink)
{
	catch_up(feed, sink);
	finish_reading(feed, sink);
	hand_on(feed, sink, &feed->latest);
}
