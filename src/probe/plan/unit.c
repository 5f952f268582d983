#include "probe/plan/unit.h"

#include "arch/stubs.h"
#include "module/address_search.h"

enum { PADDING_MAX_BYTES = 32, BYTE_ENTERED = BYTE_FOREIGN | BYTE_IN_TABLE | BYTE_TAKEN };

Step *unit_find_step(const Unit *unit, uint64_t address)
{
	Step *step = last_starting_by(unit->steps, address);

	return step && step->instruction.address == address ? step : NULL;
}

static bool is_inside(const Unit *unit, uint64_t address)
{
	return address >= unit->range.start && address < unit->range.end;
}

static bool decode_steps(Unit *unit, Code code)
{
	Step step = { .entry_cell = NO_CELL, .fall_cell = NO_CELL, .jump_cell = NO_CELL };
	size_t size = unit->range.end - unit->range.start, at = 0;

	for (code.size = MIN(code.size, size); instruction_decode(&code, at, &step.instruction);
	     at += step.instruction.size)
		g_array_append_val(unit->steps, step);
	return at == size && size > 0;
}

/* A jump to the start is a loop, unless the function has given up its frame to call itself. */
static bool jumps_within(const Unit *unit, uint32_t index)
{
	const Instruction *jump = &step_at(unit, index)->instruction;

	if ((jump->flow != FLOW_JUMP && jump->flow != FLOW_BRANCH) || !is_inside(unit, jump->target))
		return false;
	while (jump->target == unit->range.start && index-- > 0 &&
	       step_at(unit, index)->instruction.flow == FLOW_PLAIN)
		if (step_at(unit, index)->instruction.shrinks_stack)
			return false;
	return true;
}

/* A jump can skip a prefix, and so lead into an instruction. */
static void mark_targets(Unit *unit, const BranchTargets *targets)
{
	for (uint32_t i = 0; i < unit->steps->len; i++) {
		Step *step = step_at(unit, i);
		const Instruction *instruction = &step->instruction;

		if (branch_targets_at(targets, instruction->address) & BYTE_ENTERED ||
		    (i > 0 && instruction_comes_back(&step[-1].instruction)))
			step->flags |= STEP_ENTRY;
		for (uint8_t k = 1; k < instruction->size; k++)
			unit->jumps_astray |=
			    branch_targets_at(targets, instruction->address + k) & BYTE_FOREIGN;
		if (!jumps_within(unit, i))
			continue;
		step->flags |= STEP_WITHIN;
		Step *target = unit_find_step(unit, instruction->target);
		if (target)
			target->flags |= STEP_LEADER;
		unit->jumps_astray |= !target;
	}
}

/* Code that nothing is known to lead to must have a way in that is not known. */
static void mark_unreached(Unit *unit)
{
	bool reached = false;

	for (uint32_t i = 0; i < unit->steps->len; i++) {
		Step *step = step_at(unit, i);

		if (!reached && !(step->flags & (STEP_ENTRY | STEP_LEADER)))
			step->flags |= step->instruction.is_filler && i > 0 ? STEP_DEAD : STEP_ENTRY;
		reached = !(step->flags & STEP_DEAD) && instruction_goes_on(&step->instruction);
	}
}

/* In doubt an indirect jump stays within its function: the call is then untimed, not mistimed. */
static void mark_exits(Unit *unit, const BranchTargets *targets, const Code *code)
{
	unsigned inside = 0;

	for (uint32_t i = 1; i < unit->steps->len; i++)
		inside |= branch_targets_at(targets, step_at(unit, i)->instruction.address);
	for (uint32_t i = 0; i < unit->steps->len; i++) {
		Step *step = step_at(unit, i);
		const Instruction *instruction = &step->instruction;
		bool leaves = instruction->flow == FLOW_RETURN;

		if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
			leaves = !(step->flags & STEP_WITHIN);
		if (instruction->flow == FLOW_JUMP_INDIRECT) {
			bool is_switch =
			    instruction_is_switch(code, instruction, i ? &step[-1].instruction : NULL);
			unit->jumps_blindly |= is_switch && !(inside & (BYTE_IN_TABLE | BYTE_TAKEN));
			leaves = !is_switch && (instruction->relative_at || !(inside & BYTE_TAKEN));
		}
		step->flags |= leaves ? STEP_LEAVES : 0;
	}
}

static uint64_t find_room_end(const Unit *unit, const BranchTargets *targets, const Code *code)
{
	const Step *last = step_at(unit, unit->steps->len - 1);
	uint64_t end = unit->range.end;
	Instruction filler;

	if (!(last->flags & STEP_DEAD) && instruction_goes_on(&last->instruction))
		return end;
	while (end < unit->range.end + PADDING_MAX_BYTES &&
	       instruction_decode(code, end - code->address, &filler) && filler.is_filler &&
	       !((branch_targets_at(targets, end) | branch_targets_at(targets, end + filler.size - 1)) &
	         (BYTE_COVERED | BYTE_FOREIGN)))
		end += filler.size;
	return end;
}

const char *unit_read(const BranchTargets *targets, Extent range, Unit **made)
{
	Unit *unit = *made = g_new0(Unit, 1);
	Code code = branch_targets_code(targets, range.start);

	unit->range = range;
	unit->steps = g_array_new(FALSE, FALSE, sizeof(Step));
	unit->sites = g_array_new(FALSE, FALSE, sizeof(Site));
	if (!(branch_targets_at(targets, range.start) & BYTE_STARTS) || !decode_steps(unit, code))
		return "it has bytes that are no known instruction";
	unit->takes_flags = branch_targets_takes_flags(targets, range.start);
	mark_targets(unit, targets);
	mark_unreached(unit);
	mark_exits(unit, targets, &code);
	unit->room_end = find_room_end(unit, targets, &code);
	return NULL;
}

void unit_free(Unit *unit)
{
	if (!unit)
		return;
	g_clear_pointer(&unit->code, g_bytes_unref);
	g_array_unref(unit->steps);
	g_array_unref(unit->sites);
	g_free(unit);
}

bool unit_endangers(const Unit *unit, uint64_t address)
{
	size_t changed = unit->form == FORM_WHOLE ? g_bytes_get_size(unit->code) : NEAR_JUMP_BYTES;

	if (unit->form == FORM_FIRST_CALL || address - unit->range.start >= changed)
		return false;
	const Step *step = unit_find_step(unit, address);

	return !step || !(step->flags & (STEP_ENTRY | STEP_STAYS));
}
