#include "unwind/probes.h"

static void add_probe_frame(const ProbeArea *area, CallChain *chain)
{
	GArray *frames = chain->frames;
	CodeAddress probe = { area->probe, 0 };

	if (frames->len == 0 ||
	    g_array_index(frames, CodeAddress, frames->len - 1).module != probe.module)
		g_array_append_val(frames, probe);
}

static bool is_in_agent(const ProbeArea *area, uint64_t address)
{
	const AreaHeader *header = &area->header;

	return area->agent && address - header->address - header->image_offset < header->image_size;
}

static bool move_to(StackWalk *walk, WalkPosition *at, uint64_t pc, uint64_t sp)
{
	Registers registers = walk_registers(walk);

	registers_set(&registers, REGISTER_PC, pc);
	registers_set(&registers, REGISTER_SP, sp);
	*at = (WalkPosition){ pc, sp, .interrupted = true };
	return walk_restart(walk, &registers);
}

static bool leave_patch(StackWalk *walk, WalkPosition *at)
{
	uint64_t pc = at->pc;

	return maps_span_undo_patch(walk->maps, &pc) && (pc == at->pc || move_to(walk, at, pc, at->sp));
}

bool probes_leave_stub(StackWalk *walk, WalkPosition *at, CallChain *chain)
{
	uint64_t address = at->interrupted ? at->pc : at->pc - 1;
	const ProbeArea *area = maps_span_find_area(walk->maps, address);
	if (!area)
		return !at->interrupted || leave_patch(walk, at);
	if (is_in_agent(area, address))
		return true;
	const AreaMark *mark = area_find_mark(area, address);

	if (!mark || mark->kind == MARK_HOOK)
		add_probe_frame(area, chain);
	return mark && move_to(walk, at, mark->original, at->sp + mark->depth);
}

bool probes_note_agent(const StackWalk *walk, uint64_t address, CallChain *chain)
{
	const ProbeArea *area = maps_span_find_area(walk->maps, address);

	if (area)
		add_probe_frame(area, chain);
	return area != NULL;
}
