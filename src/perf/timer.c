#include "perf/timer.h"

#include <errno.h>
#include <time.h>

#include "arch/registers.h"

/* A period a little off the interval keeps out of step with programs that work by round times. */
#define PERIOD_FACTOR 1.003

enum { FRAMES_MOST = 127 };

/* The fixed start of a record. The call chain follows, then the registers, then the stack. */
typedef struct {
	struct perf_event_header header;
	uint64_t time_ns;
	uint64_t count_ns, chain_length;
} RecordStart;

bool timer_counter_init(Counter *counter, int64_t interval_ns, GError **error)
{
	*counter = (Counter){ .event = METRIC_CPU };
	counter->attributes = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof counter->attributes,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (uint64_t)((double)interval_ns * PERIOD_FACTOR),
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
		               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = PERF_REGISTERS_ALL,
		.sample_stack_user = PAGE_BYTES,
		.disabled = 1,
		.exclude_hv = 1,
		.exclude_callchain_user = 1,
		.watermark = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	counter->anchor_fd = counter_open(&counter->attributes, 0, -1);
	if (counter->anchor_fd >= 0)
		return true;
	g_autofree char *cause = counter_explain_refusal(errno, true);

	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
	            "--kernel: cannot use the kernel's timer: %s. Without --kernel, cgattach needs no "
	            "such permission",
	            cause);
	return false;
}

bool timer_open(CpuTimer *timer, const Counter *counter, pid_t tid, size_t stack_bytes,
                bool follows_fp, size_t ring_bytes)
{
	struct perf_event_attr attributes = counter->attributes;

	attributes.sample_stack_user = (uint32_t)stack_bytes;
	attributes.exclude_callchain_user = !follows_fp;
	attributes.disabled = 0;
	timer->counted_ns = 0;
	return ring_open(&timer->ring, attributes, tid, -1, ring_bytes);
}

/* Reads the next word of a record, or gives 0 past its end. */
static uint64_t take_word(const uint8_t **at, const uint8_t *end)
{
	uint64_t word = 0;

	if ((size_t)(end - *at) >= sizeof word) {
		memcpy(&word, *at, sizeof word);
		*at += sizeof word;
	}
	return word;
}

/* The chain has markers among its addresses, and the kernel's part comes first. Each caller's
 * address in that part is moved into its call instruction. */
static void take_chain(const uint8_t **at, const uint8_t *end, uint64_t length, GArray **kernel,
                       GArray **user)
{
	GArray **frames = kernel;

	for (uint64_t i = 0; i < length; i++) {
		uint64_t address = take_word(at, end);

		frames = address == (uint64_t)PERF_CONTEXT_USER ? user : frames;
		if (address >= (uint64_t)PERF_CONTEXT_MAX || (*frames && (*frames)->len == FRAMES_MOST))
			continue;
		address -= frames == kernel && *frames;
		*frames = *frames ?: g_array_sized_new(FALSE, FALSE, sizeof address, (guint)length);
		g_array_append_val(*frames, address);
	}
}

/* The stack takes its whole room in the record, and is followed by how much of that is real. */
static Snapshot *take_snapshot(const uint8_t *at, const uint8_t *end, StackTopFinder find_top,
                               void *context)
{
	uint64_t values[REGISTER_COUNT];
	if (take_word(&at, end) != PERF_SAMPLE_REGS_ABI_64)
		return NULL;

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		values[i] = take_word(&at, end);
	Registers registers = registers_from_perf(values);
	uint64_t room = take_word(&at, end), sp = registers.value[REGISTER_SP];
	uint64_t top = find_top(context, sp);

	room = MIN(room, (uint64_t)(end - at));
	const uint8_t *after = at + room;
	uint64_t size = take_word(&after, end);

	size = MIN(MIN(size, room), top ? top - sp : room);
	Snapshot *snapshot = g_malloc(sizeof *snapshot + size);
	*snapshot = (Snapshot){ .registers = registers, .stack_address = sp, .stack_size = size };
	memcpy(snapshot->stack, at, size);
	return snapshot;
}

bool timer_parse(const uint8_t *record, size_t size, StackTopFinder find_top, void *context,
                 TimerSample *sample)
{
	RecordStart start;
	if (size < sizeof start)
		return false;
	const uint8_t *at = record + sizeof start, *end = record + size;

	memcpy(&start, record, sizeof start);
	if (start.chain_length > (size_t)(end - at) / sizeof(uint64_t))
		return false;
	g_autoptr(GArray) by_fp = NULL;

	*sample = (TimerSample){ (int64_t)start.time_ns, .cpu_ns = (int64_t)start.count_ns };
	take_chain(&at, end, start.chain_length, &sample->kernel_frames, &by_fp);
	sample->snapshot = take_snapshot(at, end, find_top, context);
	if (sample->snapshot)
		sample->snapshot->by_fp = g_steal_pointer(&by_fp);
	return true;
}

bool timer_read(CpuTimer *timer, StackTopFinder find_top, void *context, TimerSample *sample)
{
	Ring *ring = &timer->ring;
	struct perf_event_header header;
	bool found = false;

	for (; !found && ring_peek(ring, ring->tail, ring_head(ring), &header);
	     ring->tail += header.size) {
		g_autofree uint8_t *joined = NULL;
		found = header.type == PERF_RECORD_SAMPLE &&
		        timer_parse(ring_view(ring, ring->tail, header.size, &joined), header.size,
		                    find_top, context, sample);
	}
	ring_release(ring);
	if (!found)
		return false;
	int64_t count_ns = sample->cpu_ns;

	sample->cpu_ns -= timer->counted_ns;
	timer->counted_ns = count_ns;
	return true;
}
