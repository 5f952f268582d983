#include "symbols/symbolizer.h"

#include "module/jitdump/jitdump.h"
#include "module/kernel.h"
#include "symbols/base/demangle.h"
#include "symbols/jit_symbols.h"
#include "symbols/perf_map.h"
#include "symbols/worker/worker.h"

enum { INLINED_BUDGET_MS = 2000 };

typedef struct {
	Module *module;
	Trust trust;
	unsigned crashes;     /* of workers that were reading the module at this level of trust */
	ModuleSymbols *local; /* set once the module is read in this process instead */
	PerfMap *perf_map;
} ModuleState;

struct Symbolizer {
	const SymbolOptions *options;
	GHashTable *modules;   /* Module to ModuleState */
	Worker *worker;        /* NULL until it is needed, and after it died */
	GHashTable *demangled; /* a symbol of generated code to its name, or to NULL */
	GArray *frames;        /* what follows holds the latest results */
	GPtrArray *names;
	GArray *renamed; /* SymbolFrame */
};

static void module_state_free(void *data)
{
	ModuleState *state = data;

	module_symbols_free(state->local);
	perf_map_free(state->perf_map);
	g_free(state);
}

Symbolizer *symbolizer_new(const SymbolOptions *options)
{
	Symbolizer *symbolizer = g_new0(Symbolizer, 1);

	symbolizer->options = options;
	symbolizer->modules = g_hash_table_new_full(NULL, NULL, NULL, module_state_free);
	symbolizer->demangled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	symbolizer->frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	symbolizer->names = g_ptr_array_new_with_free_func(g_free);
	symbolizer->renamed = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	worker_stop(symbolizer->worker);
	g_hash_table_unref(symbolizer->modules);
	g_hash_table_unref(symbolizer->demangled);
	g_array_unref(symbolizer->frames);
	g_ptr_array_unref(symbolizer->names);
	g_array_unref(symbolizer->renamed);
	g_free(symbolizer);
}

static ModuleState *state_of(Symbolizer *symbolizer, Module *module)
{
	ModuleState *state = g_hash_table_lookup(symbolizer->modules, module);

	if (!state) {
		state = g_new0(ModuleState, 1);
		state->module = module;
		state->perf_map = module->kind == MODULE_GENERATED ? perf_map_new(module) : NULL;
		g_hash_table_insert(symbolizer->modules, module, state);
	}
	return state;
}

static bool has_worker(Symbolizer *symbolizer)
{
	if (!symbolizer->worker && !symbolizer->options->in_process)
		symbolizer->worker = worker_start(symbolizer->options);
	return symbolizer->worker;
}

/* False if the module is to be read in this process: there is nothing risky left to read, or no
 * worker can be had. */
static bool uses_worker(Symbolizer *symbolizer, ModuleState *state)
{
	if (state->local)
		return false;
	if (state->trust != TRUST_NOTHING && has_worker(symbolizer))
		return true;
	state->local =
	    module_symbols_new(state->module, symbolizer->options->debug_directories, state->trust);
	return false;
}

/* A first crash is forgiven: another module may have corrupted the worker, or someone killed it. */
static void lower_trust(ModuleState *state, bool timed_out)
{
	if (elf_file_changed(state->module->elf)) {
		state->trust = TRUST_NOTHING;
	} else if (timed_out || ++state->crashes > 1) {
		state->trust++;
		state->crashes = 0;
	}
}

/* If the worker dies, asks again with less trust in the module. But a query about a whole module
 * can meet damage that no sample leads to: it leaves the trust alone, and gets an empty answer. */
static SymbolAnswer ask(Symbolizer *symbolizer, ModuleState *state, SymbolQuery query)
{
	for (unsigned crashes = 0; uses_worker(symbolizer, state);) {
		SymbolAnswer answer = { 0 };
		if (worker_ask(symbolizer->worker, state->module, state->trust, &query, &answer))
			return answer;
		bool timed_out = worker_stop(g_steal_pointer(&symbolizer->worker));

		if (query.kind != QUERY_FUNCTIONS && query.kind != QUERY_INLINED)
			lower_trust(state, timed_out);
		else if (timed_out || ++crashes > 1)
			return (SymbolAnswer){ 0 };
	}
	return query_answer(state->local, &query);
}

/* Names come from files that anyone may have written, and go to terminals and to JSON. */
static char *printable(const char *name)
{
	char *valid = g_utf8_make_valid(name, -1);

	for (char *at = valid; *at; at++)
		if (g_ascii_iscntrl(*at))
			*at = '?';
	return valid;
}

static void make_printable(GPtrArray *names)
{
	for (guint i = 0; i < names->len; i++) {
		g_autofree char *raw = names->pdata[i];
		names->pdata[i] = printable(raw);
	}
}

/* Takes over `text`, which may be NULL, and keeps it as long as the latest Symbol. */
static const char *keep(Symbolizer *symbolizer, char *text)
{
	g_ptr_array_add(symbolizer->names, text);
	return text;
}

/* A copy, which outlasts the worker's next answer. */
static Symbol with_printable_names(Symbolizer *symbolizer, Symbol symbol)
{
	g_array_set_size(symbolizer->frames, 0);
	g_ptr_array_set_size(symbolizer->names, 0);
	for (uint32_t i = 0; i < symbol.frame_count; i++) {
		SymbolFrame frame = symbol.frames[i];
		frame.function = keep(symbolizer, printable(frame.function));
		frame.file = keep(symbolizer, g_strdup(frame.file));
		frame.declared_file = keep(symbolizer, g_strdup(frame.declared_file));
		g_array_append_val(symbolizer->frames, frame);
	}
	symbol.frames = (void *)symbolizer->frames->data;
	return symbol;
}

/* A runtime can give its code a C++ or Rust symbol as a name. After one that costs the worker its
 * life, the process's other symbols stay mangled. */
static void demangle_generated(Symbolizer *symbolizer, ModuleState *state, SymbolFrame *frame)
{
	const char *symbol = frame->function;
	char *name = NULL;
	if (symbol[0] != '_')
		return;

	if (!g_hash_table_lookup_extended(symbolizer->demangled, symbol, NULL, (void **)&name)) {
		if (state->trust == TRUST_NOTHING)
			return;
		if (!has_worker(symbolizer)) {
			name = symbol_demangle(symbol);
		} else if (!worker_demangle(symbolizer->worker, symbol, &name)) {
			worker_stop(g_steal_pointer(&symbolizer->worker));
			state->trust = TRUST_NOTHING;
		}
		g_hash_table_insert(symbolizer->demangled, g_strdup(symbol), name);
	}
	frame->function = name && *name ? name : symbol;
}

static char *name_kernel_code(Module *kernel, uint64_t address)
{
	const KernelSymbol *symbol = kallsyms_find(kernel_symbols(kernel), address);

	/* All that is saved as address 0 is one location, which must get no function's name. */
	if (kernel_saved_address(kernel, address) == 0)
		return g_strdup(kernel->path);
	char *demangled = symbol_demangle(symbol->name);

	return demangled ? demangled : g_strndup(symbol->name, symbol_base_length(symbol->name));
}

static SymbolStatus kernel_status(Module *kernel)
{
	if (kernel_symbols(kernel)->symbols->len == 0)
		return (SymbolStatus){ "none",
			                   "for names, /proc/kallsyms must show addresses: set "
			                   "kernel.kptr_restrict to 0 or 1, and run as root",
			                   NULL };
	return (SymbolStatus){ "kallsyms", "", NULL };
}

/* Lasts until the next address is renamed. */
static Symbol renamed(Symbolizer *symbolizer, CodeAddress place, Symbol symbol)
{
	CodeNamer *namer = place.module->namer;
	GArray *frames = symbolizer->renamed;
	if (!namer)
		return symbol;

	g_array_append_vals(g_array_set_size(frames, 0), symbol.frames, symbol.frame_count);
	namer->rename(namer, place.address, frames);
	symbol.frames = (void *)frames->data;
	symbol.frame_count = frames->len;
	symbol.sharing = SHARING_NONE;
	return symbol;
}

Symbol symbolizer_resolve(Symbolizer *symbolizer, CodeAddress place)
{
	ModuleState *state = place.module ? state_of(symbolizer, place.module) : NULL;
	g_autofree char *label = NULL;
	SymbolFrame frame = { 0 };
	Symbol symbol = { .frames = &frame, .frame_count = 1 };

	if (state && state->perf_map) {
		symbol = perf_map_resolve(state->perf_map, place.address);
		frame = symbol.frames[0];
		symbol.frames = &frame;
		demangle_generated(symbolizer, state, &frame);
		return with_printable_names(symbolizer, symbol);
	}
	if (state && place.module->named) {
		const NamedFrame *named = frame_table_find(place.module->named, place.address);

		frame = (SymbolFrame){ named->function, named->file,         named->declared_line,
			                   named->file,     .line = named->line, .module = named->module };
		return with_printable_names(symbolizer, symbol);
	}
	if (state && place.module->elf)
		symbol =
		    renamed(symbolizer, place,
		            ask(symbolizer, state, (SymbolQuery){ QUERY_RESOLVE, .address = place.address })
		                .symbol);
	else if (state && place.module->kind == MODULE_KERNEL)
		label = name_kernel_code(place.module, place.address);
	else if (state && place.module->path[0] == '[')
		label = g_strdup(place.module->path);
	else if (state) /* nothing tells where its functions start, so it is all one */
		label = unnamed_code_label(place.module, 0);
	frame.function = label ? label : "[unknown]";
	return with_printable_names(symbolizer, symbol);
}

Symbol symbolizer_resolve_dumped(Symbolizer *symbolizer, CodeAddress place,
                                 const JitFunction *function)
{
	g_autofree char *name =
	    function && *function->name ? jit_function_name(function) : g_strdup(place.module->path);
	SymbolFrame frame = jit_name_frame(name);
	g_autofree char *file G_GNUC_UNUSED =
	    function ? jit_function_place(function, place.address, &frame) : NULL;

	demangle_generated(symbolizer, state_of(symbolizer, place.module), &frame);
	return with_printable_names(symbolizer, (Symbol){ .frames = &frame, .frame_count = 1 });
}

static SymbolStatus generated_status(Symbolizer *symbolizer, const ModuleState *state)
{
	SymbolStatus status = perf_map_status(state->perf_map);
	char *warning = NULL;

	if (state->module->jitdump && jitdump_status(state->module->jitdump, &warning))
		status = (SymbolStatus){ "jitdump", "", status.warning };
	if (warning)
		status.warning = keep(symbolizer, warning);
	return status;
}

Symbol symbolizer_resolve_called(Symbolizer *symbolizer, CodeAddress place, CodeAddress call,
                                 const char *caller)
{
	ModuleState *state = state_of(symbolizer, place.module);
	SymbolQuery query = { QUERY_CALLEE, call.address, .name = caller };
	g_autofree char *callee =
	    call.module && call.module->elf
	        ? g_strdup(ask(symbolizer, state_of(symbolizer, call.module), query).name)
	        : NULL;

	query = (SymbolQuery){ QUERY_RESOLVE, place.address, .name = callee,
		                   .call = call.module == place.module ? call.address : 0 };
	return with_printable_names(symbolizer, ask(symbolizer, state, query).symbol);
}

SymbolStatus symbolizer_status(Symbolizer *symbolizer, Module *module)
{
	ModuleState *state = state_of(symbolizer, module);
	SymbolStatus status = { "none", "for names, run as a user who can read the file", NULL };

	if (state->perf_map)
		return generated_status(symbolizer, state);
	if (module->kind == MODULE_KERNEL)
		return kernel_status(module);
	if (module->namer && module->generated)
		return (SymbolStatus){ "DWARF", "", NULL };
	if (module->named)
		return (SymbolStatus){ "runtime", "", NULL };
	if (module->lacks_descriptor)
		status.advice = "for names, raise `ulimit -Hn`";
	if (!module->elf)
		return module->path[0] == '[' ? (SymbolStatus){ "none", "", NULL } : status;
	return ask(symbolizer, state, (SymbolQuery){ .kind = QUERY_STATUS }).status;
}

SourceFacts *symbolizer_source_facts(Symbolizer *symbolizer, Module *module, uint32_t unit,
                                     const char *path)
{
	SymbolQuery query = { QUERY_SOURCE, .name = path, .unit = unit };

	return module->elf ? ask(symbolizer, state_of(symbolizer, module), query).source
	                   : source_facts_new();
}

const char *symbolizer_variable(Symbolizer *symbolizer, CodeAddress place)
{
	SymbolQuery query = { QUERY_VARIABLE, .address = place.address };

	return ask(symbolizer, state_of(symbolizer, place.module), query).name;
}

/* Takes over `found`, the outline of the code from `start`. */
static Outline *renamed_outline(Symbolizer *symbolizer, CodeAddress start, Outline *found)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	Outline *outline = outline_new();

	for (guint i = 0; i < found->spans->len; i++) {
		const OutlineSpan *span = &g_array_index(found->spans, OutlineSpan, i);

		outline_get_frames(found, span, frames);
		Symbol symbol = { (void *)frames->data, .frame_count = frames->len };

		symbol = renamed(symbolizer, start, symbol);
		outline_add_span(outline, span->size, symbol.frames, symbol.frame_count);
		start.address += span->size;
	}
	for (guint i = 0; i < found->labels->len; i++) {
		const OutlineLabel *label = &g_array_index(found->labels, OutlineLabel, i);
		outline_add_label(outline, label->start, label->end, found->names->pdata[label->name],
		                  found->names->pdata[label->suffix]);
	}
	outline_free(found);
	return outline;
}

Outline *symbolizer_outline(Symbolizer *symbolizer, Module *module, uint64_t start, uint64_t end,
                            const GArray *targets)
{
	SymbolQuery query = { QUERY_OUTLINE, start, end, .targets = targets };
	Outline *outline = ask(symbolizer, state_of(symbolizer, module), query).outline;

	if (module->namer)
		outline = renamed_outline(symbolizer, (CodeAddress){ module, start }, outline);
	make_printable(outline->names);
	return outline;
}

/* NULL, which stands for all names, unless each word has a key. */
static char **search_keys(char *const *words)
{
	g_autoptr(GStrvBuilder) keys = g_strv_builder_new();

	for (; *words; words++) {
		g_autofree char *key = symbol_search_key(*words);
		if (!key)
			return NULL;
		g_strv_builder_add(keys, key);
	}
	return g_strv_builder_end(keys);
}

static bool is_plain(const char *name)
{
	while (g_ascii_isprint(*name))
		name++;
	return *name == '\0';
}

FunctionList *symbolizer_functions(Symbolizer *symbolizer, Module *module, char *const *name_filter)
{
	g_auto(GStrv) keys = name_filter && *name_filter ? search_keys(name_filter) : NULL;
	SymbolQuery query = { QUERY_FUNCTIONS, .keys = keys };
	FunctionList *list =
	    module->elf ? ask(symbolizer, state_of(symbolizer, module), query).functions : NULL;
	if (!list)
		return function_list_new();

	for (guint i = 0; i < list->functions->len; i++) {
		ListedFunction *function = &g_array_index(list->functions, ListedFunction, i);
		g_autofree char *name = is_plain(function->name) ? NULL : printable(function->name);
		if (name)
			function->name = g_string_chunk_insert(list->strings, name);
	}
	return list;
}

GPtrArray *symbolizer_inlined(Symbolizer *symbolizer, Module *module)
{
	unsigned limit_ms = symbolizer->options->time_limit_ms;
	unsigned budget_ms = limit_ms ? MIN(limit_ms / 2, INLINED_BUDGET_MS) : INLINED_BUDGET_MS;
	SymbolQuery query = { QUERY_INLINED, .budget_ms = budget_ms };
	GPtrArray *names =
	    module->elf ? ask(symbolizer, state_of(symbolizer, module), query).inlined : NULL;
	if (!names)
		return g_ptr_array_new_with_free_func(g_free);

	make_printable(names);
	return names;
}
