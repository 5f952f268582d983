#include "symbols/worker/address_names.h"

#include "arch/registers.h"
#include "module/address_search.h"
#include "symbols/base/coroutine.h"
#include "symbols/base/openmp.h"
#include "symbols/worker/openmp_waits.h"

/* The cost of an outline grows with the square of its inlined calls, so huge ones get no lines. */
enum { BOUNDS_MAX = 100000 };

static SymbolFrame frame_from_dwarf(ModuleSymbols *symbols, const DebugFrame *found)
{
	SymbolFrame frame = { .file = found->place.file, .line = found->place.line };
	const FunctionName *function = found->function;
	if (!function || !function->name)
		return frame;

	frame.function = module_symbols_dwarf_name(symbols, function);
	frame.declared_file = function->declared.file;
	frame.declared_line = function->declared.line;
	return frame;
}

static void set_code(Symbol *result, uint64_t start, uint64_t end)
{
	result->code_start = start;
	result->code_end = end;
}

static bool name_from_plt(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                          Symbol *result)
{
	PltStub stub;
	if (symbols->trust == TRUST_NOTHING || !plt_find(&symbols->plt, address, &stub))
		return false;

	frame->function = module_symbols_keep(
	    symbols, stub.symbol
	                 ? g_strconcat(module_symbols_demangle(symbols, stub.symbol), "@plt", NULL)
	                 : unnamed_code_label(symbols->module, stub.start));
	set_code(result, stub.start, stub.end);
	return true;
}

static bool name_from_table(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                            Symbol *result)
{
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
	if (!symbol)
		return false;

	frame->function = module_symbols_name(symbols, symbol);
	frame->declared_file = symbols->is_go ? NULL : symbol_table_owner(symbols->table, symbol);
	set_code(result, symbol->start, symbol->end);
	return true;
}

/* DWARF gives a part of a coroutine the name of the whole, and an OpenMP region one that tells
 * little. `function` is what it says of the frame. */
static void rename_split_function(ModuleSymbols *symbols, uint64_t address,
                                  const FunctionName *function, SymbolFrame *frame)
{
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
	const FunctionName *parent = function->openmp_parent;
	if (!symbol || symbols->is_go)
		return;

	if (openmp_symbol_parse(symbol->name).role)
		frame->function = module_symbols_openmp_name(symbols, symbol, parent ? parent->name : NULL);
	else if (coroutine_part_label(symbol->name, &(size_t){ 0 }))
		frame->function = module_symbols_demangle(symbols, symbol->name);
	else
		return;
	if (!frame->declared_file && parent) {
		frame->declared_file = parent->declared.file;
		frame->declared_line = parent->declared.line;
	}
	if (!frame->declared_file)
		frame->declared_file = symbol_table_owner(symbols->table, symbol);
}

static void name_by_start(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                          Symbol *result)
{
	Range function =
	    unnamed_code_find(symbols->unnamed, range_map_find(symbols->code, address), address);

	set_code(result, function.start, function.end);
	const char *wait = symbols->is_openmp_runtime
	                       ? openmp_wait_label(symbols->module, &symbols->plt, address)
	                       : NULL;
	*frame = (SymbolFrame){
		.function =
		    wait ? wait
		         : module_symbols_keep(symbols, unnamed_code_label(symbols->module, function.start))
	};
}

Symbol address_resolve(ModuleSymbols *symbols, uint64_t address, FoldedCall call)
{
	module_symbols_dwarf(symbols);
	GArray *found = g_array_set_size(symbols->debug_frames, 0);
	GArray *frames = g_array_set_size(symbols->frames, 0);
	const Range *code = symbols->dwarf ? debug_info_find(symbols->dwarf, address, found) : NULL;
	GoFunction go;

	g_ptr_array_set_size(symbols->texts, 0);
	if (!code && go_lines_find(&symbols->go_lines, address, frames, &go))
		return (Symbol){ (void *)frames->data, frames->len, go.start, .code_end = go.end };
	if (found->len == 0)
		g_array_append_val(found, (DebugFrame){ 0 });
	uint32_t unit = symbols->dwarf ? debug_info_unit_number(symbols->dwarf, address) : 0;
	Sharing sharing = folding_revise(module_symbols_folding(symbols), address, call, found, &unit);

	for (guint i = 0; i < found->len; i++) {
		SymbolFrame frame = frame_from_dwarf(symbols, &g_array_index(found, DebugFrame, i));
		g_array_append_val(frames, frame);
	}
	Symbol result = { .frames = (void *)frames->data,
		              .frame_count = frames->len,
		              .code_start = code ? code->start : 0,
		              .code_end = code ? code->end : 0,
		              .unit = unit,
		              .sharing = sharing };
	SymbolFrame *real = &g_array_index(frames, SymbolFrame, frames->len - 1);

	if (sharing == SHARING_FOLDED || sharing == SHARING_CHOSEN) {
		const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
		set_code(&result, symbol->start, symbol->end);
	} else if (real->function) {
		const FunctionName *function = g_array_index(found, DebugFrame, found->len - 1).function;
		if (function->partial)
			name_from_table(symbols, address, real, &result);
		else
			rename_split_function(symbols, address, function, real);
	} else if (!name_from_plt(symbols, address, real, &result) &&
	           !name_from_table(symbols, address, real, &result)) {
		name_by_start(symbols, address, real, &result);
	}
	return result;
}

void address_add_lines(ModuleSymbols *symbols, uint64_t start, uint64_t end, Outline *outline)
{
	g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	if (module_symbols_dwarf(symbols))
		debug_info_add_bounds(symbols->dwarf, start, end, bounds);
	if (bounds->len == 0)
		go_lines_add_bounds(&symbols->go_lines, start, bounds);
	if (bounds->len == 0 || bounds->len > BOUNDS_MAX)
		return;
	g_array_append_val(bounds, end);
	g_array_sort(bounds, address_search_compare);
	for (guint i = 0; start < end; i++) {
		uint64_t next = g_array_index(bounds, uint64_t, i);
		if (next <= start)
			continue;
		Symbol symbol = address_resolve(symbols, start, (FoldedCall){ 0 });
		outline_add_span(outline, (uint32_t)(next - start), symbol.frames, symbol.frame_count);
		start = next;
	}
}

/* From the symbol tables alone, because DWARF would load the unit of every callee. */
void address_add_label(ModuleSymbols *symbols, uint64_t address, Outline *outline)
{
	SymbolFrame frame = { 0 };
	Symbol stub = { 0 };
	if (symbols->trust == TRUST_NOTHING)
		return;
	const char *bound = plt_find_slot(&symbols->plt, address);
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);

	g_ptr_array_set_size(symbols->texts, 0);
	if (bound) {
		outline_add_label(outline, address, address + WORD_BYTES,
		                  module_symbols_demangle(symbols, bound), "");
	} else if (name_from_plt(symbols, address, &frame, &stub)) {
		outline_add_label(outline, stub.code_start, stub.code_end, frame.function, "");
	} else if (symbol) {
		const char *shared = folding_name(module_symbols_folding(symbols), address);
		outline_add_label(outline, symbol->start, symbol->sized ? symbol->end : address + 1,
		                  shared ? shared : module_symbols_name(symbols, symbol),
		                  module_symbols_suffix(symbols, symbol->name));
	}
}
