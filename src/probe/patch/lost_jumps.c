#include "probe/patch/lost_jumps.h"

#include "os/memory.h"

static const AreaPatch *patch_at(const StubArea *stubs, guint index)
{
	return &g_array_index(stubs->patches, AreaPatch, index);
}

/* Code is replaced by the page, so one jump of each size answers for the others in its page. */
static bool stands_for_its_page(const StubArea *stubs, guint index)
{
	const AreaPatch *patch = patch_at(stubs, index);

	return index == 0 || patch[-1].size != patch->size ||
	       patch[-1].address / PAGE_BYTES != patch->address / PAGE_BYTES;
}

bool lost_jumps_any_left(const StubArea *stubs, pid_t tid)
{
	for (guint i = 0; i < stubs->patches->len; i++) {
		const AreaPatch *patch = patch_at(stubs, i);
		uint8_t bytes[PATCH_BYTES_MAX];

		if (stands_for_its_page(stubs, i) &&
		    memory_read_all(tid, patch->address, bytes, patch->size) &&
		    patching_is_long_jump_in(patch, bytes))
			return true;
	}
	return false;
}

typedef enum { JUMP_IN, JUMP_LOST, JUMP_OVERWRITTEN, JUMP_WITHOUT_MODULE } JumpState;

static JumpState state_of(const StubArea *stubs, const AreaPatch *patch, const Maps *maps,
                          pid_t tid)
{
	const CodeMapping *mapping = maps_find_code(maps, patch->address);
	uint8_t bytes[PATCH_BYTES_MAX];

	if (!mapping || mapping->module != stubs->plan->module || mapping->bias != stubs->bias ||
	    !memory_read_all(tid, patch->address, bytes, patch->size))
		return JUMP_WITHOUT_MODULE;
	if (memcmp(bytes, patch->after, patch->size) == 0)
		return JUMP_IN;
	return memcmp(bytes, patch->before, patch->size) == 0 ? JUMP_LOST : JUMP_OVERWRITTEN;
}

static bool has_jump(const StubArea *stubs, const Maps *maps, pid_t tid, JumpState state)
{
	for (guint i = 0; i < stubs->patches->len; i++)
		if (stands_for_its_page(stubs, i) &&
		    state_of(stubs, patch_at(stubs, i), maps, tid) == state)
			return true;
	return false;
}

bool lost_jumps_exist(const StubArea *stubs, const Maps *maps, pid_t tid)
{
	return !stubs->was_unloaded && has_jump(stubs, maps, tid, JUMP_LOST);
}

bool lost_jumps_spot_check(const StubArea *stubs, const Maps *maps, pid_t tid, uint64_t turn)
{
	guint count = stubs->patches->len;

	return count > 0 && !stubs->was_unloaded &&
	       state_of(stubs, patch_at(stubs, (guint)(turn % count)), maps, tid) == JUMP_LOST;
}

bool lost_jumps_note_loading(StubArea *stubs, const Maps *maps, pid_t tid)
{
	bool has_none = stubs->patches->len > 0 && !lost_jumps_any_left(stubs, tid);

	stubs->was_unloaded =
	    has_none && (stubs->was_unloaded ||
	                 state_of(stubs, patch_at(stubs, 0), maps, tid) == JUMP_WITHOUT_MODULE);
	return has_none && !stubs->was_unloaded;
}

bool lost_jumps_were_overwritten(const StubArea *stubs, const Maps *maps, pid_t tid)
{
	return has_jump(stubs, maps, tid, JUMP_OVERWRITTEN);
}

/* `failures` is by unit, and NULL for those to be written. */
static void write_again(const StubArea *stubs, StopWorld *world, const char **failures)
{
	patching_check(world, stubs->plan, stubs->bias, failures);
	patching_put_in(world, stubs->plan, stubs->bias, stubs->area.start, stubs->patches, false,
	                failures);
}

uint32_t lost_jumps_repair(const StubArea *stubs, const Maps *maps, pid_t tid, StopWorld *world)
{
	const GPtrArray *units = stubs->plan->units;
	g_autofree const char **failures = g_new(const char *, units->len);
	static const char is_not_lost[] = "";
	uint32_t tasks = 0;

	for (guint i = 0; i < units->len; i++)
		failures[i] = is_not_lost;
	for (guint i = 0; i < stubs->patches->len; i++) {
		const AreaPatch *patch = patch_at(stubs, i);
		if (state_of(stubs, patch, maps, tid) != JUMP_LOST)
			continue;
		Probe *probe = ((const PatchUnit *)units->pdata[patch->group])->probe;

		failures[patch->group] = NULL;
		if (probe) {
			probe->reading.was_placed_late = probe->has_changed = true;
			tasks |= probe->planned;
		}
	}
	if (world)
		write_again(stubs, world, failures);
	return tasks;
}
