#include "probe/plan/jump_sites.h"

#include <string.h>

#include "arch/stubs.h"

enum { ENTRY_INSNS_MAX = 24 };

#define TOO_TIGHT "it has no room for a jump at each place that calls or jumps come back to"

/* Why an instruction must be run where it is, or NULL. */
static const char *why_immovable(const CodeScan *scan, const Instruction *instruction)
{
	if (instruction->flow == FLOW_FIXED)
		return "it has an instruction that cannot be moved";
	/* The instruction before a sequence arms it, and that before its abort handler is a
	 * signature. */
	if ((code_scan_flags(scan, instruction->address) |
	     code_scan_flags(scan, instruction->address + instruction->size)) &
	    BYTE_RESTARTABLE)
		return "it has a restartable sequence (rseq), which the kernel guards by its address";
	if (scan->throws_on_faults && instruction->may_fault)
		return "a fault in it may throw (Ada, -fnon-call-exceptions), which fails in a copy";
	return NULL;
}

static void keep_code(PatchUnit *unit, const CodeScan *scan, uint64_t end)
{
	unit->code =
	    g_bytes_new(code_scan_bytes(scan, unit->range.start).bytes, end - unit->range.start);
}

static bool leads_into(const PatchUnit *unit, const CodeScan *scan, uint64_t start, uint64_t end)
{
	for (uint64_t address = start + 1; address < end; address++)
		if (code_scan_flags(scan, address) & BYTE_FOREIGN)
			return true;
	for (uint32_t i = 0; i < unit->insns->len; i++) {
		const Instruction *jump = &insn_at(unit, i)->decoded;
		if (insn_at(unit, i)->flags & INSN_JUMPS_WITHIN && jump->target - start < end - start)
			return true;
	}
	return false;
}

/* Keeps the first `count` instructions, in a new array: truncating would not free any memory. */
static void keep_insns(PatchUnit *unit, const CodeScan *scan, uint32_t count, uint64_t least_end)
{
	GArray *kept = g_array_sized_new(FALSE, FALSE, sizeof(PatchInsn), count);
	const Instruction *last = &insn_at(unit, count - 1)->decoded;

	keep_code(unit, scan, MAX(last->address + last->size, least_end));
	g_array_append_vals(kept, unit->insns->data, count);
	g_array_unref(unit->insns);
	unit->insns = kept;
}

bool jump_sites_divert_first_call(PatchUnit *unit, const CodeScan *scan)
{
	for (uint32_t i = 0; i < MIN(unit->insns->len, ENTRY_INSNS_MAX) && !unit->has_misaligned_jump;
	     i++) {
		const PatchInsn *insn = insn_at(unit, i);

		if (insn->flags & INSN_LEADER || (i > 0 && insn->flags & INSN_ENTRY))
			return false;
		if (insn->decoded.flow == FLOW_CALL && insn->decoded.size == NEAR_JUMP_BYTES) {
			if (code_scan_reads_cpu_flags(scan, insn->decoded.target))
				return false;
			g_array_append_vals(unit->sites, &(JumpSite){ insn->decoded.address, 0, i }, 1);
			keep_insns(unit, scan, i + 1, 0);
			unit->form = FORM_FIRST_CALL;
			return true;
		}
		if (insn->decoded.flow != FLOW_PLAIN)
			return false;
	}
	return false;
}

/* Moving more instructions than needed often reaches a jump or return, and saves the jump back. */
static uint32_t extend_moved_insns(const PatchUnit *unit, const CodeScan *scan, uint32_t count)
{
	for (; count < MIN(unit->insns->len, ENTRY_INSNS_MAX); count++) {
		const PatchInsn *last = insn_at(unit, count - 1), *next = last + 1;

		if (!instruction_goes_on(&last->decoded) || last->flags & INSN_PADDING ||
		    instruction_comes_back(&last->decoded) || instruction_comes_back(&next->decoded) ||
		    why_immovable(scan, &next->decoded) || next->decoded.flow == FLOW_HALT)
			break;
	}
	return count;
}

const char *jump_sites_move_entry(PatchUnit *unit, const CodeScan *scan)
{
	uint64_t start = unit->range.start, needed = start + NEAR_JUMP_BYTES;
	uint32_t count = 0;

	if (unit->room_end < needed)
		return "it is shorter than a jump, with no padding after it";
	for (; count < unit->insns->len && insn_at(unit, count)->decoded.address < needed; count++) {
		const PatchInsn *insn = insn_at(unit, count);

		if ((count > 0 && insn->flags & INSN_ENTRY) || insn->decoded.flow == FLOW_SYSCALL)
			return TOO_TIGHT;
		const char *reason = why_immovable(scan, &insn->decoded);
		if (reason)
			return reason;
	}
	if (leads_into(unit, scan, start, needed))
		return "a jump leads into its first bytes";
	g_array_append_vals(unit->sites, &(JumpSite){ .address = start }, 1);
	keep_insns(unit, scan, extend_moved_insns(unit, scan, count), needed);
	unit->form = FORM_ENTRY;
	return NULL;
}

typedef struct {
	PatchUnit *unit;
	const CodeScan *scan;
	bool *taken; /* which bytes of the unit are in use */
	bool counts_lines, moves_calls;
} SiteLayout;

static bool *taken_at(const SiteLayout *layout, uint64_t address)
{
	return &layout->taken[address - layout->unit->range.start];
}

static void take(const SiteLayout *layout, uint64_t address, size_t size)
{
	memset(taken_at(layout, address), true, size);
}

/* The room for a jump at an entry: up to five bytes, ending at the next entry or at an instruction
 * that stays, which is then the `obstacle`. */
static uint64_t measure_room(const PatchUnit *unit, uint32_t first, PatchInsn **obstacle)
{
	uint64_t start = insn_at(unit, first)->decoded.address;

	*obstacle = NULL;
	for (uint32_t i = first; i < unit->insns->len; i++) {
		PatchInsn *insn = insn_at(unit, i);
		uint64_t room = insn->decoded.address - start;

		if (room >= NEAR_JUMP_BYTES)
			break;
		if (i > first && insn->flags & INSN_ENTRY)
			return room;
		if (insn->flags & INSN_STAYS) {
			*obstacle = insn;
			return room;
		}
	}
	return MIN(unit->room_end - start, NEAR_JUMP_BYTES);
}

/* Whether an entry needs no jump: its instruction halts, or leads straight to the next entry. */
static bool may_stay(const SiteLayout *layout, uint32_t index)
{
	const PatchUnit *unit = layout->unit;
	const PatchInsn *insn = insn_at(unit, index);
	bool is_last = index + 1 == unit->insns->len;

	if (index == 0 && unit->entry_hook)
		return false;
	if (insn->decoded.flow == FLOW_HALT || (is_last && insn->decoded.is_filler))
		return true;
	return !layout->counts_lines &&
	       (insn->flags & INSN_STAYS ||
	        (insn->decoded.flow == FLOW_PLAIN && !is_last && insn[1].flags & INSN_ENTRY));
}

/* Whether only the function's own indirect jumps lead to an entry. Their copies can then check for
 * its address, so it needs no jump. */
static bool may_be_redirected(const SiteLayout *layout, uint32_t index)
{
	const PatchUnit *unit = layout->unit;
	const PatchInsn *insn = insn_at(unit, index);
	unsigned ways = code_scan_flags(layout->scan, insn->decoded.address);

	return index > 0 && ways & (BYTE_IN_TABLE | BYTE_TAKEN) && !(ways & BYTE_FOREIGN) &&
	       !instruction_comes_back(&insn[-1].decoded);
}

static bool place_site(const SiteLayout *layout, uint32_t index)
{
	PatchInsn *insn = insn_at(layout->unit, index), *obstacle = NULL;
	uint64_t room = measure_room(layout->unit, index, &obstacle);

	if (room < NEAR_JUMP_BYTES && may_stay(layout, index)) {
		insn->flags |= INSN_STAYS;
		return true;
	}
	if (room < SHORT_JUMP_BYTES && obstacle && obstacle->decoded.flow != FLOW_SYSCALL) {
		obstacle->flags &= ~(uint32_t)INSN_STAYS;
		room = measure_room(layout->unit, index, &obstacle);
	}
	if (room < SHORT_JUMP_BYTES && may_be_redirected(layout, index))
		insn->flags |= INSN_STAYS | INSN_REDIRECTED;
	if (room < SHORT_JUMP_BYTES)
		return insn->flags & INSN_REDIRECTED;
	JumpSite site = { insn->decoded.address, room < NEAR_JUMP_BYTES, index };
	take(layout, site.address, site.island ? SHORT_JUMP_BYTES : NEAR_JUMP_BYTES);
	g_array_append_val(layout->unit->sites, site);
	return true;
}

/* Takes the lowest free bytes in reach, which leaves the most for later sites. */
static bool place_island(const SiteLayout *layout, JumpSite *site)
{
	const PatchUnit *unit = layout->unit;
	uint64_t from = site->address + SHORT_JUMP_BYTES;
	uint64_t first = from - MIN(from - unit->range.start, SHORT_JUMP_REACH);

	for (uint64_t at = first;
	     at <= from + SHORT_JUMP_REACH && at + NEAR_JUMP_BYTES <= unit->room_end; at++) {
		/* Unwinders look up the last byte of a call, which must not pass for an island. */
		if (memchr(taken_at(layout, at), true, NEAR_JUMP_BYTES) || at + 1 == unit->range.end)
			continue;
		take(layout, site->island = at, NEAR_JUMP_BYTES);
		return true;
	}
	return false;
}

static bool lay_out(const SiteLayout *layout)
{
	PatchUnit *unit = layout->unit;

	memset(layout->taken, false, unit->room_end - unit->range.start);
	g_array_set_size(unit->sites, 0);
	for (PatchInsn *insn = insn_at(unit, 0), *end = insn + unit->insns->len; insn < end; insn++) {
		bool stays = insn->decoded.flow == FLOW_SYSCALL ||
		             (instruction_comes_back(&insn->decoded) && !layout->moves_calls);
		insn->flags =
		    (insn->flags & ~(uint32_t)(INSN_STAYS | INSN_REDIRECTED)) | (stays ? INSN_STAYS : 0);
	}
	for (uint32_t i = 0; i < unit->insns->len; i++)
		if (insn_at(unit, i)->flags & INSN_ENTRY && !place_site(layout, i))
			return false;
	for (const PatchInsn *insn = insn_at(unit, 0), *end = insn + unit->insns->len; insn < end;
	     insn++)
		if (insn->flags & INSN_STAYS)
			take(layout, insn->decoded.address, insn->decoded.size);
	for (uint32_t i = 0; i < unit->sites->len; i++) {
		JumpSite *site = &g_array_index(unit->sites, JumpSite, i);
		if (site->island && !place_island(layout, site))
			return false;
	}
	return true;
}

const char *jump_sites_move_whole(PatchUnit *unit, const CodeScan *scan, bool counts_lines)
{
	g_autofree bool *taken = g_new(bool, unit->room_end - unit->range.start);

	if (unit->has_misaligned_jump)
		return "a jump leads into the middle of one of its instructions";
	if (unit->has_unknown_jump)
		return "the targets of one of its jumps cannot be found";
	for (uint32_t i = 0; i < unit->insns->len; i++) {
		const char *reason = why_immovable(scan, &insn_at(unit, i)->decoded);
		if (reason)
			return reason;
	}
	/* A call that is moved costs a mispredicted return, but frees its bytes. */
	bool fits = lay_out(&(SiteLayout){ unit, scan, taken, counts_lines, .moves_calls = false }) ||
	            lay_out(&(SiteLayout){ unit, scan, taken, counts_lines, .moves_calls = true });
	if (fits) {
		unit->form = FORM_WHOLE;
		keep_code(unit, scan, unit->room_end);
		return NULL;
	}
	g_array_set_size(unit->sites, 0);
	for (uint32_t i = 0; i < unit->insns->len; i++)
		insn_at(unit, i)->flags &= ~(uint32_t)(INSN_STAYS | INSN_REDIRECTED);
	return TOO_TIGHT;
}
