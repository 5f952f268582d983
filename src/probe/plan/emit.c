#include "probe/plan/emit.h"

#include <string.h>
#include <unistd.h>

#include "agent/shm.h"
#include "arch/stubs.h"
#include "module/address_search.h"

static const uint8_t agent_image[] = {
#include "agent.elf.inc" /* the Makefile builds it from src/agent */
};

enum { IMAGE_OFFSET = 256, STUB_ALIGNMENT = 16, TRAP = 0xcc };
G_STATIC_ASSERT(offsetof(ThreadTable, slots) == 0 && offsetof(ThreadSlot, key) == 0);
G_STATIC_ASSERT(sizeof(AreaHeader) <= IMAGE_OFFSET && (int)PATCH_BYTES_MAX == NEAR_JUMP_BYTES);

/* A count that serves only one thread. */
typedef struct {
	uint64_t original;
	uint32_t cell;
	uint32_t offset, end;
} Solo;

typedef struct {
	const Plan *plan;
	const LoadAddresses *where;
	Assembler assembler;
	AgentPlaces places;
	GArray *marks;
	AreaMark mark; /* for the code that comes next */
	const Unit *unit;
	GArray *solos;
	const char *const *failures; /* by unit; may be NULL */
} Writer;

static void pad(GByteArray *bytes, size_t alignment)
{
	guint length = bytes->len;

	g_byte_array_set_size(bytes, (guint)((length + alignment - 1) / alignment * alignment));
	memset(bytes->data + length, TRAP, bytes->len - length);
}

static void put_mark(Writer *writer)
{
	GArray *marks = writer->marks;

	writer->mark.offset = writer->assembler.bytes->len;
	if (marks->len && g_array_index(marks, AreaMark, marks->len - 1).offset == writer->mark.offset)
		g_array_set_size(marks, marks->len - 1);
	g_array_append_val(marks, writer->mark);
}

static void on_depth(void *data, uint16_t depth)
{
	Writer *writer = data;

	writer->mark.depth = depth;
	writer->mark.kind = writer->mark.kind == MARK_COPY ? MARK_DETOUR : writer->mark.kind;
	put_mark(writer);
}

/* `original` is a link-time address. Returns the offset. */
static uint32_t begin(Writer *writer, MarkKind kind, uint64_t original)
{
	writer->mark = (AreaMark){ .original = original + writer->where->bias, .kind = (uint16_t)kind };
	put_mark(writer);
	return writer->mark.offset;
}

static void put_count(Writer *writer, uint64_t original, uint32_t cell, bool at_entry)
{
	if (cell == NO_CELL)
		return;
	cell += writer->where->first_cell;
	begin(writer, MARK_HOOK, original);
	CellPlace place = { (uint32_t)(offsetof(ThreadSlot, cells) +
		                           cell / CELLS_PER_BLOCK * sizeof(void *)),
		                cell % CELLS_PER_BLOCK * sizeof(uint64_t) };

	stub_count(&writer->assembler, &writer->places, place, cell << HOOK_BITS | HOOK_COUNT,
	           at_entry);
}

static void put_entry_count(Writer *writer, uint64_t original)
{
	Solo solo = { original, .cell = writer->unit->entry_hook >> HOOK_BITS };

	if (!writer->where->solo_cell || writer->unit->form == FORM_WHOLE ||
	    writer->unit->takes_flags) {
		put_count(writer, original, solo.cell, !writer->unit->takes_flags);
		return;
	}
	solo.offset = begin(writer, MARK_HOOK, original);
	stub_count_alone(&writer->assembler, writer->where->solo_cell + solo.cell * sizeof(uint64_t));
	solo.end = writer->assembler.bytes->len;
	g_array_append_val(writer->solos, solo);
}

/* Adds, out of the way, what those counts become once there is a second thread. Returns the stubs
 * with jumps to that in their place. */
static GBytes *put_threaded_counts(Writer *writer)
{
	GByteArray *bytes = writer->assembler.bytes;
	GByteArray *threaded = g_byte_array_append(g_byte_array_new(), bytes->data, bytes->len);
	uint64_t area = writer->where->area;

	for (uint32_t i = 0; i < writer->solos->len; i++) {
		const Solo *solo = &g_array_index(writer->solos, Solo, i);

		jump_encode(threaded->data + solo->offset, NEAR_JUMP_BYTES, area + solo->offset,
		            area + bytes->len);
		put_count(writer, solo->original, solo->cell, true);
		stub_jump(&writer->assembler, area + solo->end);
	}
	return g_byte_array_free_to_bytes(threaded);
}

static void put_hook(Writer *writer, uint64_t original, uint32_t hook)
{
	begin(writer, MARK_HOOK, original);
	stub_hook(&writer->assembler, &writer->places, hook + (writer->where->first_cell << HOOK_BITS));
}

static void put_entry_hook(Writer *writer)
{
	uint32_t hook = writer->unit->entry_hook;

	if (hook % (1 << HOOK_BITS) == HOOK_COUNT)
		put_entry_count(writer, writer->unit->range.start);
	else if (hook)
		put_hook(writer, writer->unit->range.start, hook);
	if (hook_role(hook) == ROLE_FIND_FDE)
		stub_return_result(&writer->assembler);
}

/* What comes between a step's decision to transfer control, and its doing so. */
static bool has_parting_hook(const Unit *unit, const Step *step)
{
	return step->jump_cell != NO_CELL || (unit->has_exit_hooks && step->flags & STEP_LEAVES);
}

static void put_parting_hook(Writer *writer, const Step *step)
{
	uint64_t address = step->instruction.address;

	put_count(writer, address, step->jump_cell, false);
	if (!writer->unit->has_exit_hooks || !(step->flags & STEP_LEAVES))
		return;
	if (step->flags & STEP_HANDS_OVER)
		put_hook(writer, address, HOOK_HAND_OVER);
	else
		put_hook(writer, address,
		         HOOK_LEAVE | (step->instruction.flow == FLOW_RETURN ? 0 : HOOK_TAIL));
}

/* A function whose entry has only a jump to its stub is skipped. */
static uint64_t destination(const Writer *writer, const Step *step)
{
	const Unit *unit = writer->unit;
	uint64_t target = step->instruction.target;
	uint32_t index = plan_find_unit(writer->plan, target);
	const Unit *other = index < writer->plan->units->len ? writer->plan->units->pdata[index] : NULL;

	if (unit->form == FORM_WHOLE && step->flags & STEP_WITHIN)
		return writer->where->area + unit_find_step(unit, target)->label_at;
	if (other && other->form == FORM_ENTRY && other->range.start == target &&
	    !(writer->failures && writer->failures[index]))
		return writer->where->area + step_at(other, 0)->gate_at;
	return target + writer->where->bias;
}

static void put_lookouts(Writer *writer, const Step *jump, const uint8_t *bytes)
{
	const LoadAddresses *where = writer->where;

	for (uint32_t i = 0; i < writer->unit->steps->len; i++) {
		const Step *sought = step_at(writer->unit, i);
		if (!(sought->flags & STEP_SOUGHT))
			continue;
		begin(writer, MARK_HOOK, jump->instruction.address);
		stub_lookout(&writer->assembler, &jump->instruction, bytes, where->bias,
		             sought->instruction.address + where->bias, where->area + sought->gate_at);
	}
}

/* A branch with a hook leads to the hook, out of line; `detours` has the offsets of those. */
static void put_step(Writer *writer, Step *step, const uint32_t *detour)
{
	Assembler *assembler = &writer->assembler;
	const Instruction *instruction = &step->instruction;
	const uint8_t *code = g_bytes_get_data(writer->unit->code, NULL);
	const uint8_t *bytes = code + (instruction->address - writer->unit->range.start);
	uint64_t bias = writer->where->bias;

	put_count(writer, instruction->address, step->fall_cell, false);
	step->label_at = assembler->bytes->len;
	if (instruction->flow != FLOW_BRANCH)
		put_parting_hook(writer, step);
	if (instruction->flow == FLOW_JUMP_INDIRECT && !instruction->reads_sp)
		put_lookouts(writer, step, bytes);
	step->copy_at = begin(writer, MARK_COPY, instruction->address);
	if (instruction->flow == FLOW_BRANCH)
		stub_branch(assembler, instruction, bytes,
		            has_parting_hook(writer->unit, step) ? writer->where->area + *detour
		                                                 : destination(writer, step));
	else if (instruction->flow == FLOW_JUMP)
		stub_jump(assembler, destination(writer, step));
	else if (!instruction_comes_back(instruction))
		stub_copy(assembler, instruction, bytes, bias);
	else if (step->flags & STEP_STAYS)
		stub_jump(assembler, instruction->address + bias);
	else
		stub_call(assembler, instruction, bytes, bias);
}

static void put_out_of_line(Writer *writer, Step *step, uint32_t *detour)
{
	Assembler *assembler = &writer->assembler;
	uint64_t address = step->instruction.address;

	if (step->instruction.flow == FLOW_BRANCH && has_parting_hook(writer->unit, step)) {
		*detour = assembler->bytes->len;
		put_parting_hook(writer, step);
		begin(writer, MARK_DETOUR, address);
		stub_jump(assembler, destination(writer, step));
	}
	if (address == writer->unit->range.start)
		return;
	step->gate_at = step->entry_cell == NO_CELL ? step->label_at : assembler->bytes->len;
	if (step->entry_cell != NO_CELL) {
		put_count(writer, address, step->entry_cell, false);
		begin(writer, MARK_COPY, address);
		stub_jump(assembler, writer->where->area + step->label_at);
	}
}

static void put_unit_once(Writer *writer, uint32_t *detours)
{
	const Unit *unit = writer->unit;
	const Step *last = step_at(unit, unit->steps->len - 1);
	uint64_t end = last->instruction.address + last->instruction.size;

	step_at(unit, 0)->gate_at = writer->assembler.bytes->len;
	put_entry_hook(writer);
	put_count(writer, unit->range.start, step_at(unit, 0)->entry_cell, false);
	for (uint32_t i = 0; i < unit->steps->len; i++)
		if (!(step_at(unit, i)->flags & STEP_DEAD))
			put_step(writer, step_at(unit, i), &detours[i]);
	if (!(last->flags & STEP_DEAD) && instruction_goes_on(&last->instruction) &&
	    !instruction_comes_back(&last->instruction)) {
		begin(writer, MARK_COPY, end);
		stub_jump(&writer->assembler, end + writer->where->bias);
	}
	for (uint32_t i = 0; i < unit->steps->len; i++)
		put_out_of_line(writer, step_at(unit, i), &detours[i]);
}

/* The call has been made, so the thread is at its callee's entry. */
static void put_diverted_call(Writer *writer)
{
	Step *call = step_at(writer->unit, writer->unit->steps->len - 1);

	call->gate_at = writer->assembler.bytes->len;
	put_entry_count(writer, call->instruction.target);
	begin(writer, MARK_COPY, call->instruction.target);
	stub_jump(&writer->assembler, destination(writer, call));
}

/* Twice, since the first time finds where forward jumps lead. */
static void put_unit(Writer *writer)
{
	g_autofree uint32_t *detours = g_new0(uint32_t, writer->unit->steps->len);

	pad(writer->assembler.bytes, STUB_ALIGNMENT);
	guint length = writer->assembler.bytes->len, marks = writer->marks->len;
	for (int pass = writer->unit->form == FORM_WHOLE ? 0 : 1; pass < 2; pass++) {
		g_byte_array_set_size(writer->assembler.bytes, length);
		g_array_set_size(writer->marks, marks);
		writer->assembler.out_of_reach = false;
		if (writer->unit->form == FORM_FIRST_CALL)
			put_diverted_call(writer);
		else
			put_unit_once(writer, detours);
	}
}

static void add_patch(Writer *writer, GArray *patches, AreaPatch patch, uint64_t target)
{
	const uint8_t *code = g_bytes_get_data(writer->unit->code, NULL);
	uint64_t bias = writer->where->bias;

	memcpy(patch.before, code + (patch.address - writer->unit->range.start), patch.size);
	patch.address += bias;
	patch.original += bias;
	writer->assembler.out_of_reach |= !jump_encode(patch.after, patch.size, patch.address, target);
	if (writer->unit->form == FORM_FIRST_CALL)
		patch.after[0] = patch.before[0];
	g_array_append_val(patches, patch);
}

static void add_patches(Writer *writer, GArray *patches, uint32_t group)
{
	const Unit *unit = writer->unit;

	for (uint32_t i = 0; i < unit->sites->len; i++) {
		const Site *site = &g_array_index(unit->sites, Site, i);
		AreaPatch patch = { .address = site->address,
			                .original = site->address,
			                .group = group,
			                .goes_last = hook_role(unit->entry_hook) == ROLE_FIND_FDE };

		if (site->island) {
			patch.size = SHORT_JUMP_BYTES;
			add_patch(writer, patches, patch, site->island + writer->where->bias);
			patch.address = site->island;
		}
		patch.size = NEAR_JUMP_BYTES;
		add_patch(writer, patches, patch, writer->where->area + step_at(unit, site->step)->gate_at);
	}
}

uint64_t emit_serial(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}

static uint32_t append_list(GByteArray *bytes, GArray *list)
{
	pad(bytes, sizeof(uint64_t));
	guint offset = bytes->len;

	g_byte_array_append(bytes, (const uint8_t *)list->data,
	                    list->len * g_array_get_element_size(list));
	return offset;
}

static void finish_area(GByteArray *bytes, AreaHeader header)
{
	pad(bytes, (size_t)getpagesize());
	memcpy(header.magic, AREA_MAGIC, sizeof header.magic);
	header.version = AREA_VERSION;
	header.size = bytes->len;
	memcpy(bytes->data, &header, sizeof header);
}

Emitted emit_area(Plan *plan, const LoadAddresses *where, const char *const *failures)
{
	Emitted emitted = { g_byte_array_set_size(g_byte_array_new(), sizeof(AreaHeader)),
		                g_array_new(FALSE, FALSE, sizeof(AreaPatch)),
		                .unreachable = g_new0(bool, plan->units->len) };
	g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(AreaMark));
	g_autoptr(GArray) solos = g_array_new(FALSE, FALSE, sizeof(Solo));
	Writer writer = { plan,
		              where,
		              { emitted.bytes, where->area, .on_depth = on_depth, .data = &writer },
		              { where->area + sizeof(AreaHeader), where->table, KEY_FACTOR, KEY_BITS },
		              .marks = marks,
		              .solos = solos,
		              .failures = failures };
	AreaHeader header = { .address = where->area, .serial = emit_serial(), .owner = where->owner };

	g_byte_array_append(emitted.bytes, (const uint8_t *)&where->hook, sizeof where->hook);
	for (uint32_t i = 0; i < plan->units->len; i++) {
		writer.unit = plan->units->pdata[i];
		put_unit(&writer);
		add_patches(&writer, emitted.patches, i);
		emitted.unreachable[i] = writer.assembler.out_of_reach;
	}
	emitted.threaded = where->solo_cell ? put_threaded_counts(&writer) : NULL;
	g_array_sort(emitted.patches, compare_starts);
	header.mark_offset = append_list(emitted.bytes, marks);
	header.mark_count = marks->len;
	header.patch_offset = append_list(emitted.bytes, emitted.patches);
	header.patch_count = emitted.patches->len;
	header.data[0] = where->solo_pages;
	finish_area(emitted.bytes, header);
	return emitted;
}

void emitted_clear(Emitted *emitted)
{
	g_byte_array_unref(emitted->bytes);
	g_array_unref(emitted->patches);
	g_free(emitted->unreachable);
	g_clear_pointer(&emitted->threaded, g_bytes_unref);
}

uint64_t emit_known_area_offset(uint32_t index)
{
	return (IMAGE_OFFSET + sizeof agent_image) / sizeof(KnownArea) * sizeof(KnownArea) +
	       (index + 1) * sizeof(KnownArea);
}

GByteArray *emit_agent(uint64_t address, uint64_t serial, AreaExtent table, AreaExtent shm,
                       uint64_t *hook)
{
	size_t size = emit_known_area_offset(AREAS_MAX + 1);
	GByteArray *bytes = g_byte_array_new_take(g_malloc0(size), size);
	const uint64_t entry[] = { table.start, address + emit_known_area_offset(0) };
	Elf64_Ehdr file;

	memcpy(&file, agent_image, sizeof file);
	memcpy(bytes->data + IMAGE_OFFSET, agent_image, sizeof agent_image);
	memcpy(bytes->data + IMAGE_OFFSET + file.e_entry, entry, sizeof entry);
	*hook = IMAGE_OFFSET + file.e_entry + offsetof(AgentEntry, hook);
	finish_area(bytes, (AreaHeader){ .address = address,
	                                 .serial = serial,
	                                 .owner = serial,
	                                 .image_offset = IMAGE_OFFSET,
	                                 .image_size = sizeof agent_image,
	                                 .data = { table, shm } });
	return bytes;
}
