#include "probe/patch/patching.h"

#include <string.h>

#include "arch/stubs.h"
#include "os/clock.h"
#include "os/memory.h"
#include "probe/patch/shared_code.h"

enum {
	ROUNDS_MAX = 40,
	LONE_ROUNDS = 8, /* in which only the threads that are in the way run */
	FIRST_PAUSE_US = 20,
	PAUSE_MAX_US = 5000,
	STACK_SEARCHED_WORDS = 32 << 10,
	STACKS_SEARCHED = 4, /* a signal handler may have its own */
	GAP_MAX_BYTES = 4096,
	WINDOW_BYTES = 64 << 10,
	CHECKED_BYTES = 8 << 10,
	GROUP_MAX_BYTES = 16 << 20,
};

/* Where a thread is, or will be once a signal handler returns. */
typedef struct {
	uint64_t pc;
	WorldThread *thread;
	uint64_t saved_at; /* where a signal frame has `pc`; 0 if the thread is there now */
	uint64_t denied;   /* as in that SignalFrame */
} ThreadPosition;

/* A handler may have read the PC in its frame, and go by that. The one for a runtime's safepoints
 * only waits, and threads can spend nearly all their time in it. */
static bool move(const StopWorld *world, ThreadPosition *position, uint64_t pc)
{
	if (!position->thread->stopped)
		return false;
	if (!position->saved_at)
		stop_world_set_pc(position->thread, pc);
	else if (!position->denied ||
	         !hooks_is_safepoint(hooks_session(world), world->pid, position->denied) ||
	         !stop_world_write(world, position->saved_at, &pc, sizeof pc))
		return false;
	position->pc = pc;
	return true;
}

/* Adds the PC of each signal frame on the thread's stacks. `words` is scratch space. */
static void add_interrupted(GArray *positions, WorldThread *thread, const Maps *maps,
                            uint64_t *words)
{
	uint64_t next = thread->sp;

	for (int stack = 0; stack < STACKS_SEARCHED && next; stack++) {
		uint64_t start = next / WORD_BYTES * WORD_BYTES;
		const DataMapping *mapping = maps_find_data(maps, start);
		size_t size =
		    MIN(mapping ? mapping->end - start : SIZE_MAX, STACK_SEARCHED_WORDS * sizeof *words);
		size_t count = memory_read(thread->tid, start, words, size) / WORD_BYTES;
		SignalFrame frame;

		next = 0;
		for (size_t at = 0; registers_find_signal_frame(words, count, &at, &frame);) {
			ThreadPosition position = { frame.pc, thread, start + frame.pc_word * WORD_BYTES,
				                        frame.denied };

			g_array_append_val(positions, position);
			next = frame.sp - start >= count * WORD_BYTES ? frame.sp : next;
		}
	}
}

static GArray *find_positions(const StopWorld *world)
{
	GArray *positions = g_array_new(FALSE, FALSE, sizeof(ThreadPosition));
	g_autoptr(Maps) maps = hooks_maps(hooks_session(world), world->pid, false);
	g_autofree uint64_t *words = g_new(uint64_t, STACK_SEARCHED_WORDS);

	for (uint32_t i = 0; i < world->threads->len; i++) {
		WorldThread *thread = stop_world_thread(world, i);
		g_array_append_vals(positions, &(ThreadPosition){ thread->pc, .thread = thread }, 1);
		uint32_t certain = positions->len;

		/* A frame that was found may be stale: old ones stay in a stack's unused bytes. */
		add_interrupted(positions, thread, maps, words);
		if (positions->len > certain && !hooks_may_be_in_handler(world, thread))
			g_array_set_size(positions, certain);
	}
	return positions;
}

/* Gives the threads of these ThreadPositions time to move on. False if the process is lost. A
 * signal handler that stays may be waiting for another thread, as for a garbage collector, so then
 * all run. */
static bool run_blockers(StopWorld *world, const GArray *blockers, int round)
{
	bool runs_all = false;

	for (uint32_t i = 0; i < blockers->len; i++) {
		const ThreadPosition *blocker = &g_array_index(blockers, ThreadPosition, i);

		stop_world_let_run(world, blocker->thread);
		runs_all |= blocker->saved_at && round >= LONE_ROUNDS;
	}
	for (uint32_t i = 0; runs_all && i < world->threads->len; i++)
		stop_world_let_run(world, stop_world_thread(world, i));
	/* A sleeper that keeps waking has little of a timeout to lose, so stop it too. */
	if (round > 0 && world->scope == STOP_SCOPE_GENTLE && !stop_world_is_intact(world))
		world->scope = STOP_SCOPE_ALL;
	stop_world_wait(world, MIN(FIRST_PAUSE_US << MIN(round / 2, 10), PAUSE_MAX_US) * MICROSECOND);
	return stop_world_stop(world, NULL);
}

/* A patch is blocked, for one round, while a thread is in its way. */
typedef enum { PATCH_DUE, PATCH_BLOCKED, PATCH_DONE, PATCH_FAILED } PatchState;

typedef struct {
	StopWorld *world;
	const AreaPatch *patches;
	uint8_t *states; /* by patch; all of a group have the same */
	uint32_t count;
	bool puts_in, checks_sleepers;
	const GArray *shared; /* code that must not be written; may be NULL */
} PatchJob;

static bool is_in(const AreaPatch *patch, const uint8_t *bytes)
{
	return memcmp(bytes, patch->after, patch->size) == 0;
}

/* A debugger's breakpoint lies on our jump, and the debugger will put the jump back. */
static bool is_under_breakpoint(const AreaPatch *patch, const uint8_t *bytes)
{
	return bytes[0] == BREAKPOINT && memcmp(bytes + 1, patch->after + 1, patch->size - 1U) == 0;
}

bool patching_is_long_jump_in(const AreaPatch *patch, const uint8_t *bytes)
{
	return patch->size == PATCH_BYTES_MAX &&
	       (is_in(patch, bytes) || is_under_breakpoint(patch, bytes));
}

/* Whether a group's jumps are still there, since its module may be unloaded. Each group has a long
 * jump. `bytes` start at `first`. */
static bool is_group_in(const AreaPatch *first, const AreaPatch *end, const uint8_t *bytes)
{
	for (const AreaPatch *patch = first; patch < end; patch++)
		if (patching_is_long_jump_in(patch, bytes + (patch->address - first->address)))
			return true;
	return false;
}

static bool edit_group(const PatchJob *job, const AreaPatch *first, const AreaPatch *end,
                       uint8_t *bytes)
{
	bool good = true;

	if (!job->puts_in && !is_group_in(first, end, bytes))
		return true;
	for (const AreaPatch *patch = first; patch < end; patch++) {
		uint8_t *own = bytes + (patch->address - first->address);

		if (job->puts_in || is_in(patch, own))
			memcpy(own, job->puts_in ? patch->after : patch->before, patch->size);
		else
			good &= !is_under_breakpoint(patch, own);
	}
	return good;
}

/* Writes whole groups in one system call, which a SIGKILL does not divide within a page. */
static void write_window(const PatchJob *job, uint32_t first, uint32_t end)
{
	uint64_t start = job->patches[first].address;
	size_t size = job->patches[end - 1].address + job->patches[end - 1].size - start;
	g_autofree uint8_t *before = g_malloc(MIN(size, GROUP_MAX_BYTES));
	bool read = size <= GROUP_MAX_BYTES && stop_world_read(job->world, start, before, size),
	     good = read;
	g_autofree uint8_t *bytes = read ? g_memdup2(before, size) : NULL;

	for (uint32_t i = first, next = first; read && i < end; i = next) {
		while (next < end && job->patches[next].group == job->patches[i].group)
			next++;
		good &= edit_group(job, &job->patches[i], &job->patches[next],
		                   bytes + (job->patches[i].address - start));
	}
	if (read && memcmp(bytes, before, size) != 0) {
		if (job->checks_sleepers && !stop_world_is_intact(job->world))
			return;
		good &= !(job->shared && shared_code_overlaps(job->shared, start, size)) &&
		        stop_world_write(job->world, start, bytes, size);
	}
	/* Code that is no longer mapped needs no restoring. */
	memset(job->states + first, good || (!read && !job->puts_in) ? PATCH_DONE : PATCH_FAILED,
	       end - first);
}

static bool extends_window(const PatchJob *job, uint32_t first, uint32_t next)
{
	const AreaPatch *patch = &job->patches[next];

	return patch->group == patch[-1].group ||
	       (job->states[next] == PATCH_DUE && patch->address - patch[-1].address < GAP_MAX_BYTES &&
	        patch->address - job->patches[first].address < WINDOW_BYTES);
}

/* Returns whether nothing is left to try again. */
static bool write_due(const PatchJob *job)
{
	bool finished = true;

	for (uint32_t first = 0, end = 1; first < job->count; first = end++) {
		while (job->states[first] == PATCH_DUE && end < job->count &&
		       extends_window(job, first, end))
			end++;
		if (job->states[first] == PATCH_DUE)
			write_window(job, first, end);
	}
	for (uint32_t i = 0; i < job->count; i++) {
		job->states[i] = job->states[i] == PATCH_BLOCKED ? PATCH_DUE : job->states[i];
		finished &= job->states[i] != PATCH_DUE;
	}
	return finished && (!job->checks_sleepers || stop_world_is_intact(job->world));
}

/* Returns whether the group was due. */
static bool set_group(const PatchJob *job, uint32_t group, PatchState state)
{
	bool was_due = false;

	for (uint32_t i = 0; i < job->count; i++) {
		if (job->patches[i].group == group && job->states[i] <= PATCH_BLOCKED) {
			job->states[i] = state;
			was_due = true;
		}
	}
	return was_due;
}

/* Moves threads that are in the way of a jump to the copy, which works without the jumps. A thread
 * that cannot be moved blocks its unit, and is added to `blockers`. */
static void clear_the_way(const PatchJob *job, const Plan *plan, uint64_t bias,
                          const ProbeArea *area, const char **failures, GArray *blockers)
{
	g_autoptr(GArray) positions = find_positions(job->world);

	for (uint32_t i = 0; i < positions->len; i++) {
		ThreadPosition *position = &g_array_index(positions, ThreadPosition, i);
		uint64_t address = position->pc - bias;
		uint32_t index = plan_find_unit(plan, address);
		const PatchUnit *unit = index < plan->units->len ? plan->units->pdata[index] : NULL;
		if (!unit || failures[index] || !patch_unit_is_unsafe_at(unit, address))
			continue;
		uint64_t copy = area ? area_find_copy(area, position->pc) : 0;

		if (!(copy && move(job->world, position, copy)) && set_group(job, index, PATCH_BLOCKED))
			g_array_append_vals(blockers, position, 1);
	}
}

/* Reads `size` bytes, and more if they are there. Leaves the window empty on failure. */
static void fill_window(const StopWorld *world, GByteArray *window, uint64_t start, size_t size)
{
	g_byte_array_set_size(window, (guint)MAX(size, CHECKED_BYTES));
	if (!stop_world_read(world, start, window->data, window->len))
		g_byte_array_set_size(window,
		                      stop_world_read(world, start, window->data, size) ? (guint)size : 0);
}

/* The units are in order, so one read serves many. */
void patching_check(const StopWorld *world, const Plan *plan, uint64_t bias, const char **failures)
{
	g_autoptr(GByteArray) window = g_byte_array_new();
	g_autoptr(GArray) shared = shared_code_list(world);
	uint64_t window_start = 0;

	for (uint32_t i = 0; i < plan->units->len; i++) {
		const PatchUnit *unit = plan->units->pdata[i];
		uint64_t start = unit->range.start + bias;
		size_t size = 0;
		const void *expected = g_bytes_get_data(unit->code, &size);

		if (start + size > window_start + window->len) {
			window_start = start;
			fill_window(world, window, start, size);
		}
		if (window->len == 0 || memcmp(window->data + (start - window_start), expected, size) != 0)
			failures[i] =
			    "its code in memory is not that of its file; something else has patched it";
		else if (shared_code_overlaps(shared, start, size))
			failures[i] = "its code is in memory that other processes may share";
	}
}

void patching_put_in(StopWorld *world, const Plan *plan, uint64_t bias, uint64_t area,
                     const GArray *patches, bool is_fresh, const char **failures)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(world), world->pid, false);
	g_autofree uint8_t *states = g_new0(uint8_t, patches->len);
	PatchJob job = {
		world, (const void *)patches->data, states, patches->len, true, !is_fresh, NULL
	};

	for (uint32_t i = 0; i < job.count; i++)
		states[i] = failures[job.patches[i].group] ? PATCH_FAILED : PATCH_DUE;
	for (int round = 0; round < ROUNDS_MAX; round++) {
		g_autoptr(GArray) blockers = g_array_new(FALSE, FALSE, sizeof(ThreadPosition));

		clear_the_way(&job, plan, bias, maps ? areas_find(maps->areas, area) : NULL, failures,
		              blockers);
		if (write_due(&job) || !run_blockers(world, blockers, round))
			break;
	}
	for (uint32_t i = 0; i < job.count; i++) {
		const char **failure = &failures[job.patches[i].group];
		if (states[i] != PATCH_DONE && !*failure)
			*failure =
			    states[i] == PATCH_FAILED
			        ? "its code cannot be written"
			        : "a thread stayed in it that could not be moved, as one in a signal handler";
	}
}

/* Moves threads off islands, the only patches that do not start at an original instruction. */
static void clear_islands(const PatchJob *job, const ProbeArea *area, const GArray *positions,
                          GArray *blockers)
{
	for (uint32_t i = 0; i < positions->len; i++) {
		ThreadPosition *position = &g_array_index(positions, ThreadPosition, i);
		const AreaPatch *patch = area_find_patch(area, position->pc);
		uint8_t bytes[PATCH_BYTES_MAX];

		if (!patch || patch->original == patch->address ||
		    !stop_world_read(job->world, patch->address, bytes, patch->size) ||
		    memcmp(bytes, patch->after, patch->size) != 0)
			continue;
		if (!move(job->world, position, patch->original) &&
		    set_group(job, patch->group, PATCH_BLOCKED))
			g_array_append_vals(blockers, position, 1);
	}
}

/* `positions` are found if they are needed, and kept until a thread runs. */
static bool take_out_area(StopWorld *world, const ProbeArea *area, const GArray *shared,
                          bool spares_last, GArray **positions)
{
	g_autofree uint8_t *states = g_new0(uint8_t, area->header.patch_count);
	PatchJob job = { world, area->patches, states, area->header.patch_count, false, true, shared };
	bool has_islands = false;

	for (uint32_t i = 0; i < job.count; i++) {
		has_islands |= job.patches[i].original != job.patches[i].address;
		states[i] = spares_last && job.patches[i].goes_last ? PATCH_DONE : PATCH_DUE;
	}
	for (int round = 0; round < ROUNDS_MAX; round++) {
		g_autoptr(GArray) blockers = g_array_new(FALSE, FALSE, sizeof(ThreadPosition));

		if (has_islands) {
			*positions = *positions ? *positions : find_positions(world);
			clear_islands(&job, area, *positions, blockers);
		}
		/* A sleeper that keeps waking must not keep the probes in for good. */
		job.checks_sleepers = round + 1 < ROUNDS_MAX;
		if (write_due(&job))
			return job.count == 0 || !memchr(states, PATCH_FAILED, job.count);
		g_clear_pointer(positions, g_array_unref);
		if (!run_blockers(world, blockers, round))
			break;
	}
	return false;
}

bool patching_take_out(StopWorld *world, const GPtrArray *areas, const GArray *shared,
                       bool spares_last)
{
	g_autoptr(GArray) positions = NULL;
	bool restored = true;

	for (uint32_t i = 0; i < areas->len; i++)
		restored &= take_out_area(world, areas->pdata[i], shared, spares_last, &positions);
	return restored;
}

/* Returns whether the position is, or now is, outside the areas. */
static bool move_out(const StopWorld *world, ThreadPosition *position, const GPtrArray *areas)
{
	const ProbeArea *area = areas_find(areas, position->pc);
	const AreaMark *mark = area ? area_find_mark(area, position->pc) : NULL;

	if (!mark || mark->kind != MARK_COPY || area->header.address + mark->offset != position->pc)
		return !area;
	return move(world, position, mark->original);
}

bool patching_evacuate(StopWorld *world, const GPtrArray *areas)
{
	for (int round = 0; round < ROUNDS_MAX; round++) {
		g_autoptr(GArray) positions = find_positions(world);
		bool is_intact = stop_world_is_intact(world);

		for (uint32_t i = positions->len; i-- > 0;)
			if (move_out(world, &g_array_index(positions, ThreadPosition, i), areas))
				g_array_remove_index_fast(positions, i);
		if (positions->len == 0 && is_intact)
			return true;
		if (!run_blockers(world, positions, round))
			break;
	}
	return false;
}
