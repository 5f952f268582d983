/* The logic of events that needs no kernel: rings, pacing, switches and names. */
#include "perf/pace.h"
#include "perf/ring.h"
#include "perf/switches.h"

enum { PAGE = 4096, RING_BYTES = 1024, RECORD_MOST = 400, ROUNDS = 20000, SEED = 8 };

#define SECOND_NS INT64_C(1000000000)

static uint8_t byte_at(uint64_t position)
{
	return (uint8_t)(position * 131 % 251);
}

/* As the kernel does: byte by byte around the end, and never over what has not been released. */
static bool write_record(Ring *ring, uint16_t size)
{
	uint8_t *data = (uint8_t *)ring->page + PAGE;
	struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, size };
	uint64_t head = ring->page->data_head;

	g_assert_cmpuint(ring_room(ring), ==, RING_BYTES - (head - ring->page->data_tail));
	if (ring_room(ring) < size)
		return false;
	for (size_t i = sizeof header; i < size; i++)
		data[(head + i) % RING_BYTES] = byte_at(head + i);
	memcpy(data + head % RING_BYTES, &header, sizeof header); /* aligned, so it never wraps */
	ring->page->data_head += size;
	return true;
}

static bool read_record(Ring *ring)
{
	struct perf_event_header header;
	uint8_t record[RECORD_MOST];

	if (!ring_peek(ring, ring->tail, ring_head(ring), &header))
		return false;
	g_assert_false(ring_peek(ring, ring->tail, ring->tail + header.size - 1, &header));
	ring_copy(ring, ring->tail, record, header.size);
	for (size_t i = sizeof header; i < header.size; i++)
		g_assert_cmpuint(record[i], ==, byte_at(ring->tail + i));
	ring->tail += header.size;
	return true;
}

static void test_ring_wraps(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
	g_autofree struct perf_event_mmap_page *page = g_malloc0(PAGE + RING_BYTES);
	Ring ring = { .page = page, .size = RING_BYTES, .tail = UINT32_MAX - 7 };
	int written = 0, read = 0;

	page->data_head = page->data_tail = ring.tail;
	for (int i = 0; i < ROUNDS; i++) {
		int choice = g_rand_int_range(rand, 0, 5);
		if (choice < 2)
			written +=
			    write_record(&ring, (uint16_t)(8 * g_rand_int_range(rand, 1, RECORD_MOST / 8 + 1)));
		else if (choice < 4)
			read += read_record(&ring);
		else
			ring_release(&ring);
	}
	while (read_record(&ring))
		read++;
	g_assert_cmpint(written, >, ROUNDS / 10);
	g_assert_cmpint(read, ==, written);
}

/* Returns the samples that one thread gives in a second. */
static int64_t run_for_a_second(Pace *pace, int64_t rate, int64_t *period)
{
	int64_t events = rate * PACE_WINDOW_NS / SECOND_NS, samples = 0;

	for (int i = 0; i < SECOND_NS / PACE_WINDOW_NS; i++) {
		samples += events / *period;
		pace_charge(pace, events / *period, pace->now_ns + PACE_WINDOW_NS);
		*period = pace_period(pace, events, PACE_WINDOW_NS);
	}
	return samples;
}

static void test_pace_thins_only_a_flood(void)
{
	g_random_set_seed(SEED);
	for (int64_t rate = 50000; rate <= 2000000; rate *= 3) {
		Pace pace = pace_init(0);
		int64_t period = 1;

		g_assert_cmpint(run_for_a_second(&pace, 4000, &period), ==, 4000);
		g_assert_cmpint(run_for_a_second(&pace, rate, &period), >=, 20000);
		g_assert_cmpfloat_with_epsilon((double)run_for_a_second(&pace, rate, &period), 4500, 1500);
		run_for_a_second(&pace, 1000, &period);
		g_assert_cmpint(period, ==, 1);
	}
}

static bool is_ours(Switches *switches, uint64_t position, int64_t result, int64_t time_ns)
{
	Registers registers = { 0 };

	registers_set(&registers, REGISTER_RESULT, (uint64_t)result);
	registers_set(&registers, REGISTER_SP, PAGE);
	return switches_is_ours(switches, position, &registers, time_ns, true);
}

static void test_switches_of_stops(void)
{
	enum { IN_CALL = -38, TO_RESTART = -514 };
	Switches switches = switches_init();

	/* A stop of a running thread is one switch. */
	switches_note_stop(&switches, 10, 0);
	g_assert_true(is_ours(&switches, 10, 0, 1));
	g_assert_false(is_ours(&switches, 20, IN_CALL, 2));
	/* One that breaks into that sleep is two. */
	switches_note_stop(&switches, 30, 0);
	g_assert_true(is_ours(&switches, 30, TO_RESTART, 3));
	g_assert_true(is_ours(&switches, 40, IN_CALL, 4));
	g_assert_false(is_ours(&switches, 50, IN_CALL, 5));
	/* If it kept the thread from falling asleep, the sleep that follows is the thread's own. */
	switches_forget(&switches, 50);
	switches_note_stop(&switches, 60, 6);
	g_assert_true(is_ours(&switches, 60, TO_RESTART, 7));
	g_assert_false(is_ours(&switches, 70, IN_CALL, 8));
	switches_clear(&switches);
}

static void test_choice(void)
{
	CounterChoice choice = { 0 };

	g_assert_true(counter_choice_parse(&choice, "cycles/1000, page-faults", NULL));
	g_assert_cmpint(choice.tracks, ==,
	                metrics[METRIC_CYCLES].tracks | metrics[METRIC_PAGE_FAULTS].tracks);
	g_assert_cmpint(choice.periods[METRIC_CYCLES], ==, 1000);
	g_assert_cmpint(choice.periods[METRIC_PAGE_FAULTS], ==, 0);
	g_assert_false(counter_choice_parse(&choice, "cycles,", NULL));
	g_assert_false(counter_choice_parse(&choice, "cycles/", NULL));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/events/ring-wraps", test_ring_wraps);
	g_test_add_func("/events/pace", test_pace_thins_only_a_flood);
	g_test_add_func("/events/switches", test_switches_of_stops);
	g_test_add_func("/events/choice", test_choice);
	return g_test_run();
}
