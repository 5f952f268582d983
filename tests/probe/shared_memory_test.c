/* The shared memory's blocks and rings, with the agent's own code as the writers. */
#include "probe/read/ring_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include "agent/shm_writer.c" // NOLINT(bugprone-suspicious-include): it is in no library

enum { WRITERS = 3, BLOCKS_EACH = 300, RECORDS_EACH = 3000, RING_BYTES = 1 << 16 };

typedef struct {
	_Atomic uint64_t serial;
	uint32_t writer, length;
} Record;

typedef struct {
	ShmMapping *memory;
	ThreadTable table;
	atomic_uint writers_started, writers_done;
	uint32_t seed;
} Fixture;

static Fixture *fixture_new(void)
{
	static RobustFutexes futexes;
	Fixture *fixture = g_new0(Fixture, 1);

	fixture->memory = shm_mapping_new(memfd_create("shm", MFD_ALLOW_SEALING), &futexes, NULL);
	fixture->table.view = fixture->memory->shm;
	fixture->table.view_size = PAGE_BYTES;
	fixture->memory->shm->wait_budget = UINT64_MAX;
	fixture->seed = (uint32_t)g_test_rand_int();
	return fixture;
}

static void fixture_free(Fixture *fixture)
{
	shm_mapping_free(fixture->memory);
	g_free(fixture);
}

/* As the prober does, but for the mapping. */
static void answer(Fixture *fixture, RingReader *reader)
{
	Shm *shm = fixture->memory->shm;
	uint64_t ticket = shm->asked, wanted = fixture->table.size_wanted;

	if (wanted > fixture->table.view_size)
		fixture->table.view_size = 2 * wanted;
	if (reader)
		ring_reader_serve(reader);
	shm->answered = ticket;
	g_usleep(50);
}

static void *add_blocks(void *data)
{
	Fixture *fixture = data;
	HookCall call = { &fixture->table, .shm = fixture->memory->shm };
	uint32_t writer = fixture->writers_started++;

	for (int i = 0; i < BLOCKS_EACH; i++) {
		uint64_t *counts =
		    shm_writer_add_block(&call, BLOCK_CELLS, writer, CELLS_PER_BLOCK * sizeof *counts);

		g_assert_cmpuint((uintptr_t)(counts + CELLS_PER_BLOCK) - (uintptr_t)call.shm, <=,
		                 fixture->table.view_size);
		for (int k = 0; k < CELLS_PER_BLOCK; k++)
			counts[k] += writer + 1;
	}
	fixture->writers_done++;
	return NULL;
}

static void test_blocks_are_apart_and_all_found(void)
{
	Fixture *fixture = fixture_new();
	const GArray *blocks = fixture->memory->cell_blocks;
	GThread *threads[WRITERS];

	for (int i = 0; i < WRITERS; i++)
		threads[i] = g_thread_new(NULL, add_blocks, fixture);
	while (fixture->writers_done < WRITERS) {
		answer(fixture, NULL);
		shm_mapping_scan(fixture->memory);
	}
	for (int i = 0; i < WRITERS; i++)
		g_thread_join(threads[i]);
	shm_mapping_scan(fixture->memory);
	g_assert_cmpuint(blocks->len, ==, (guint)(WRITERS * BLOCKS_EACH));
	for (guint i = 0; i < blocks->len; i++) {
		const CellBlock *block = &g_array_index(blocks, CellBlock, i);
		for (int k = 0; k < CELLS_PER_BLOCK; k++)
			g_assert_cmpuint(block->counts[k], ==, block->first_cell / CELLS_PER_BLOCK + 1);
	}
	fixture_free(fixture);
}

/* A writer that dies after claiming a block, but before advancing `used`, blocks nobody. */
static void test_abandoned_block(void)
{
	Fixture *fixture = fixture_new();
	Shm *shm = fixture->memory->shm;
	uint64_t end = shm->used,
	         first = shm_mapping_add(fixture->memory, BLOCK_TIMER, 0, sizeof(Timer));

	shm->used = end;
	g_assert_cmpuint(shm_mapping_add(fixture->memory, BLOCK_TIMER, 0, sizeof(Timer)), >=,
	                 first + sizeof(Timer));
	shm_mapping_scan(fixture->memory);
	g_assert_cmpuint(fixture->memory->timers->len, ==, 2);
	fixture_free(fixture);
}

static uint8_t *byte_of(RingPlace place, uint32_t index)
{
	place.position += index;
	return ring_at(place);
}

static void *post_records(void *data)
{
	Fixture *fixture = data;
	HookCall call = { &fixture->table, .shm = fixture->memory->shm };
	uint32_t writer = fixture->writers_started++;
	g_autoptr(GRand) random = g_rand_new_with_seed(fixture->seed + writer);

	for (uint32_t i = 0; i < RECORDS_EACH; i++) {
		uint32_t length = (uint32_t)(sizeof(Record) * (size_t)g_rand_int_range(random, 1, 20));
		RingPlace place = shm_writer_reserve(&call, &call.shm->events, length, true);
		Record *record = ring_at(place);

		record->writer = writer;
		record->length = length;
		for (uint32_t k = sizeof *record; k < length; k++)
			*byte_of(place, k) = (uint8_t)i;
		record->serial = place.position + 1;
	}
	return NULL;
}

static void test_ring_keeps_order_as_it_grows(void)
{
	Fixture *fixture = fixture_new();
	ShmRing *ring = &fixture->memory->shm->events;
	RingReader reader = ring_reader_open(fixture->memory, ring, RING_BYTES);
	uint32_t taken[WRITERS] = { 0 };
	GThread *threads[WRITERS];

	for (int i = 0; i < WRITERS; i++)
		threads[i] = g_thread_new(NULL, post_records, fixture);
	while (ring->may_grow)
		answer(fixture, &reader);
	for (int left = WRITERS * RECORDS_EACH; left > 0; left--) {
		RingPlace place = ring_reader_place(&reader, ring->read);
		const Record *record = ring_at(place);

		while (record->serial != place.position + 1)
			answer(fixture, &reader);
		for (uint32_t k = sizeof *record; k < record->length; k++)
			g_assert_cmpuint(*byte_of(place, k), ==, (uint8_t)taken[record->writer]);
		taken[record->writer]++;
		ring->read += record->length;
	}
	for (int i = 0; i < WRITERS; i++) {
		g_thread_join(threads[i]);
		g_assert_cmpuint(taken[i], ==, RECORDS_EACH);
	}
	g_assert_cmpuint(reader.buffers[RING_BUFFERS - 1].size, ==, RING_BYTES);
	fixture_free(fixture);
}

static void *open_shm(void *futexes)
{
	ShmMapping *memory = shm_mapping_new(memfd_create("shm", MFD_ALLOW_SEALING), futexes, NULL);

	g_assert_cmpint(memory->shm->tracer, ==, gettid());
	return memory;
}

static void test_nobody_waits_for_a_tracer_that_has_ended(void)
{
	RobustFutexes futexes = { 0 };
	ShmMapping *memory = g_thread_join(g_thread_new(NULL, open_shm, &futexes));
	g_autofree ThreadTable *table = g_new0(ThreadTable, 1);

	memory->shm->wait_budget = UINT64_MAX;
	g_assert_false(shm_writer_request(&(HookCall){ table, .shm = memory->shm }, SHM_REQUEST_VIEW));
	shm_mapping_free(memory);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/blocks/apart", test_blocks_are_apart_and_all_found);
	g_test_add_func("/blocks/abandoned", test_abandoned_block);
	g_test_add_func("/ring/grows", test_ring_keeps_order_as_it_grows);
	g_test_add_func("/tracer/ended", test_nobody_waits_for_a_tracer_that_has_ended);
	return g_test_run();
}
