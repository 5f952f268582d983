#include "unwind/go_fp.h"

#include "arch/instruction.h"
#include "module/unwind_tables.h"

enum { FUNCTION_MAX_BYTES = 1 << 16 };

/* For a frame that is known only by its return address. Nothing can be read there. */
#define UNKNOWN_SP (UINT64_C(1) << 62)

/* The index in `by_fp` of the return address in the frame record at `fp`, found by retracing the
 * kernel's way. 0 if that did not lead there. */
static guint find_record(const Snapshot *snapshot, uint64_t fp)
{
	uint64_t at = snapshot->registers.value[REGISTER_FP];

	for (guint index = 1; index < snapshot->by_fp->len; index++) {
		if (at == fp)
			return index;
		if (!snapshot_read_word(snapshot, at, &at))
			break;
	}
	return 0;
}

/* Whether FP marks the function's own frame. If not, it still marks its caller's: in a leaf, a
 * prologue or an epilogue, and before Go 1.21 in systemstack and asmcgocall. */
static bool has_own_record(const UnwindRule *rule, uint64_t sp, uint64_t fp)
{
	return rule->go.depth > 0 && (sp == UNKNOWN_SP || rules_may_switch_stacks(rule) ||
	                              fp == sp + (uint64_t)rule->go.depth - WORD_BYTES);
}

/* The function whose direct call returns to `address`. */
static bool find_called(StackWalk *walk, Module *module, uint64_t address, GoFunction *function)
{
	CodeAddress site = walk_locate(walk, address - 1);
	const UnwindRule *rule = site.module == module ? rules_find(walk->rules, site) : NULL;

	return rule && rule->call == CALL_DIRECT &&
	       go_table_find(module_go_table(module), site.address + 1 + (uint64_t)rule->call_distance,
	                     function);
}

/* A closure is named after the function that makes it, as in runtime.gcBgMarkWorker.func2. */
static bool find_maker(const GoTable *table, uint64_t closure, GoFunction *function)
{
	if (!go_table_find(table, closure, function))
		return false;
	const char *name = go_table_string(table->names, function->name);
	const char *suffix = g_strrstr(name, ".func");
	g_autofree char *maker = suffix ? g_strndup(name, (size_t)(suffix - name)) : NULL;

	return maker && go_table_find_named(table, maker, function);
}

/* A closure that captures nothing is a constant, which points to its code. */
static bool is_closure(const ElfFile *file, uint64_t address, uint64_t code)
{
	g_autoptr(GBytes) word = address == code ? NULL : elf_file_image(file, address, sizeof code);

	return address == code || (word && g_bytes_get_size(word) == sizeof code &&
	                           memcmp(g_bytes_get_data(word, NULL), &code, sizeof code) == 0);
}

/* The end of the one call of `callee` in `caller`, or 0. Unless `closure` is 0, only a call that
 * comes next after making that counts. */
static uint64_t find_only_call(const ElfFile *file, const GoFunction *caller, uint64_t callee,
                               uint64_t closure)
{
	if (caller->end - caller->start > FUNCTION_MAX_BYTES)
		return 0;
	g_autoptr(GBytes) bytes = elf_file_image(file, caller->start, caller->end - caller->start);
	Code code = code_over(bytes, caller->start);
	Instruction instruction;
	uint64_t found = 0;
	bool counts = !closure;

	for (size_t at = 0; instruction_decode(&code, at, &instruction); at += instruction.size) {
		counts = counts || (instruction.takes_address && instruction.relative_at &&
		                    is_closure(file, instruction.target, closure));
		if (!counts || instruction.flow != FLOW_CALL || instruction.target != callee)
			continue;
		if (found)
			return 0;
		found = instruction.address + instruction.size;
		counts = !closure;
	}
	return found;
}

/* The return address that frame pointers skip, at its link-time address, or 0 if the code leaves a
 * doubt. `outer` is the next one. systemstack calls a closure that its caller has made. */
static uint64_t find_skipped(StackWalk *walk, const UnwindRule *rule, Module *module,
                             uint64_t outer)
{
	uint64_t closure = rule->go.role == GO_SETS_SP ? walk->go_callee : 0;
	GoFunction caller;

	if (find_called(walk, module, outer, &caller))
		return find_only_call(module->elf, &caller, rule->go.start, 0)
		           ?: find_only_call(module->elf, &caller, rule->go.start, closure);
	return closure && find_maker(module_go_table(module), closure, &caller)
	           ? find_only_call(module->elf, &caller, rule->go.start, closure)
	           : 0;
}

bool go_fp_step(StackWalk *walk, const UnwindRule *rule, CodeAddress place)
{
	const GArray *by_fp = walk->snapshot->by_fp;
	Registers caller = { 0 };
	uint64_t pc = 0, sp = 0, fp = 0;

	walk->reads_left = READS_PER_STEP;
	walk_register(walk, REGISTER_PC, &pc);
	walk_register(walk, REGISTER_SP, &sp);
	if (sp != UNKNOWN_SP)
		walk->next_by_fp =
		    walk_register(walk, REGISTER_FP, &fp) ? find_record(walk->snapshot, fp) : 0;
	if (walk->next_by_fp == 0 || walk->next_by_fp >= by_fp->len)
		return false;
	uint64_t address = g_array_index(by_fp, uint64_t, walk->next_by_fp);

	if (has_own_record(rule, sp, fp)) {
		walk->next_by_fp++;
	} else {
		bool was_skipped =
		    sp == UNKNOWN_SP && g_array_index(by_fp, uint64_t, walk->next_by_fp - 1) != pc;
		uint64_t skipped = was_skipped ? 0 : find_skipped(walk, rule, place.module, address);
		if (!skipped)
			return false;
		address = skipped + pc - walk_locate(walk, pc).address;
	}
	registers_set(&caller, REGISTER_PC, address);
	registers_set(&caller, REGISTER_SP, UNKNOWN_SP);
	return walk_restart(walk, &caller);
}
