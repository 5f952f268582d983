#include "unwind/inference.h"

#include "arch/code.h"

enum {
	ENTRY_STUB_MAX_BYTES = 128,
	FUNCTION_MAX_BYTES = 1 << 18,
	SMALL_FUNCTION_BYTES = 4096,
	SMALL_FRAME_WORDS = 8,
};

static bool frame_shape(const Module *module, uint64_t start, uint64_t size, uint64_t pc,
                        FrameShape *shape)
{
	if (!module->elf || pc - start >= size)
		return false;
	g_autoptr(GBytes) bytes = elf_file_image(module->elf, start, size);
	Reader code = reader_of(bytes);

	return code_frame_shape(&(Code){ code.at, reader_left(&code), start }, pc, shape);
}

/* The call that would have pushed `return_address`. Sets the run-time `target` of a direct one. */
static CallKind call_before(const Walk *walk, uint64_t return_address, uint64_t *target)
{
	CodeAddress caller = walk_locate(walk, return_address - 1);
	if (!caller.module)
		return CALL_NONE;
	if (!caller.module->elf) /* executable, which is all that can be known of generated code */
		return CALL_INDIRECT;
	g_autoptr(GBytes) bytes =
	    elf_file_image(caller.module->elf, caller.address + 1 - CALL_MAX_BYTES, CALL_MAX_BYTES);
	Reader code = reader_of(bytes);

	return code_ending_call(&(Code){ code.at, reader_left(&code), return_address - CALL_MAX_BYTES },
	                        target);
}

bool inference_recover_fp(Walk *walk, Rule *rule, CodeAddress place, uint64_t pc)
{
	uint64_t sp = 0;

	if (!rule->fp_searched) {
		const CfiRange *range = cfi_index_find(module_cfi(place.module), place.address);
		FrameShape shape;
		/* After a call that never returns, `pc` can be the first byte past the function. */
		uint64_t size = MIN(MAX(range->end, pc + 1) - range->start, FUNCTION_MAX_BYTES);
		bool fixed = frame_shape(place.module, range->start, size, pc, &shape) &&
		             shape.fp_depth >= 0 && shape.depth >= shape.fp_depth;
		rule->fp_offset = fixed ? shape.depth - shape.fp_depth : -1;
		rule->fp_searched = true;
	}
	if (rule->fp_offset < 0 || registers_has(&walk->registers, REGISTER_FP) ||
	    !walk_register(walk, REGISTER_SP, &sp))
		return false;
	/* No inner frame saved FP, or the cursor would not have asked for the register itself. */
	registers_set(&walk->registers, REGISTER_FP, sp + (uint64_t)rule->fp_offset);
	return true;
}

static bool return_to(Walk *walk, uint64_t return_address, uint64_t sp, const uint64_t *fp)
{
	Registers caller = { 0 };

	registers_set(&caller, REGISTER_PC, return_address);
	registers_set(&caller, REGISTER_SP, sp);
	if (fp)
		registers_set(&caller, REGISTER_FP, *fp);
	return walk_restart(walk, &caller);
}

/* Takes a word near SP for the return address if the call before it enters code that gets to `pc`
 * having pushed exactly the words in between. That covers PLT stubs, prologues and leaves. */
static bool step_by_callee(Walk *walk, CodeAddress place, uint64_t pc, uint64_t sp)
{
	for (int32_t depth = 0; depth < SMALL_FRAME_WORDS * WORD_BYTES; depth += WORD_BYTES) {
		uint64_t slot = sp + (uint64_t)depth, return_address = 0, target = 0, fp = 0;
		FrameShape shape;
		if (!walk_read(walk, slot, &return_address))
			return false;
		if (call_before(walk, return_address, &target) != CALL_DIRECT)
			continue;
		CodeAddress entry = walk_locate(walk, target);
		if (entry.module != place.module ||
		    !frame_shape(entry.module, entry.address, SMALL_FUNCTION_BYTES, pc, &shape) ||
		    shape.depth != depth || shape.fp_depth >= 0)
			continue;
		bool has_fp = walk_register(walk, REGISTER_FP, &fp);
		return return_to(walk, return_address, slot + WORD_BYTES, has_fp ? &fp : NULL);
	}
	return false;
}

/* In code that keeps no frame pointer, FP may still mark some ancestor's frame, and following it
 * would skip callers. A direct call must therefore enter this same stretch of table-less code. */
static bool may_have_called(const Walk *walk, uint64_t return_address, CodeAddress place)
{
	uint64_t target = 0;
	CallKind kind = call_before(walk, return_address, &target);
	if (kind != CALL_DIRECT)
		return kind == CALL_INDIRECT;
	CodeAddress entry = walk_locate(walk, target);
	if (!entry.module || !entry.module->elf)
		return entry.module != NULL;

	g_autoptr(GBytes) bytes = elf_file_image(entry.module->elf, entry.address, 16);
	Reader code = reader_of(bytes);
	return code_stub_slot(&(Code){ code.at, reader_left(&code), entry.address }) != 0 ||
	       (entry.module == place.module &&
	        !cfi_index_find(module_cfi(entry.module), entry.address));
}

static bool step_by_frame_pointer(Walk *walk, CodeAddress place, uint64_t sp)
{
	uint64_t fp = 0, saved_fp = 0, return_address = 0;

	return walk_register(walk, REGISTER_FP, &fp) && fp >= sp && fp % WORD_BYTES == 0 &&
	       walk_read(walk, fp, &saved_fp) && walk_read(walk, fp + WORD_BYTES, &return_address) &&
	       may_have_called(walk, return_address, place) &&
	       return_to(walk, return_address, fp + WORD_BYTES + WORD_BYTES, &saved_fp);
}

bool inference_step(Walk *walk, CodeAddress place, uint64_t pc)
{
	uint64_t sp = 0;

	if (!walk_register(walk, REGISTER_SP, &sp))
		return false;
	if (place.module->elf && step_by_callee(walk, place, pc, sp))
		return true;
	walk->failure = CHAIN_BROKEN;
	return step_by_frame_pointer(walk, place, sp);
}

bool inference_is_entry(CodeAddress place)
{
	const ElfFile *file = place.module->elf;

	return file && file->entry != 0 && place.address - file->entry < ENTRY_STUB_MAX_BYTES &&
	       cfi_index_gap_start(module_cfi(place.module), place.address) <= file->entry;
}
