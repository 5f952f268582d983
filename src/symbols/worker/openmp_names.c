#include "symbols/worker/openmp_names.h"

#include "arch/sweep.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"

/* A region that more functions start is named after none. */
enum { PARENTS_MAX = 3, NESTING_MAX = 32 };

/* An instruction that calls an outlined function, or takes its address. */
typedef struct {
	uint64_t address;
	const ElfSymbol *function;
} Reference;

typedef struct Outlined Outlined;

struct Outlined {
	const ElfSymbol *symbol;
	OpenMpSymbol parsed;
	GArray *references;
	GPtrArray *parents; /* their names, sorted; NULL until they are sought */
	Outlined *entry;    /* of a debug twin: the region that only calls it */
	bool is_entry;
	unsigned number; /* among those of its parents, role and object file; 0 until it is known */
};

struct OpenMpNames {
	Module *module;
	const SymbolTable *table;
	DwarfLoader *load;
	void *context;
	GPtrArray *all;                   /* Outlined, in the order in which the compiler made them */
	GHashTable *by_symbol, *by_start; /* these also have their cold parts and clones */
};

static void outlined_free(void *data)
{
	Outlined *outlined = data;

	g_array_unref(outlined->references);
	g_clear_pointer(&outlined->parents, g_ptr_array_unref);
	g_free(outlined);
}

static Outlined *outlined_at(const OpenMpNames *names, uint64_t start)
{
	return g_hash_table_lookup(names->by_start, GSIZE_TO_POINTER(start));
}

typedef void InstructionVisitor(const Swept *instruction, Reference place, void *context);

static void visit_code(const OpenMpNames *names, Sweep *sweep, const ElfSymbol *function,
                       InstructionVisitor *visit, void *context)
{
	g_autoptr(GBytes) bytes =
	    elf_file_image(names->module->elf, function->start, function->end - function->start);
	Code code = code_over(bytes, function->start);
	Swept swept;

	for (size_t at = 0; at < code.size && sweep_at(sweep, &code, at, code.size, &swept);
	     at += swept.size)
		visit(&swept, (Reference){ code.address + at, function }, context);
}

static void note_reference(const Swept *instruction, Reference place, void *context)
{
	const OpenMpNames *names = context;
	/* Only code at a fixed address has addresses as constants. */
	uint64_t target = instruction->target || names->module->elf->type != ET_EXEC
	                      ? instruction->target
	                      : instruction->constants[1];
	Outlined *outlined = target ? outlined_at(names, target) : NULL;
	Outlined *from = outlined ? outlined_at(names, place.function->start) : NULL;
	if (!outlined || from == outlined)
		return;

	g_array_append_val(outlined->references, place);
	if (from && outlined->parsed.is_debug_twin && !from->parsed.is_debug_twin) {
		outlined->entry = from;
		from->is_entry = true;
	}
}

static void find_references(OpenMpNames *names)
{
	const GArray *symbols = names->table->symbols;
	g_autofree Sweep *sweep = sweep_new();
	uint64_t swept_end = 0;

	for (guint i = 0; i < symbols->len; i++) {
		const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, i);
		if (symbol->sized && symbol->start >= swept_end) {
			visit_code(names, sweep, symbol, note_reference, names);
			swept_end = symbol->end;
		}
	}
}

static uint64_t serial_number(const Outlined *outlined)
{
	const char *symbol = outlined->symbol->name;
	const char *dot = g_strrstr_len(symbol, (gssize)symbol_base_length(symbol), ".");

	return dot ? g_ascii_strtoull(dot + 1, NULL, 10) : 0;
}

static int by_serial_number(const void *left, const void *right)
{
	uint64_t a = serial_number(*(Outlined *const *)left);
	uint64_t b = serial_number(*(Outlined *const *)right);

	return (a > b) - (a < b);
}

/* One for a function, its cold part and its clones. */
static Outlined *intern_outlined(OpenMpNames *names, GHashTable *by_name, const ElfSymbol *symbol,
                                 OpenMpSymbol parsed)
{
	size_t length = symbol_base_length(symbol->name);
	char *key = g_strdup_printf("%u %.*s", symbol->file_number, (int)length, symbol->name);
	Outlined *outlined = g_hash_table_lookup(by_name, key);
	bool is_whole = !symbol->name[length];

	/* Where the names of object files were stripped, two whole namesakes come from two files. */
	if (!outlined || (is_whole && !outlined->symbol->name[length])) {
		outlined = g_new(Outlined, 1);
		*outlined = (Outlined){ symbol, parsed,
			                    .references = g_array_new(FALSE, FALSE, sizeof(Reference)) };
		g_ptr_array_add(names->all, outlined);
	} else if (is_whole) {
		outlined->symbol = symbol;
	}
	g_hash_table_insert(by_name, key, outlined);
	return outlined;
}

/* Returns whether any needs its references to be named. */
static bool collect_outlined(OpenMpNames *names)
{
	const GArray *symbols = names->table->symbols;
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool needs_references = false;

	for (guint i = 0; i < symbols->len; i++) {
		const ElfSymbol *symbol = &g_array_index(symbols, ElfSymbol, i);
		OpenMpSymbol parsed = openmp_symbol_parse(symbol->name);
		if (!parsed.role)
			continue;
		/* If the linker folded several, only their symbols can tell them apart. */
		Outlined *twin = parsed.parent_length ? NULL : outlined_at(names, symbol->start);
		Outlined *outlined = twin ? twin : intern_outlined(names, by_name, symbol, parsed);

		g_hash_table_insert(names->by_symbol, (void *)(uintptr_t)symbol, outlined);
		g_hash_table_insert(names->by_start, GSIZE_TO_POINTER(symbol->start), outlined);
		needs_references |= parsed.parent_length == 0 || parsed.is_debug_twin;
	}
	return needs_references;
}

OpenMpNames *openmp_names_new(Module *module, const SymbolTable *table, DwarfLoader *load,
                              void *context)
{
	OpenMpNames *names = g_new(OpenMpNames, 1);

	*names = (OpenMpNames){ module,
		                    table,
		                    load,
		                    context,
		                    g_ptr_array_new_with_free_func(outlined_free),
		                    g_hash_table_new(NULL, NULL),
		                    g_hash_table_new(NULL, NULL) };
	if (collect_outlined(names))
		find_references(names);
	g_ptr_array_sort(names->all, by_serial_number);
	return names;
}

void openmp_names_free(OpenMpNames *names)
{
	if (!names)
		return;
	g_ptr_array_unref(names->all);
	g_hash_table_unref(names->by_symbol);
	g_hash_table_unref(names->by_start);
	g_free(names);
}

/* The search for the inlined function that holds a construct. The call that starts the construct
 * has the line of its pragma. The instruction that takes its address may have been moved. */
typedef struct {
	DebugInfo *dwarf;
	GArray *frames;
	SourceLine pragma;
	uint64_t reference;
	const char *at_next_call, *at_any_call;
	bool has_next_call, calls_differ;
} HolderSearch;

/* The innermost function at `address`, or "" for the real one; NULL on any other line. */
static const char *holder_at(const HolderSearch *search, uint64_t address)
{
	debug_info_find(search->dwarf, address, g_array_set_size(search->frames, 0));
	const DebugFrame *innermost = &g_array_index(search->frames, DebugFrame, 0);

	if (innermost->place.line != search->pragma.line ||
	    g_strcmp0(innermost->place.file, search->pragma.file) != 0)
		return NULL;
	return search->frames->len > 1 ? innermost->function->name : "";
}

static void note_call(const Swept *instruction, Reference place, void *context)
{
	HolderSearch *search = context;
	if (instruction->flow != FLOW_CALL && instruction->flow != FLOW_CALL_INDIRECT &&
	    (instruction->flow != FLOW_JUMP || (instruction->target >= place.function->start &&
	                                        instruction->target < place.function->end)))
		return;
	const char *holder = holder_at(search, place.address);

	if (!search->has_next_call && place.address >= search->reference) {
		search->has_next_call = true;
		search->at_next_call = holder;
	}
	if (holder) {
		search->calls_differ |= search->at_any_call && strcmp(holder, search->at_any_call) != 0;
		search->at_any_call = holder;
	}
}

/* The inlined function that makes the reference. NULL if it is none, or if DWARF does not tell. */
static const char *find_inlined_holder(OpenMpNames *names, const Outlined *outlined,
                                       const Reference *reference)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(DebugFrame));
	HolderSearch search = { names->load(names->context), frames, .reference = reference->address };
	if (!search.dwarf)
		return NULL;
	debug_info_find(search.dwarf, outlined->symbol->start, frames);
	const DebugFrame *start = &g_array_index(frames, DebugFrame, frames->len - 1);
	g_autofree Sweep *sweep = sweep_new();

	search.pragma = start->function && start->function->declared.file ? start->function->declared
	                                                                  : start->place;
	visit_code(names, sweep, reference->function, note_call, &search);
	/* The instances of a template all have that line. */
	if (search.calls_differ)
		search.at_any_call =
		    g_strcmp0(holder_at(&search, reference->address), search.at_next_call) == 0
		        ? search.at_next_call
		        : NULL;
	return search.pragma.line && search.at_any_call && *search.at_any_call ? search.at_any_call
	                                                                       : NULL;
}

static void add_parent(Outlined *outlined, const char *name)
{
	GPtrArray *parents = outlined->parents;
	guint at = 0;

	while (at < parents->len && strcmp(parents->pdata[at], name) < 0)
		at++;
	if (parents->len <= PARENTS_MAX && (at == parents->len || strcmp(parents->pdata[at], name) > 0))
		g_ptr_array_insert(parents, (int)at, g_strdup(name));
}

static void add_parent_symbol(Outlined *outlined, const char *symbol, size_t length)
{
	g_autofree char *own = g_strndup(symbol, length);
	g_autofree char *name = symbol_demangle(own);

	own[symbol_base_length(own)] = '\0';
	add_parent(outlined, name ? name : own);
}

/* `function` is the first symbol of its code. The others may be twins that were folded into it. */
static void add_parent_twins(const OpenMpNames *names, Outlined *outlined,
                             const ElfSymbol *function)
{
	const GArray *symbols = names->table->symbols;
	const ElfSymbol *end = &g_array_index(symbols, ElfSymbol, symbols->len);

	for (const ElfSymbol *twin = function; twin < end && twin->start == function->start; twin++)
		if (twin->sized && twin->end == function->end)
			add_parent_symbol(outlined, twin->name, strlen(twin->name));
}

static const GPtrArray *parents_of(OpenMpNames *names, Outlined *outlined, unsigned nesting)
{
	if (outlined->parents)
		return outlined->parents;
	outlined->parents = g_ptr_array_new_with_free_func(g_free);
	if (outlined->parsed.parent_length > 0) {
		add_parent_symbol(outlined, outlined->symbol->name, outlined->parsed.parent_length);
		return outlined->parents;
	}
	for (guint i = 0; nesting < NESTING_MAX && i < outlined->references->len; i++) {
		const Reference *reference = &g_array_index(outlined->references, Reference, i);
		const char *inlined = find_inlined_holder(names, outlined, reference);
		Outlined *outer = outlined_at(names, reference->function->start);

		if (inlined) {
			add_parent(outlined, inlined);
		} else if (outer) {
			const GPtrArray *inherited = parents_of(names, outer, nesting + 1);
			for (guint k = 0; k < inherited->len; k++)
				add_parent(outlined, inherited->pdata[k]);
		} else {
			add_parent_twins(names, outlined, reference->function);
		}
	}
	return outlined->parents;
}

/* Without DWARF, a function that was inlined cannot be told from those that it was inlined into. */
static char *format_parents(OpenMpNames *names, Outlined *outlined)
{
	const GPtrArray *parents = parents_of(names, outlined, 0);
	GString *text = g_string_new(NULL);

	for (guint i = 0; parents->len <= PARENTS_MAX && i < parents->len; i++)
		g_string_append_printf(text, "%s%s", i ? " or " : "", (const char *)parents->pdata[i]);
	return g_string_free(text, FALSE);
}

/* One object file at a time, so that only its DWARF is read. */
static void number_file(OpenMpNames *names, uint32_t file_number)
{
	g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < names->all->len; i++) {
		Outlined *outlined = names->all->pdata[i];
		if (outlined->symbol->file_number != file_number || outlined->entry)
			continue;
		g_autofree char *parents = format_parents(names, outlined);
		char *key = g_strconcat(outlined->parsed.role, " ", parents, NULL);

		outlined->number = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1;
		g_hash_table_insert(counts, key, GUINT_TO_POINTER(outlined->number));
	}
}

char *openmp_names_format(OpenMpNames *names, const ElfSymbol *symbol, const char *parent)
{
	Outlined *own = g_hash_table_lookup(names->by_symbol, symbol);
	Outlined *outlined = own->entry ? own->entry : own;
	g_autofree char *parents = parent ? g_strdup(parent) : format_parents(names, outlined);

	if (outlined->number == 0)
		number_file(names, outlined->symbol->file_number);
	return g_strdup_printf("%s%s[OpenMP %s %u%s]", parents, *parents ? " " : "",
	                       outlined->parsed.role, outlined->number, own->is_entry ? " entry" : "");
}
