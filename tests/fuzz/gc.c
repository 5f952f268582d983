/* The harness for garbage collectors' counters. */
#include <sys/mman.h>
#include <unistd.h>

#include "harnesses.h"
#include "lang/base/gc_meter.h"
#include "lang/table.h"

/* Fixed, since what lies there has pointers to itself. */
enum { MEMORY_ADDRESS = 0x10000000, MEMORY_BYTES = 4096, STATE_BYTES = 128 };

static void check_row(const ProfileCollections *row, int64_t recorded_ns)
{
	g_assert_true(row->count > 0 && row->count <= recorded_ns);
	g_assert_true(row->window_ns >= 0 && row->paused_ns >= 0 && row->paused_ns <= recorded_ns);
	g_assert_true(0 <= row->longest_least_ns && row->longest_least_ns <= row->longest_most_ns);
	g_assert_true(row->longest_most_ns <= recorded_ns);
}

static void meter_states(const Gc *gc, uint8_t *memory, ByteReader input)
{
	enum { START_NS = 1000, TICK_NS = 1000000 };
	const GcOperations *operations = gc->operations;
	GcMeter meter =
	    gc_meter_init(operations->is_timed, &(GcReading){ 0 }, (TimeWindow){ START_NS, START_NS });

	for (int64_t now_ns = START_NS + TICK_NS; !input.overrun; now_ns += TICK_NS) {
		ByteReader state = byte_reader_take(&input, STATE_BYTES);
		uint64_t before = meter.reported.collections;
		GcReading reading;
		ProfileCollections row;

		memcpy(memory, state.at, byte_reader_left(&state));
		if (!operations->read(gc, getpid(), &reading) ||
		    !gc_meter_add(&meter, &reading, (TimeWindow){ now_ns - 1, now_ns }, input.overrun,
		                  &row))
			continue;
		check_row(&row, now_ns - START_NS);
		if (operations->read_longest)
			operations->read_longest(gc, getpid(), before, reading.collections);
	}
}

/* A language, its collector's variables, and the states of the memory at each tick. */
void fuzz_gc(ByteReader input)
{
	const Language *language = languages[byte_reader_fixed(&input, 1) % G_N_ELEMENTS(languages)];
	if (!language->gc)
		return;
	void *memory = mmap((void *)MEMORY_ADDRESS, MEMORY_BYTES, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	g_autoptr(Gc) gc = gc_new(language->gc, &(CodeMapping){ 0 }, NULL);

	g_assert_true(memory != MAP_FAILED);
	for (size_t i = 0; i < GC_VARIABLES_MOST; i++)
		gc->variables[i] = byte_reader_fixed(&input, 4);
	meter_states(gc, memory, input);
	munmap(memory, MEMORY_BYTES);
}
