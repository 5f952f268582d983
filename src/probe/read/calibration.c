#include "probe/read/calibration.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/shm.h"
#include "arch/stubs.h"
#include "module/address_search.h"
#include "os/clock.h"
#include "probe/plan/emit.h"

enum { RATE_SPAN_US = 3000, TRIES = 5, ROUNDS = 41, CALLS = 200, CODE_BYTES = 1 << 16 };
enum { VIEW_BYTES = 1 << 16, WAIT_ROUNDS = 32 };

static uint64_t ticks_now(void)
{
	return __builtin_ia32_rdtsc();
}

/* Of several tries, takes the one that was disturbed least. */
Instant instant_now(void)
{
	uint64_t least = UINT64_MAX;
	Instant best = { 0 };

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = ticks_now();
		int64_t ns = clock_now();
		uint64_t taken = ticks_now() - before;

		if (taken < least)
			best = (Instant){ ns, before + taken / 2 };
		least = MIN(least, taken);
	}
	return best;
}

int64_t instant_time_of(Instant now, uint64_t ticks, int64_t scale)
{
	double age_ns = ldexp((double)(int64_t)(now.ticks - ticks) * (double)scale, -SCALE_BITS);

	return !ticks ? now.ns : now.ns - llround(CLAMP(age_ns, 0, (double)now.ns));
}

typedef void Function(void);

/* Writes the agent to `code`, and after it two empty functions: one bare, one with timing hooks. */
static bool load_code(uint8_t *code, const ThreadTable *table, Function *functions[2])
{
	uint64_t address = (uintptr_t)code, hook = 0;
	g_autoptr(GByteArray) bytes =
	    emit_agent(address, 0, (AreaExtent){ (uintptr_t)table, 0 }, (AreaExtent){ 0 }, &hook);
	Assembler assembler = { bytes, .address = address };
	AgentPlaces places = { .hook_slot = assembler_here(&assembler) };

	hook += address;
	g_byte_array_append(bytes, (const uint8_t *)&hook, sizeof hook);
	functions[0] = (Function *)(uintptr_t)assembler_here(&assembler);
	stub_return(&assembler);
	functions[1] = (Function *)(uintptr_t)assembler_here(&assembler);
	stub_hook(&assembler, &places, HOOK_COUNT | HOOK_ENTER | HOOK_TIME);
	stub_hook(&assembler, &places, HOOK_LEAVE);
	stub_return(&assembler);
	memcpy(code, bytes->data, bytes->len);
	return mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0;
}

/* The generated function has no type information for UBSan to check. */
__attribute__((no_sanitize("undefined"))) static uint64_t time_calls(Function *function)
{
	uint64_t began = ticks_now();

	for (int i = 0; i < CALLS; i++)
		function();
	return ticks_now() - began;
}

static int64_t median_of_calls(uint64_t *totals)
{
	qsort(totals, ROUNDS, sizeof *totals, address_search_compare);
	return (int64_t)(totals[ROUNDS / 2] << TICK_BITS) / CALLS;
}

/* With a scale of 1, the timer's sum is in ticks. */
static void measure_costs(Calibration *calibration, const ThreadTable *table,
                          Function *functions[2])
{
	uint64_t bare[ROUNDS], hooked[ROUNDS], inner[ROUNDS];
	Shm *shm = table->view;

	shm->scale = INT64_C(1) << SCALE_BITS;
	shm->slow_ns = INT64_MAX;
	shm->trigger = TRIGGER_STARTED;
	shm->tracer = 1;
	shm->used = sizeof *shm;
	shm->common_cells[0] =
	    (uint32_t)shm_add_block(shm, VIEW_BYTES, block_tag(BLOCK_OTHER, 0, 2 * sizeof(uint64_t)));
	functions[1]();
	const Timer *timer = (const Timer *)table->newest->cells[0][1];

	for (int i = 0; i < ROUNDS; i++) {
		int64_t before = timer->sum;

		bare[i] = time_calls(functions[0]);
		hooked[i] = time_calls(functions[1]);
		inner[i] = (uint64_t)(timer->sum - before);
	}
	calibration->inner_cost = median_of_calls(inner);
	calibration->outer_cost = median_of_calls(hooked) - median_of_calls(bare);
}

static uint64_t measure_waiting(void)
{
	int64_t least_ns = INT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		int64_t began_ns = clock_now();

		for (int k = 0; k < WAIT_ROUNDS; k++)
			spin_round();
		int64_t taken_ns = clock_now() - began_ns;
		least_ns = MIN(least_ns, taken_ns);
	}
	return (uint64_t)(WAIT_ROUNDS * MILLISECOND / MAX(least_ns, MICROSECOND)) + 1;
}

Calibration calibration_measure(bool with_costs)
{
	const size_t size = CODE_BYTES + VIEW_BYTES + sizeof(ThreadTable);
	Instant first = instant_now();
	Calibration calibration = { .rounds_per_ms = measure_waiting() };
	Function *functions[2];
	uint8_t *memory = with_costs ? mmap(NULL, size, PROT_READ | PROT_WRITE,
	                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
	                             : MAP_FAILED;

	if (memory != MAP_FAILED) {
		ThreadTable *table = (void *)(memory + size - sizeof(ThreadTable));

		table->view = (void *)(memory + CODE_BYTES);
		table->view_size = VIEW_BYTES;
		table->has_clock = true;
		if (load_code(memory, table, functions))
			measure_costs(&calibration, table, functions);
		munmap(memory, size);
	}
	g_usleep(RATE_SPAN_US);
	Instant last = instant_now();
	calibration.scale = llround(
	    ldexp((double)(last.ns - first.ns) / (double)(last.ticks - first.ticks), SCALE_BITS));
	return calibration;
}
