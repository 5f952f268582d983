#include "probe/plan/patch_unit.h"

#include "arch/stubs.h"
#include "module/address_search.h"

enum { PADDING_MAX_BYTES = 32, BYTE_ENTERED = BYTE_FOREIGN | BYTE_IN_TABLE | BYTE_TAKEN };

PatchInsn *patch_unit_find_insn(const PatchUnit *unit, uint64_t address)
{
	PatchInsn *insn = address_search_last(unit->insns, address);

	return insn && insn->decoded.address == address ? insn : NULL;
}

static bool decode_insns(PatchUnit *unit, Code code)
{
	PatchInsn insn = { .entry_cell = NO_CELL, .fall_cell = NO_CELL, .jump_cell = NO_CELL };
	size_t size = unit->range.end - unit->range.start, at = 0;

	for (code.size = MIN(code.size, size); instruction_decode(&code, at, &insn.decoded);
	     at += insn.decoded.size)
		g_array_append_val(unit->insns, insn);
	return at == size && size > 0;
}

/* A jump to the start is a loop, unless the frame was popped first: then it is a tail call. */
static bool jumps_within(const PatchUnit *unit, uint32_t index)
{
	const Instruction *jump = &insn_at(unit, index)->decoded;

	if ((jump->flow != FLOW_JUMP && jump->flow != FLOW_BRANCH) ||
	    !extent_has(unit->range, jump->target))
		return false;
	while (jump->target == unit->range.start && index-- > 0 &&
	       insn_at(unit, index)->decoded.flow == FLOW_PLAIN)
		if (insn_at(unit, index)->decoded.shrinks_stack)
			return false;
	return true;
}

/* Marks entries and leaders. A jump can skip a prefix, and so lead into an instruction. */
static void mark_targets(PatchUnit *unit, const CodeScan *scan)
{
	for (uint32_t i = 0; i < unit->insns->len; i++) {
		PatchInsn *insn = insn_at(unit, i);
		const Instruction *instruction = &insn->decoded;

		if (code_scan_flags(scan, instruction->address) & BYTE_ENTERED ||
		    (i > 0 && instruction_comes_back(&insn[-1].decoded)))
			insn->flags |= INSN_ENTRY;
		for (uint8_t k = 1; k < instruction->size; k++)
			unit->has_misaligned_jump |=
			    code_scan_flags(scan, instruction->address + k) & BYTE_FOREIGN;
		if (!jumps_within(unit, i))
			continue;
		insn->flags |= INSN_JUMPS_WITHIN;
		PatchInsn *target = patch_unit_find_insn(unit, instruction->target);
		if (target)
			target->flags |= INSN_LEADER;
		unit->has_misaligned_jump |= !target;
	}
}

/* Code that nothing is known to lead to, unless it is padding, must have an unknown entry. */
static void mark_unreached(PatchUnit *unit)
{
	bool reached = false;

	for (uint32_t i = 0; i < unit->insns->len; i++) {
		PatchInsn *insn = insn_at(unit, i);

		if (!reached && !(insn->flags & (INSN_ENTRY | INSN_LEADER)))
			insn->flags |= insn->decoded.is_filler && i > 0 ? INSN_PADDING : INSN_ENTRY;
		reached = !(insn->flags & INSN_PADDING) && instruction_goes_on(&insn->decoded);
	}
}

/* In doubt, an indirect jump counts as no exit: the call then goes untimed rather than mistimed. */
static void mark_exits(PatchUnit *unit, const CodeScan *scan, const Code *code)
{
	unsigned inside = 0;

	for (uint32_t i = 1; i < unit->insns->len; i++)
		inside |= code_scan_flags(scan, insn_at(unit, i)->decoded.address);
	for (uint32_t i = 0; i < unit->insns->len; i++) {
		PatchInsn *insn = insn_at(unit, i);
		const Instruction *instruction = &insn->decoded;
		bool leaves = instruction->flow == FLOW_RETURN;

		if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
			leaves = !(insn->flags & INSN_JUMPS_WITHIN);
		if (instruction->flow == FLOW_JUMP_INDIRECT) {
			bool is_switch = instruction_is_switch(code, instruction, i ? &insn[-1].decoded : NULL);
			unit->has_unknown_jump |= is_switch && !(inside & (BYTE_IN_TABLE | BYTE_TAKEN));
			leaves = !is_switch && (instruction->relative_at || !(inside & BYTE_TAKEN));
		}
		insn->flags |= leaves ? INSN_EXITS : 0;
	}
}

static uint64_t find_room_end(const PatchUnit *unit, const CodeScan *scan, const Code *code)
{
	const PatchInsn *last = insn_at(unit, unit->insns->len - 1);
	uint64_t end = unit->range.end;
	Instruction filler;

	if (!(last->flags & INSN_PADDING) && instruction_goes_on(&last->decoded))
		return end;
	while (end < unit->range.end + PADDING_MAX_BYTES &&
	       instruction_decode(code, end - code->address, &filler) && filler.is_filler &&
	       !((code_scan_flags(scan, end) | code_scan_flags(scan, end + filler.size - 1)) &
	         (BYTE_COVERED | BYTE_FOREIGN)))
		end += filler.size;
	return end;
}

const char *patch_unit_read(const CodeScan *scan, Extent range, PatchUnit **made)
{
	PatchUnit *unit = *made = g_new0(PatchUnit, 1);
	Code code = code_scan_bytes(scan, range.start);

	unit->range = range;
	unit->insns = g_array_new(FALSE, FALSE, sizeof(PatchInsn));
	unit->sites = g_array_new(FALSE, FALSE, sizeof(JumpSite));
	if (!(code_scan_flags(scan, range.start) & BYTE_STARTS) || !decode_insns(unit, code))
		return "it has bytes that are no known instruction";
	unit->reads_cpu_flags = code_scan_reads_cpu_flags(scan, range.start);
	unit->has_unknown_jump = scan->lacks_jump_tables;
	mark_targets(unit, scan);
	mark_unreached(unit);
	mark_exits(unit, scan, &code);
	unit->room_end = find_room_end(unit, scan, &code);
	return NULL;
}

void patch_unit_free(PatchUnit *unit)
{
	if (!unit)
		return;
	g_clear_pointer(&unit->code, g_bytes_unref);
	g_array_unref(unit->insns);
	g_array_unref(unit->sites);
	g_free(unit);
}

bool patch_unit_is_unsafe_at(const PatchUnit *unit, uint64_t address)
{
	size_t changed = unit->form == FORM_WHOLE ? g_bytes_get_size(unit->code) : NEAR_JUMP_BYTES;

	if (unit->form == FORM_FIRST_CALL || address - unit->range.start >= changed)
		return false;
	const PatchInsn *insn = patch_unit_find_insn(unit, address);

	return !insn || !(insn->flags & (INSN_ENTRY | INSN_STAYS));
}
