#include "unwind/jit_table.h"

#include "arch/code_frame.h"
#include "module/jitdump/jitdump.h"

enum { CHECKED_MAX_BYTES = 16 << 10 };

/* A live walk keeps a thread stopped, and must not wait for a file to be read. */
static JitFunction *function_at(const StackWalk *walk, CodeAddress place)
{
	Jitdump *dump = place.module->jitdump;

	if (!dump)
		return NULL;
	return walk->snapshot ? jitdump_find(dump, place.address, walk->time_ns)
	                      : jitdump_peek(dump, place.address);
}

static bool follows_call(StackWalk *walk, const CodeSource *source, uint64_t pc)
{
	CodeAddress caller = walk_locate(walk, pc - 1);
	if (!caller.module)
		return false;
	if (caller.module->kind != MODULE_GENERATED)
		return rules_is_return_site(rules_find(walk->rules, caller));
	const CodeSite *site = code_sites_find(walk->sites, source, pc, true);

	return site && site->follows_call;
}

/* A wrong table can lead to a stale return address. The code that precedes `pc` may show that the
 * frame has another size than `depth`. */
static bool is_refuted(const JitFunction *function, uint64_t pc, uint64_t depth)
{
	Code code = code_over(function->code, function->start);
	FrameShape shape;

	return code.size <= CHECKED_MAX_BYTES && code_frame_shape(&code, pc, &shape) &&
	       (uint64_t)shape.depth != depth;
}

bool jit_table_step(StackWalk *walk, const CodeSource *source, CodeAddress place)
{
	g_autoptr(JitFunction) function = function_at(walk, place);
	const CfiRange *range =
	    function && function->cfi ? cfi_index_find(function->cfi, place.address) : NULL;
	if (!range)
		return false;
	unw_cursor_t callee = walk->cursor;
	uint64_t pc = 0, sp = 0, fp = 0, caller_pc = 0, caller_sp = 0;

	walk->reads_left = READS_PER_STEP;
	walk_register(walk, REGISTER_PC, &pc);
	walk_register(walk, REGISTER_SP, &sp);
	walk_register(walk, REGISTER_FP, &fp);
	bool is_made = rules_apply_once(walk->rules, range, place.address, &walk->cursor) &&
	               walk_register(walk, REGISTER_PC, &caller_pc) &&
	               walk_register(walk, REGISTER_SP, &caller_sp) && caller_sp > sp &&
	               follows_call(walk, source, caller_pc);
	uint64_t slot = caller_sp - WORD_BYTES;

	/* Where it agrees with the frame pointer, it can be no worse than that. */
	is_made = is_made && (slot == fp + WORD_BYTES || !is_refuted(function, pc, slot - sp));
	if (!is_made)
		walk->cursor = callee;
	walk->reads_left = READS_PER_STEP;
	return is_made;
}
