#include "probe/plan/live_scan.h"

#include "os/memory.h"

enum { FUNCTION_MAX_BYTES = 16 << 20, TABLE_ENTRIES_MAX = 1 << 16 };

/* Marks where a jump table at `table` would lead, for as long as that is to instructions of the
 * function. Its entries are addresses, or else 32-bit offsets from it. Returns whether it is one.
 */
static bool scan_table(CodeScan *scan, pid_t tid, uint64_t table, bool has_addresses)
{
	size_t size = has_addresses ? sizeof(uint64_t) : sizeof(int32_t);
	bool is_table = false;

	for (uint64_t i = 0, entry = 0;
	     i < TABLE_ENTRIES_MAX && memory_read_all(tid, table + i * size, &entry, size); i++) {
		uint64_t target = has_addresses ? entry : table + (uint64_t)(int32_t)entry;

		if (target == scan->text.end) /* a case that cannot happen */
			continue;
		if (target == scan->text.start || !(code_scan_flags(scan, target) & BYTE_STARTS))
			break;
		code_scan_mark(scan, target, BYTE_IN_TABLE | BYTE_TAKEN);
		is_table = true;
	}
	return is_table;
}

/* Marks the instructions. Returns whether one is a switch: an indirect jump that does not follow an
 * epilogue. */
static bool sweep(CodeScan *scan, const Code *code)
{
	bool has_switch = false, is_leaving = false;
	Instruction insn;

	for (size_t at = 0; instruction_decode(code, at, &insn); at += insn.size) {
		code_scan_mark(scan, insn.address,
		               BYTE_COVERED | BYTE_STARTS |
		                   (instruction_comes_back(&insn) ? BYTE_CALLS : 0));
		has_switch |= insn.flow == FLOW_JUMP_INDIRECT && !is_leaving;
		is_leaving = insn.flow == FLOW_PLAIN && insn.shrinks_stack;
	}
	return has_switch;
}

CodeScan *live_scan_new(Module *module, FunctionList *function, pid_t tid, GArray *references)
{
	const ListedFunction *listed = &g_array_index(function->functions, ListedFunction, 0);
	uint64_t size =
	    listed->end - listed->start <= FUNCTION_MAX_BYTES ? listed->end - listed->start : 0;
	uint8_t *bytes = g_malloc(size);
	CodeScan *scan = g_new(CodeScan, 1);

	size = memory_read_all(tid, listed->start, bytes, size) ? size : 0;
	*scan = (CodeScan){ module,
		                function,
		                .image = image_take_bytes(listed->start, bytes, size),
		                { listed->start, listed->start + size },
		                g_malloc0(size) };
	code_scan_mark(scan, listed->start, BYTE_FOREIGN | BYTE_CALLED);
	Code code = { bytes, size, listed->start };
	bool has_switch = sweep(scan, &code);

	instructions_list_addresses(&code, references);
	/* A compiler refers to all of a function's tables in one way, so if one is found all are. */
	scan->lacks_jump_tables = has_switch;
	for (guint i = 0; has_switch && i < references->len; i++) {
		uint64_t address = g_array_index(references, uint64_t, i);

		if (scan_table(scan, tid, address, true) || scan_table(scan, tid, address, false))
			scan->lacks_jump_tables = false;
	}
	return scan;
}
