/* Harnesses for binary data from another process: a target, or the symbol worker. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harnesses.h"
#include "lang/d/types.h"
#include "lang/julia/types.h"
#include "module/loader.h"
#include "module/loader_list.h"
#include "perf/timer.h"
#include "probe/read/shm_reader.h"
#include "profile/profile.h"
#include "ptrace/bpf.h"
#include "sample/capture/batcher.h"
#include "sample/capture/tcb_search.h"
#include "symbols/worker/message.h"
#include "trace/session.h"

/* Fixed, since what lies there has pointers to itself. */
enum { MEMORY_ADDRESS = 0x10000000, MEMORY_BYTES = 16 << 10, JIT_ENTRIES_MOST = 4, PARTS = 7 };

static void read_areas(ModuleSet *modules, const GArray *lines)
{
	g_autoptr(GPtrArray) first = areas_read(modules, getpid(), lines, NULL);
	g_autoptr(GPtrArray) areas = areas_read(modules, getpid(), lines, first);

	for (uint64_t at = MEMORY_ADDRESS; at < MEMORY_ADDRESS + MEMORY_BYTES; at += 1000) {
		const ProbeArea *area = areas_find(areas, at);
		const AreaMark *mark = area ? area_find_mark(area, at) : NULL;
		if (mark)
			area_find_patch(area, mark->original);
	}
}

static void read_c_library_state(void)
{
	uint64_t end = MEMORY_ADDRESS + MEMORY_BYTES;
	Tcb tcb;

	if (tcb_search_at(getpid(), MEMORY_ADDRESS, &tcb))
		g_assert_true(tcb.own_tid > 0 && tcb.stack_low <= tcb.stack_top);
	tcb_search_above(getpid(), 1, MEMORY_ADDRESS, &end, &tcb);
	loader_has_finished(&(Loader){ .variable = MEMORY_ADDRESS }, getpid());
}

static void read_loader_list(ModuleSet *modules, const GArray *lines)
{
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(LoadedFile));

	loader_list_read(&(LoaderList){ .debug_address = MEMORY_ADDRESS }, modules, getpid(), lines,
	                 files);
	for (guint i = 0; i < files->len; i++)
		g_assert_nonnull(g_array_index(files, LoadedFile, i).module->elf);
}

/* A mapping of this process, as probes' areas, a JIT's list of objects, a file that is gone, the
 * records of the C library and the loader, and the types of Julia and D. */
void fuzz_memory(ByteReader input)
{
	void *memory = mmap((void *)MEMORY_ADDRESS, MEMORY_BYTES, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	MapsLine line = { MEMORY_ADDRESS, MEMORY_ADDRESS + MEMORY_BYTES, .readable = true,
		              .executable = true, .path = "gone (deleted)" };
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof line);
	ModuleSet *modules = module_set_new(NULL);

	g_assert_true(memory != MAP_FAILED);
	memcpy(memory, input.at, MIN(byte_reader_left(&input), MEMORY_BYTES));
	read_areas(modules, g_array_append_val(lines, line));
	read_c_library_state();
	g_free(julia_name_type(getpid(), MEMORY_ADDRESS + 16));
	g_free(d_name_type(getpid(), MEMORY_ADDRESS));

	g_autoptr(GArray) entries = jit_list_entries(getpid(), MEMORY_ADDRESS);
	for (guint i = 0; i < MIN(entries->len, JIT_ENTRIES_MOST); i++)
		module_set_resolve_jit(modules, getpid(), module_set_add_generated(modules, getpid()),
		                       &g_array_index(entries, JitEntry, i));

	g_array_index(lines, MapsLine, 0).inode = 1;
	module_set_resolve(modules, getpid(), lines, 0);
	read_loader_list(modules, lines);
	module_set_free(modules);
	munmap(memory, MEMORY_BYTES);
}

/* Writes pieces of the input over the starts of the shared memory's parts. The last is the first
 * word of a block that is yet to come. */
static void scribble(Shm *shm, const uint64_t offsets[PARTS], ByteReader *input)
{
	shm->heap.ring.written = byte_reader_fixed(input, 2);
	shm->events.written = byte_reader_fixed(input, 8);
	shm->events_lost = byte_reader_fixed(input, 8);
	shm->heap.ring.buffers_wanted = shm->events.buffers_wanted = byte_reader_fixed(input, 1);
	for (size_t i = 0; i < PARTS; i++) {
		ByteReader piece = byte_reader_take(input, byte_reader_fixed(input, 1));
		memcpy((char *)shm + offsets[i], piece.at, byte_reader_left(&piece));
	}
}

static void assert_fit_to_save(const ProbeReading *reading, const GArray *spans)
{
	const int64_t counts[] = { reading->calls, reading->timed_calls, reading->tail_calls };
	const int64_t times[] = { reading->sum_ns, reading->inclusive_ns, reading->exclusive_ns,
		                      reading->min_ns, reading->max_ns };

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		g_assert_true(counts[i] >= 0 && counts[i] <= PROFILE_AMOUNT_MAX);
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		g_assert_true(times[i] >= -PROFILE_AMOUNT_MAX && times[i] <= PROFILE_AMOUNT_MAX);
	for (guint i = 0; i < spans->len; i++)
		g_assert_true(g_array_index(spans, ProbeSpan, i).duration_ns <= PROFILE_AMOUNT_MAX);
}

/* The memory that a probed target shares, at a few moments. */
void fuzz_shm(ByteReader input)
{
	enum { MOMENTS = 3 };
	static RobustFutexes futexes;
	ShmSettings settings = { &futexes,
		                     { .scale = INT64_C(1) << SCALE_BITS },
		                     .trigger = TRIGGER_STARTED,
		                     .heap.is_on = true,
		                     .keeps_times = true };
	ShmReader *shm_reader = shm_reader_new(memfd_create("shm", MFD_ALLOW_SEALING), &settings, NULL);
	Probe probe = { 0 };
	g_autoptr(GPtrArray) by_cell = g_ptr_array_new();
	g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);
	TraceeSet set = { .processes = none };
	Sampler sampler = { .set = &set, .batch = capture_batch_new() };
	Session session = { &set, .sampler = &sampler };
	Readings *readings = readings_new();
	uint32_t first_cell = 0;

	g_ptr_array_add(by_cell, &probe);
	Plan plan = { .by_cell = by_cell };
	Shm *shm = shm_reader->shm;

	shm_reader_assign_cells(shm_reader, &plan, &first_cell);
	uint64_t offsets[PARTS] = { shm->events.buffers[0].offset, shm->heap.ring.buffers[0].offset,
		                        shm->common_cells[0],
		                        shm_reader_single_thread_cells(shm_reader, &plan) };

	offsets[4] = shm_mapping_add(shm_reader->memory, BLOCK_TIMER, 0, sizeof(Timer));
	offsets[5] = shm_mapping_add(shm_reader->memory, BLOCK_THREAD, 0, sizeof(ThreadSlot)) +
	             offsetof(ThreadSlot, heap.totals);
	offsets[6] = shm->used;
	for (int i = 0; i < MOMENTS && byte_reader_left(&input) > 0; i++) {
		scribble(shm, offsets, &input);
		shm_reader_serve_rings(shm_reader);
		shm_reader_collect(shm_reader, true);
		shm_reader_take_spans(shm_reader, &session, readings);
		if (ring_written(&shm->heap.ring) >= shm->heap.ring.read) /* or it takes long */
			heap_reader_drain(shm_reader->heap, &session, DRAIN_LAST, readings);
		heap_reader_collect(shm_reader->heap, readings);
	}
	assert_fit_to_save(&probe.reading, readings->spans);
	g_clear_pointer(&probe.reading.bins, g_array_unref);
	readings_free(readings);
	shm_reader_unref(shm_reader);
	capture_batch_free(sampler.batch);
}

static uint64_t find_top(void *context G_GNUC_UNUSED, uint64_t sp)
{
	return sp % 2 ? 0 : sp + sp % 64;
}

/* A record of the kernel's timer. */
void fuzz_timer(ByteReader input)
{
	TimerSample sample;

	if (!timer_parse(input.at, byte_reader_left(&input), find_top, NULL, &sample))
		return;
	g_assert_true(!sample.snapshot || sample.snapshot->stack_size < byte_reader_left(&input));
	snapshot_free(sample.snapshot);
	g_clear_pointer(&sample.kernel_frames, g_array_unref);
}

/* A seccomp filter. */
void fuzz_bpf(ByteReader input)
{
	size_t count = byte_reader_left(&input) / sizeof(struct sock_filter);
	g_autofree struct sock_filter *steps = g_memdup2(input.at, count * sizeof *steps);

	bpf_run(steps, count, &(struct seccomp_data){ .nr = 9, .args = { 0, 4096, UINT64_MAX } });
}

static void take_reply(Message *message, uint64_t choice)
{
	static const QueryKind kinds[] = { QUERY_RESOLVE,   QUERY_STATUS,   QUERY_OUTLINE,
		                               QUERY_FUNCTIONS, QUERY_VARIABLE, QUERY_INLINED,
		                               QUERY_SOURCE,    QUERY_CALLEE };
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	SymbolAnswer answer = { 0 };

	message_take_answer(message, kinds[choice % G_N_ELEMENTS(kinds)], frames, &answer);
	outline_free(answer.outline);
	source_facts_free(answer.source);
	function_list_free(answer.functions);
	g_clear_pointer(&answer.inlined, g_ptr_array_unref);
}

/* The kind of reply that is awaited, and what the symbol worker sends. */
void fuzz_messages(ByteReader input)
{
	uint64_t kind = byte_reader_fixed(&input, 1);
	g_auto(Message) message = message_new();
	int ends[2];

	g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ==, 0);
	send(ends[0], input.at, byte_reader_left(&input), MSG_DONTWAIT);
	close(ends[0]);
	if (message_receive(&message, ends[1]))
		take_reply(&message, kind);
	close(ends[1]);
}
