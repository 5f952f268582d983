/* Finds room in a unit for the jumps to its copy. */
#include <string.h>

#include "arch/stubs.h"
#include "probe/plan/unit.h"

enum { LEAD_STEPS_MAX = 24 };

#define TOO_TIGHT "it has no room for a jump at each place that calls or jumps come back to"

/* Why an instruction must be run where it is, or NULL. */
static const char *find_tie(const BranchTargets *targets, const Instruction *instruction)
{
	if (instruction->flow == FLOW_FIXED)
		return "it has an instruction that cannot be moved";
	/* What comes just before a sequence arms it, and before its abort handler is a signature. */
	if ((branch_targets_at(targets, instruction->address) |
	     branch_targets_at(targets, instruction->address + instruction->size)) &
	    BYTE_RESTARTABLE)
		return "it has a restartable sequence (rseq), which the kernel guards by its address";
	if (targets->throws_on_faults && instruction->may_fault)
		return "a fault in it may throw (Ada, -fnon-call-exceptions), which fails in a copy";
	return NULL;
}

static void keep_code(Unit *unit, const BranchTargets *targets, uint64_t end)
{
	unit->code =
	    g_bytes_new(branch_targets_code(targets, unit->range.start).bytes, end - unit->range.start);
}

static bool leads_into(const Unit *unit, const BranchTargets *targets, uint64_t start, uint64_t end)
{
	for (uint64_t address = start + 1; address < end; address++)
		if (branch_targets_at(targets, address) & BYTE_FOREIGN)
			return true;
	for (uint32_t i = 0; i < unit->steps->len; i++) {
		const Instruction *jump = &step_at(unit, i)->instruction;
		if (step_at(unit, i)->flags & STEP_WITHIN && jump->target - start < end - start)
			return true;
	}
	return false;
}

/* Truncating would keep the memory of all the others. */
static void keep_steps(Unit *unit, const BranchTargets *targets, uint32_t count, uint64_t least_end)
{
	GArray *kept = g_array_sized_new(FALSE, FALSE, sizeof(Step), count);
	const Instruction *last = &step_at(unit, count - 1)->instruction;

	keep_code(unit, targets, MAX(last->address + last->size, least_end));
	g_array_append_vals(kept, unit->steps->data, count);
	g_array_unref(unit->steps);
	unit->steps = kept;
}

bool unit_take_first_call(Unit *unit, const BranchTargets *targets)
{
	for (uint32_t i = 0; i < MIN(unit->steps->len, LEAD_STEPS_MAX) && !unit->jumps_astray; i++) {
		const Step *step = step_at(unit, i);

		if (step->flags & STEP_LEADER || (i > 0 && step->flags & STEP_ENTRY))
			return false;
		if (step->instruction.flow == FLOW_CALL && step->instruction.size == NEAR_JUMP_BYTES) {
			if (branch_targets_takes_flags(targets, step->instruction.target))
				return false;
			g_array_append_vals(unit->sites, &(Site){ step->instruction.address, 0, i }, 1);
			keep_steps(unit, targets, i + 1, 0);
			unit->form = FORM_FIRST_CALL;
			return true;
		}
		if (step->instruction.flow != FLOW_PLAIN)
			return false;
	}
	return false;
}

/* Copying more than must be moved often reaches a way out, which saves the jump back. */
static uint32_t count_lead(const Unit *unit, const BranchTargets *targets, uint32_t count)
{
	for (; count < MIN(unit->steps->len, LEAD_STEPS_MAX); count++) {
		const Step *last = step_at(unit, count - 1), *next = last + 1;

		if (!instruction_goes_on(&last->instruction) || last->flags & STEP_DEAD ||
		    instruction_comes_back(&last->instruction) ||
		    instruction_comes_back(&next->instruction) || find_tie(targets, &next->instruction) ||
		    next->instruction.flow == FLOW_HALT)
			break;
	}
	return count;
}

const char *unit_take_entry(Unit *unit, const BranchTargets *targets)
{
	uint64_t start = unit->range.start, needed = start + NEAR_JUMP_BYTES;
	uint32_t count = 0;

	if (unit->room_end < needed)
		return "it is shorter than a jump, with no padding after it";
	for (; count < unit->steps->len && step_at(unit, count)->instruction.address < needed;
	     count++) {
		const Step *step = step_at(unit, count);

		if ((count > 0 && step->flags & STEP_ENTRY) || step->instruction.flow == FLOW_SYSCALL)
			return TOO_TIGHT;
		const char *tie = find_tie(targets, &step->instruction);
		if (tie)
			return tie;
	}
	if (leads_into(unit, targets, start, needed))
		return "a jump leads into its first bytes";
	g_array_append_vals(unit->sites, &(Site){ .address = start }, 1);
	keep_steps(unit, targets, count_lead(unit, targets, count), needed);
	unit->form = FORM_ENTRY;
	return NULL;
}

typedef struct {
	Unit *unit;
	const BranchTargets *targets;
	bool *taken; /* by byte from the start */
	bool sees_all, moves_calls;
} Layout;

static bool *taken_at(const Layout *layout, uint64_t address)
{
	return &layout->taken[address - layout->unit->range.start];
}

static void take(const Layout *layout, uint64_t address, size_t size)
{
	memset(taken_at(layout, address), true, size);
}

/* Up to five bytes from an entry, to the next one or to an instruction that stays. */
static uint64_t measure_room(const Unit *unit, uint32_t first, Step **obstacle)
{
	uint64_t start = step_at(unit, first)->instruction.address;

	*obstacle = NULL;
	for (uint32_t i = first; i < unit->steps->len; i++) {
		Step *step = step_at(unit, i);
		uint64_t room = step->instruction.address - start;

		if (room >= NEAR_JUMP_BYTES)
			break;
		if (i > first && step->flags & STEP_ENTRY)
			return room;
		if (step->flags & STEP_STAYS) {
			*obstacle = step;
			return room;
		}
	}
	return MIN(unit->room_end - start, NEAR_JUMP_BYTES);
}

/* Whether an entry may do without a jump: its instruction leads straight to the next entry. */
static bool may_stay(const Layout *layout, uint32_t index)
{
	const Unit *unit = layout->unit;
	const Step *step = step_at(unit, index);
	bool is_last = index + 1 == unit->steps->len;

	if (index == 0 && unit->entry_hook)
		return false;
	if (step->instruction.flow == FLOW_HALT || (is_last && step->instruction.is_filler))
		return true;
	return !layout->sees_all &&
	       (step->flags & STEP_STAYS ||
	        (step->instruction.flow == FLOW_PLAIN && !is_last && step[1].flags & STEP_ENTRY));
}

/* Whether only its function's own indirect jumps lead to an entry, whose instruction can be run
 * where it is all the same. */
static bool may_be_sought(const Layout *layout, uint32_t index)
{
	const Unit *unit = layout->unit;
	const Step *step = step_at(unit, index);
	unsigned ways = branch_targets_at(layout->targets, step->instruction.address);

	return index > 0 && ways & (BYTE_IN_TABLE | BYTE_TAKEN) && !(ways & BYTE_FOREIGN) &&
	       !instruction_comes_back(&step[-1].instruction);
}

static bool place_site(const Layout *layout, uint32_t index)
{
	Step *step = step_at(layout->unit, index), *obstacle = NULL;
	uint64_t room = measure_room(layout->unit, index, &obstacle);

	if (room < NEAR_JUMP_BYTES && may_stay(layout, index)) {
		step->flags |= STEP_STAYS;
		return true;
	}
	if (room < SHORT_JUMP_BYTES && obstacle && obstacle->instruction.flow != FLOW_SYSCALL) {
		obstacle->flags &= ~(uint32_t)STEP_STAYS;
		room = measure_room(layout->unit, index, &obstacle);
	}
	if (room < SHORT_JUMP_BYTES && may_be_sought(layout, index))
		step->flags |= STEP_STAYS | STEP_SOUGHT;
	if (room < SHORT_JUMP_BYTES)
		return step->flags & STEP_SOUGHT;
	Site site = { step->instruction.address, room < NEAR_JUMP_BYTES, index };
	take(layout, site.address, site.island ? SHORT_JUMP_BYTES : NEAR_JUMP_BYTES);
	g_array_append_val(layout->unit->sites, site);
	return true;
}

/* The lowest that is in reach, which leaves the most for the sites after it. */
static bool place_island(const Layout *layout, Site *site)
{
	const Unit *unit = layout->unit;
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

static bool lay_out(const Layout *layout)
{
	Unit *unit = layout->unit;

	memset(layout->taken, false, unit->room_end - unit->range.start);
	g_array_set_size(unit->sites, 0);
	for (Step *step = step_at(unit, 0), *end = step + unit->steps->len; step < end; step++) {
		bool stays = step->instruction.flow == FLOW_SYSCALL ||
		             (instruction_comes_back(&step->instruction) && !layout->moves_calls);
		step->flags =
		    (step->flags & ~(uint32_t)(STEP_STAYS | STEP_SOUGHT)) | (stays ? STEP_STAYS : 0);
	}
	for (uint32_t i = 0; i < unit->steps->len; i++)
		if (step_at(unit, i)->flags & STEP_ENTRY && !place_site(layout, i))
			return false;
	for (const Step *step = step_at(unit, 0), *end = step + unit->steps->len; step < end; step++)
		if (step->flags & STEP_STAYS)
			take(layout, step->instruction.address, step->instruction.size);
	for (uint32_t i = 0; i < unit->sites->len; i++) {
		Site *site = &g_array_index(unit->sites, Site, i);
		if (site->island && !place_island(layout, site))
			return false;
	}
	return true;
}

const char *unit_take_whole(Unit *unit, const BranchTargets *targets, bool sees_all)
{
	g_autofree bool *taken = g_new(bool, unit->room_end - unit->range.start);

	if (unit->jumps_astray)
		return "a jump leads into the middle of one of its instructions";
	if (unit->jumps_blindly)
		return "the targets of one of its jumps cannot be found";
	for (uint32_t i = 0; i < unit->steps->len; i++) {
		const char *tie = find_tie(targets, &step_at(unit, i)->instruction);
		if (tie)
			return tie;
	}
	/* A call that is moved costs a mispredicted return, but frees its bytes. */
	bool fits = lay_out(&(Layout){ unit, targets, taken, sees_all, .moves_calls = false }) ||
	            lay_out(&(Layout){ unit, targets, taken, sees_all, .moves_calls = true });
	if (fits) {
		unit->form = FORM_WHOLE;
		keep_code(unit, targets, unit->room_end);
		return NULL;
	}
	g_array_set_size(unit->sites, 0);
	for (uint32_t i = 0; i < unit->steps->len; i++)
		step_at(unit, i)->flags &= ~(uint32_t)(STEP_STAYS | STEP_SOUGHT);
	return TOO_TIGHT;
}
