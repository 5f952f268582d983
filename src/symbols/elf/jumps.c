#include "symbols/elf/jumps.h"

#include "arch/code_patterns.h"
#include "arch/instruction.h"

enum { FORWARDER_MAX_BYTES = 9, TAIL_CALLEES_MAX = 32, FUNCTION_MAX_BYTES = 1 << 20 };

void jumps_clear(Jumps *jumps)
{
	g_clear_pointer(&jumps->forwarders, g_hash_table_unref);
}

static GBytes *read_function(const Jumps *jumps, const ElfSymbol *function)
{
	uint64_t size = function->end - function->start;

	return function->sized && size <= FUNCTION_MAX_BYTES
	           ? elf_file_image(jumps->module->elf, function->start, size)
	           : NULL;
}

static uint64_t forwarded_to(const Jumps *jumps, const ElfSymbol *function)
{
	if (function->end - function->start > FORWARDER_MAX_BYTES)
		return 0;
	g_autoptr(GBytes) bytes = read_function(jumps, function);
	Code code = code_over(bytes, function->start);

	return code_only_jump(&code);
}

uint64_t jumps_forwarded_to(const Jumps *jumps, uint64_t address)
{
	const ElfSymbol *function = symbol_table_find(jumps->table, address, jumps->module);

	return function ? forwarded_to(jumps, function) : 0;
}

static void note_forwarder(Jumps *jumps, ElfSymbol *symbol)
{
	void *target = GSIZE_TO_POINTER(forwarded_to(jumps, symbol));
	if (!target)
		return;
	GPtrArray *list = g_hash_table_lookup(jumps->forwarders, target);

	if (!list)
		g_hash_table_insert(jumps->forwarders, target, list = g_ptr_array_new());
	g_ptr_array_add(list, symbol);
}

const GPtrArray *jumps_forwarders(Jumps *jumps, uint64_t address)
{
	const GArray *symbols = jumps->table->symbols;

	if (!jumps->forwarders) {
		jumps->forwarders =
		    g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
		for (guint i = 0; i < symbols->len; i++)
			note_forwarder(jumps, &g_array_index(symbols, ElfSymbol, i));
	}
	return g_hash_table_lookup(jumps->forwarders, GSIZE_TO_POINTER(address));
}

/* The functions that tail calls reach from one function, which is the first. */
typedef struct {
	Jumps *jumps;
	GPtrArray *reached;
} TailSearch;

/* These three return false if the search may be back at its first function. */
static bool reach(TailSearch *search, uint64_t address)
{
	const Jumps *jumps = search->jumps;
	const ElfSymbol *first = search->reached->pdata[0];
	const ElfSymbol *callee = symbol_table_find(jumps->table, address, jumps->module);
	if (!callee || address == first->start)
		return false;

	if (!g_ptr_array_find(search->reached, callee, NULL))
		g_ptr_array_add(search->reached, (void *)(uintptr_t)callee);
	return search->reached->len <= TAIL_CALLEES_MAX;
}

/* What another module does is not seen, but it has no name for a function that this one keeps to
 * itself. */
static bool reach_import(const TailSearch *search, const char *symbol)
{
	const ElfSymbol *first = search->reached->pdata[0];

	return symbol && !first->exported;
}

static bool follow(TailSearch *search, const Code *code, const Instruction *jump,
                   const Instruction *before)
{
	Plt *plt = search->jumps->plt;
	PltStub stub;

	if (jump->flow == FLOW_JUMP_INDIRECT)
		return instruction_is_switch(code, jump, before) ||
		       reach_import(search, plt_find_slot(plt, jump->target));
	if (jump->flow != FLOW_JUMP && jump->flow != FLOW_BRANCH)
		return true;
	/* A jump to the function's own start may have been a twin's, unless it is too short for a
	 * linker to have set it. */
	if (jump->target - code->address < code->size &&
	    (jump->target != code->address || jump->size < sizeof(int32_t)))
		return true;
	return plt_find(plt, jump->target, &stub) ? reach_import(search, stub.symbol)
	                                          : reach(search, jump->target);
}

static bool follow_all(TailSearch *search, const ElfSymbol *function)
{
	g_autoptr(GBytes) bytes = read_function(search->jumps, function);
	Code code = code_over(bytes, function->start);
	Instruction instruction = { 0 };

	for (size_t offset = 0; offset < code.size; offset += instruction.size) {
		Instruction before = instruction;
		if (!instruction_decode(&code, offset, &instruction) ||
		    !follow(search, &code, &instruction, offset ? &before : NULL))
			return false;
	}
	return code.size > 0;
}

bool jumps_may_reenter(Jumps *jumps, const ElfSymbol *function)
{
	g_autoptr(GPtrArray) reached = g_ptr_array_new();
	TailSearch search = { jumps, reached };

	g_ptr_array_add(reached, (void *)(uintptr_t)function);
	for (guint i = 0; i < reached->len; i++)
		if (!follow_all(&search, reached->pdata[i]))
			return true;
	return false;
}

/* Decodes the longest call that ends with the byte at `address` and has a target or a slot. */
static bool decode_call(const Jumps *jumps, uint64_t address, Flow flow, Instruction *call)
{
	for (uint64_t size = CALL_MAX_BYTES; size > 0; size--) {
		g_autoptr(GBytes) bytes = elf_file_image(jumps->module->elf, address + 1 - size, size);
		Code code = code_over(bytes, address + 1 - size);
		if (instruction_decode(&code, 0, call) && call->size == size && call->flow == flow &&
		    call->target)
			return true;
	}
	return false;
}

uint64_t jumps_call_target(const Jumps *jumps, uint64_t address)
{
	Instruction call;

	return decode_call(jumps, address, FLOW_CALL, &call) ? call.target : 0;
}

const char *jumps_imported_callee(const Jumps *jumps, uint64_t address)
{
	Instruction call;
	PltStub stub;

	if (decode_call(jumps, address, FLOW_CALL_INDIRECT, &call))
		return plt_find_slot(jumps->plt, call.target);
	return plt_find(jumps->plt, jumps_call_target(jumps, address), &stub) ? stub.symbol : NULL;
}
