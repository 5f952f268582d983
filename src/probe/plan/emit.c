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

/* A count at a fixed address: quicker, but right only while the process has one thread. */
typedef struct {
	uint64_t original;
	uint32_t cell;
	uint32_t offset, end;
} SingleThreadCount;

typedef struct {
	const Plan *plan;
	const LoadAddresses *load;
	Assembler assembler;
	AgentPlaces places;
	GArray *marks;
	AreaMark mark; /* for the code that comes next */
	const PatchUnit *unit;
	GArray *single_thread_counts;
	const char *const *failures; /* by unit; may be NULL */
} Emitter;

static void pad(GByteArray *bytes, size_t alignment)
{
	guint length = bytes->len;

	g_byte_array_set_size(bytes, (guint)((length + alignment - 1) / alignment * alignment));
	memset(bytes->data + length, TRAP, bytes->len - length);
}

static void put_mark(Emitter *emitter)
{
	GArray *marks = emitter->marks;

	emitter->mark.offset = emitter->assembler.bytes->len;
	if (marks->len && g_array_index(marks, AreaMark, marks->len - 1).offset == emitter->mark.offset)
		g_array_set_size(marks, marks->len - 1);
	g_array_append_val(marks, emitter->mark);
}

static void on_depth(void *data, uint16_t depth)
{
	Emitter *emitter = data;

	emitter->mark.depth = depth;
	emitter->mark.kind = emitter->mark.kind == MARK_COPY ? MARK_DETOUR : emitter->mark.kind;
	put_mark(emitter);
}

/* `original` is a link-time address. Returns the offset. */
static uint32_t begin(Emitter *emitter, MarkKind kind, uint64_t original)
{
	emitter->mark =
	    (AreaMark){ .original = original + emitter->load->bias, .kind = (uint16_t)kind };
	put_mark(emitter);
	return emitter->mark.offset;
}

static void put_count(Emitter *emitter, uint64_t original, uint32_t cell, bool at_entry)
{
	if (cell == NO_CELL)
		return;
	cell += emitter->load->first_cell;
	begin(emitter, MARK_HOOK, original);
	CellPlace place = { (uint32_t)(offsetof(ThreadSlot, cells) +
		                           cell / CELLS_PER_BLOCK * sizeof(void *)),
		                cell % CELLS_PER_BLOCK * sizeof(uint64_t) };

	stub_count(&emitter->assembler, &emitter->places, place, cell << HOOK_BITS | HOOK_COUNT,
	           at_entry);
}

static void put_entry_count(Emitter *emitter, uint64_t original)
{
	SingleThreadCount single = { original, .cell = emitter->unit->entry_hook >> HOOK_BITS };

	if (!emitter->load->single_thread_cells || emitter->unit->form == FORM_WHOLE ||
	    emitter->unit->reads_cpu_flags) {
		put_count(emitter, original, single.cell, !emitter->unit->reads_cpu_flags);
		return;
	}
	single.offset = begin(emitter, MARK_HOOK, original);
	stub_count_alone(&emitter->assembler,
	                 emitter->load->single_thread_cells + single.cell * sizeof(uint64_t));
	single.end = emitter->assembler.bytes->len;
	g_array_append_val(emitter->single_thread_counts, single);
}

/* Appends a per-thread count for each single-thread one. Returns a copy of the stubs in which each
 * single-thread count is replaced by a jump to its per-thread twin. */
static GBytes *put_multi_thread_counts(Emitter *emitter)
{
	GByteArray *bytes = emitter->assembler.bytes;
	GByteArray *multi_thread_code =
	    g_byte_array_append(g_byte_array_new(), bytes->data, bytes->len);
	uint64_t area = emitter->load->area;

	for (uint32_t i = 0; i < emitter->single_thread_counts->len; i++) {
		const SingleThreadCount *single =
		    &g_array_index(emitter->single_thread_counts, SingleThreadCount, i);

		jump_encode(multi_thread_code->data + single->offset, NEAR_JUMP_BYTES,
		            area + single->offset, area + bytes->len);
		put_count(emitter, single->original, single->cell, true);
		stub_jump(&emitter->assembler, area + single->end);
	}
	return g_byte_array_free_to_bytes(multi_thread_code);
}

static void put_hook(Emitter *emitter, uint64_t original, uint32_t hook)
{
	begin(emitter, MARK_HOOK, original);
	stub_hook(&emitter->assembler, &emitter->places,
	          hook + (emitter->load->first_cell << HOOK_BITS));
}

static void put_entry_hook(Emitter *emitter)
{
	uint32_t hook = emitter->unit->entry_hook;

	if (hook % (1 << HOOK_BITS) == HOOK_COUNT)
		put_entry_count(emitter, emitter->unit->range.start);
	else if (hook)
		put_hook(emitter, emitter->unit->range.start, hook);
	if (hook_role(hook) == ROLE_FIND_FDE)
		stub_return_result(&emitter->assembler);
}

/* A transfer hook runs once a jump or return is certain to be taken, just before it is. */
static bool has_transfer_hook(const PatchUnit *unit, const PatchInsn *insn)
{
	return insn->jump_cell != NO_CELL || (unit->has_exit_hooks && insn->flags & INSN_EXITS);
}

static void put_transfer_hook(Emitter *emitter, const PatchInsn *insn)
{
	uint64_t address = insn->decoded.address;

	put_count(emitter, address, insn->jump_cell, false);
	if (!emitter->unit->has_exit_hooks || !(insn->flags & INSN_EXITS))
		return;
	if (insn->flags & INSN_EXITS_TO_HOOKED)
		put_hook(emitter, address, HOOK_TAIL_HOOKED);
	else
		put_hook(emitter, address,
		         HOOK_LEAVE | (insn->decoded.flow == FLOW_RETURN ? 0 : HOOK_TAIL_UNHOOKED) |
		             (emitter->unit->publishes ? HOOK_LOAD : 0));
}

/* Where a copied jump goes. If only the target's entry was moved, straight to its stub. */
static uint64_t destination(const Emitter *emitter, const PatchInsn *insn)
{
	const PatchUnit *unit = emitter->unit;
	uint64_t target = insn->decoded.target;
	uint32_t index = plan_find_unit(emitter->plan, target);
	const PatchUnit *other =
	    index < emitter->plan->units->len ? emitter->plan->units->pdata[index] : NULL;

	if (unit->form == FORM_WHOLE && insn->flags & INSN_JUMPS_WITHIN)
		return emitter->load->area + patch_unit_find_insn(unit, target)->label_at;
	if (other && other->form == FORM_ENTRY && other->range.start == target &&
	    !(emitter->failures && emitter->failures[index]))
		return emitter->load->area + insn_at(other, 0)->entry_at;
	return target + emitter->load->bias;
}

/* Before an indirect jump: sends it to the copy if its target is an INSN_REDIRECTED. */
static void put_redirections(Emitter *emitter, const PatchInsn *jump, const uint8_t *bytes)
{
	const LoadAddresses *load = emitter->load;

	for (uint32_t i = 0; i < emitter->unit->insns->len; i++) {
		const PatchInsn *redirected = insn_at(emitter->unit, i);
		if (!(redirected->flags & INSN_REDIRECTED))
			continue;
		begin(emitter, MARK_HOOK, jump->decoded.address);
		stub_redirect_jump(&emitter->assembler, &jump->decoded, bytes, load->bias,
		                   redirected->decoded.address + load->bias,
		                   load->area + redirected->entry_at);
	}
}

/* A conditional branch with a transfer hook goes to that hook, which is at the offset `detour`. */
static void put_insn(Emitter *emitter, PatchInsn *insn, const uint32_t *detour)
{
	Assembler *assembler = &emitter->assembler;
	const Instruction *instruction = &insn->decoded;
	const uint8_t *code = g_bytes_get_data(emitter->unit->code, NULL);
	const uint8_t *bytes = code + (instruction->address - emitter->unit->range.start);
	uint64_t bias = emitter->load->bias;

	put_count(emitter, instruction->address, insn->fall_cell, false);
	insn->label_at = assembler->bytes->len;
	if (instruction->flow != FLOW_BRANCH)
		put_transfer_hook(emitter, insn);
	if (instruction->flow == FLOW_JUMP_INDIRECT && !instruction->reads_sp)
		put_redirections(emitter, insn, bytes);
	begin(emitter, MARK_COPY, instruction->address);
	if (instruction->flow == FLOW_BRANCH)
		stub_branch(assembler, instruction, bytes,
		            has_transfer_hook(emitter->unit, insn) ? emitter->load->area + *detour
		                                                   : destination(emitter, insn));
	else if (instruction->flow == FLOW_JUMP)
		stub_jump(assembler, destination(emitter, insn));
	else if (!instruction_comes_back(instruction))
		stub_copy(assembler, instruction, bytes, bias);
	else if (insn->flags & INSN_STAYS)
		stub_jump(assembler, instruction->address + bias);
	else
		stub_call(assembler, instruction, bytes, bias);
}

static void put_out_of_line(Emitter *emitter, PatchInsn *insn, uint32_t *detour)
{
	Assembler *assembler = &emitter->assembler;
	uint64_t address = insn->decoded.address;

	if (insn->decoded.flow == FLOW_BRANCH && has_transfer_hook(emitter->unit, insn)) {
		*detour = assembler->bytes->len;
		put_transfer_hook(emitter, insn);
		begin(emitter, MARK_DETOUR, address);
		stub_jump(assembler, destination(emitter, insn));
	}
	if (address == emitter->unit->range.start)
		return;
	insn->entry_at = insn->entry_cell == NO_CELL ? insn->label_at : assembler->bytes->len;
	if (insn->entry_cell != NO_CELL) {
		put_count(emitter, address, insn->entry_cell, false);
		begin(emitter, MARK_COPY, address);
		stub_jump(assembler, emitter->load->area + insn->label_at);
	}
}

static void put_unit_once(Emitter *emitter, uint32_t *detours)
{
	const PatchUnit *unit = emitter->unit;
	const PatchInsn *last = insn_at(unit, unit->insns->len - 1);
	uint64_t end = last->decoded.address + last->decoded.size;

	insn_at(unit, 0)->entry_at = emitter->assembler.bytes->len;
	put_entry_hook(emitter);
	put_count(emitter, unit->range.start, insn_at(unit, 0)->entry_cell, false);
	for (uint32_t i = 0; i < unit->insns->len; i++)
		if (!(insn_at(unit, i)->flags & INSN_PADDING))
			put_insn(emitter, insn_at(unit, i), &detours[i]);
	if (!(last->flags & INSN_PADDING) && instruction_goes_on(&last->decoded) &&
	    !instruction_comes_back(&last->decoded)) {
		begin(emitter, MARK_COPY, end);
		stub_jump(&emitter->assembler, end + emitter->load->bias);
	}
	for (uint32_t i = 0; i < unit->insns->len; i++)
		put_out_of_line(emitter, insn_at(unit, i), &detours[i]);
}

/* The stub of FORM_FIRST_CALL. The call has been made, so the thread is at the callee's entry. */
static void put_diverted_call(Emitter *emitter)
{
	PatchInsn *call = insn_at(emitter->unit, emitter->unit->insns->len - 1);

	call->entry_at = emitter->assembler.bytes->len;
	put_entry_count(emitter, call->decoded.target);
	begin(emitter, MARK_COPY, call->decoded.target);
	stub_jump(&emitter->assembler, destination(emitter, call));
}

/* A whole unit is written twice: the first pass finds the offsets that forward jumps need. */
static void put_unit(Emitter *emitter)
{
	g_autofree uint32_t *detours = g_new0(uint32_t, emitter->unit->insns->len);

	pad(emitter->assembler.bytes, STUB_ALIGNMENT);
	guint length = emitter->assembler.bytes->len, marks = emitter->marks->len;
	for (int pass = emitter->unit->form == FORM_WHOLE ? 0 : 1; pass < 2; pass++) {
		g_byte_array_set_size(emitter->assembler.bytes, length);
		g_array_set_size(emitter->marks, marks);
		emitter->assembler.out_of_reach = false;
		if (emitter->unit->form == FORM_FIRST_CALL)
			put_diverted_call(emitter);
		else
			put_unit_once(emitter, detours);
	}
}

static void add_patch(Emitter *emitter, GArray *patches, AreaPatch patch, uint64_t target)
{
	const uint8_t *code = g_bytes_get_data(emitter->unit->code, NULL);
	uint64_t bias = emitter->load->bias;

	memcpy(patch.before, code + (patch.address - emitter->unit->range.start), patch.size);
	patch.address += bias;
	patch.original += bias;
	emitter->assembler.out_of_reach |= !jump_encode(patch.after, patch.size, patch.address, target);
	if (emitter->unit->form == FORM_FIRST_CALL)
		patch.after[0] = patch.before[0];
	g_array_append_val(patches, patch);
}

static void add_patches(Emitter *emitter, GArray *patches, uint32_t group)
{
	const PatchUnit *unit = emitter->unit;

	for (uint32_t i = 0; i < unit->sites->len; i++) {
		const JumpSite *site = &g_array_index(unit->sites, JumpSite, i);
		AreaPatch patch = { .address = site->address,
			                .original = site->address,
			                .group = group,
			                .goes_last = hook_role(unit->entry_hook) == ROLE_FIND_FDE };

		if (site->island) {
			patch.size = SHORT_JUMP_BYTES;
			add_patch(emitter, patches, patch, site->island + emitter->load->bias);
			patch.address = site->island;
		}
		patch.size = NEAR_JUMP_BYTES;
		add_patch(emitter, patches, patch,
		          emitter->load->area + insn_at(unit, site->insn)->entry_at);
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

EmittedArea emit_area(Plan *plan, const LoadAddresses *load, const char *const *failures)
{
	EmittedArea emitted = { g_byte_array_set_size(g_byte_array_new(), sizeof(AreaHeader)),
		                    g_array_new(FALSE, FALSE, sizeof(AreaPatch)),
		                    .unreachable = g_new0(bool, plan->units->len) };
	g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(AreaMark));
	g_autoptr(GArray) single_thread_counts = g_array_new(FALSE, FALSE, sizeof(SingleThreadCount));
	Emitter emitter = { plan,
		                load,
		                { emitted.bytes, load->area, .on_depth = on_depth, .data = &emitter },
		                { load->area + sizeof(AreaHeader), load->table, KEY_FACTOR, KEY_BITS },
		                .marks = marks,
		                .single_thread_counts = single_thread_counts,
		                .failures = failures };
	AreaHeader header = { .address = load->area, .serial = emit_serial(), .owner = load->owner };

	g_byte_array_append(emitted.bytes, (const uint8_t *)&load->hook, sizeof load->hook);
	for (uint32_t i = 0; i < plan->units->len; i++) {
		emitter.unit = plan->units->pdata[i];
		put_unit(&emitter);
		add_patches(&emitter, emitted.patches, i);
		emitted.unreachable[i] = emitter.assembler.out_of_reach;
	}
	emitted.multi_thread_code =
	    load->single_thread_cells ? put_multi_thread_counts(&emitter) : NULL;
	g_array_sort(emitted.patches, address_search_compare);
	header.mark_offset = append_list(emitted.bytes, marks);
	header.mark_count = marks->len;
	header.patch_offset = append_list(emitted.bytes, emitted.patches);
	header.patch_count = emitted.patches->len;
	header.data[0] = load->single_thread_pages;
	finish_area(emitted.bytes, header);
	return emitted;
}

void emitted_area_clear(EmittedArea *emitted)
{
	g_byte_array_unref(emitted->bytes);
	g_array_unref(emitted->patches);
	g_free(emitted->unreachable);
	g_clear_pointer(&emitted->multi_thread_code, g_bytes_unref);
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
