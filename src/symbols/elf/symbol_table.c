#include "symbols/elf/symbol_table.h"

#include "module/address_search.h"
#include "module/byte_reader.h"
#include "module/unwind_tables.h"
#include "symbols/base/demangle.h"
#include "symbols/base/range_map.h"

enum { VERSION_HIDDEN = 0x8000 };

SymbolTable *symbol_table_new(GArray *code)
{
	SymbolTable *table = g_new0(SymbolTable, 1);

	table->code = code;
	table->symbols = g_array_new(FALSE, FALSE, sizeof(ElfSymbol));
	table->by_address = range_map_new();
	table->storage = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	table->labels = g_string_chunk_new(256);
	return table;
}

void symbol_table_free(SymbolTable *table)
{
	if (!table)
		return;
	g_clear_pointer(&table->by_name, g_hash_table_unref);
	g_string_chunk_free(table->labels);
	g_ptr_array_unref(table->storage);
	g_array_unref(table->by_address);
	g_array_unref(table->symbols);
	g_free(table);
}

static bool is_code(const Elf64_Sym *entry, const char *name)
{
	unsigned type = ELF64_ST_TYPE(entry->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS && *name &&
	       (*name != '.' || type == STT_FUNC); /* clang's .omp_outlined. is no local label */
}

bool symbol_table_add(SymbolTable *table, ElfSymbols source)
{
	ByteReader versions = byte_reader_of(source.versions);
	const char *file = NULL, *name = NULL;
	guint had = table->symbols->len;
	Elf64_Sym entry;

	table->damaged |= source.damaged;
	if (source.names)
		g_ptr_array_add(table->storage, g_bytes_ref(source.names));
	for (size_t i = 0; elf_symbols_get(&source, i, &entry, &name); i++) {
		bool hidden = byte_reader_fixed(&versions, 2) & VERSION_HIDDEN;
		table->damaged |= !name;
		if (ELF64_ST_TYPE(entry.st_info) == STT_FILE) {
			file = name && *name ? name : NULL;
			table->file_count++;
		}
		const Range *code = range_map_find(table->code, entry.st_value);
		if (!name || !code || !is_code(&entry, name))
			continue;
		/* Linkers make hidden symbols local, and list them after some other file. */
		bool is_static = ELF64_ST_BIND(entry.st_info) == STB_LOCAL &&
		                 ELF64_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
		uint64_t room = code->end - entry.st_value;
		ElfSymbol symbol = {
			.start = entry.st_value,
			.end = entry.st_value + (entry.st_size ? MIN(entry.st_size, room) : room),
			.name = name,
			.file = is_static ? file : NULL,
			.file_number = table->file_count,
			.binding = ELF64_ST_BIND(entry.st_info),
			.sized = entry.st_size > 0,
			.typed = ELF64_ST_TYPE(entry.st_info) != STT_NOTYPE,
			.indirect = ELF64_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
			.exported = source.dynamic && !hidden,
		};
		g_array_append_val(table->symbols, symbol);
	}
	elf_symbols_clear(&source);
	return table->symbols->len > had;
}

/* Lower is better. Users know malloc rather than __libc_malloc, free rather than the obsolete
 * cfree, and open rather than open64. */
static uint64_t alias_rank(const ElfSymbol *symbol)
{
	const uint64_t faults[] = {
		symbol->indirect,
		!symbol->sized,
		!symbol->typed,
		!symbol->exported,
		strchr(symbol->name, '@') && !strstr(symbol->name, "@@"),
		MIN(strspn(symbol->name, "_"), 15),
		symbol->binding == STB_LOCAL,
	};
	uint64_t rank = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
		rank = rank << 4 | faults[i];
	return rank << 32 | strcspn(symbol->name, "@");
}

static int compare_symbols(const void *left, const void *right)
{
	const ElfSymbol *a = left, *b = right;
	if (a->start != b->start)
		return address_search_compare(a, b);
	uint64_t a_rank = alias_rank(a), b_rank = alias_rank(b);

	return a_rank != b_rank ? address_search_compare(&a_rank, &b_rank) : strcmp(a->name, b->name);
}

void symbol_table_seal(SymbolTable *table)
{
	g_array_sort(table->symbols, compare_symbols);
	ElfSymbol *symbols = (void *)table->symbols->data;
	uint64_t next_start = UINT64_MAX, sized_end = 0;

	for (guint i = table->symbols->len; i-- > 0;) {
		if (!symbols[i].sized)
			symbols[i].end = MIN(symbols[i].end, next_start);
		if (i == 0 || symbols[i - 1].start != symbols[i].start)
			next_start = symbols[i].start;
	}
	/* A label within a function is no function of its own. */
	for (guint i = 0; i < table->symbols->len; i++) {
		if (symbols[i].indirect)
			continue;
		if (symbols[i].sized)
			sized_end = MAX(sized_end, symbols[i].end);
		if (symbols[i].sized || symbols[i].start >= sized_end)
			range_map_add(table->by_address, symbols[i].start, symbols[i].end, i);
	}
	range_map_seal(table->by_address);
}

static const ElfSymbol *best_alias(const SymbolTable *table, uint64_t address)
{
	const Range *range = range_map_find(table->by_address, address);

	return range ? &g_array_index(table->symbols, ElfSymbol, range->value) : NULL;
}

const ElfSymbol *symbol_table_find(const SymbolTable *table, uint64_t address, Module *module)
{
	const ElfSymbol *symbol = best_alias(table, address);
	if (!symbol || symbol->sized)
		return symbol;

	/* The symbol has no size, and the next one may have been stripped. Without an unwind range to
	 * show where the function ends, trust the symbol only if the table still has local symbols. */
	const CfiIndex *cfi = module_cfi(module);
	const CfiRange *unwind = cfi_index_find(cfi, address);
	bool covers = unwind
	                  ? unwind->start <= symbol->start
	                  : table->file_count > 0 && cfi_index_gap_start(cfi, address) <= symbol->start;
	return covers || address == symbol->start ? symbol : NULL;
}

uint64_t symbol_table_end(const SymbolTable *table, const ElfSymbol *symbol, Module *module)
{
	if (symbol->sized)
		return symbol->end;
	const ElfSymbol *alias = best_alias(table, symbol->start);
	if (alias && alias->sized && alias->start == symbol->start)
		return alias->end;
	const CfiIndex *cfi = module_cfi(module);
	const CfiRange *own = cfi_index_find(cfi, symbol->start);
	const CfiRange *next = cfi_index_at(cfi, address_search_count(cfi->ranges, symbol->start));
	uint64_t end = alias && alias->sized ? MIN(symbol->end, alias->end) : symbol->end;

	if (own)
		return MIN(end, own->end);
	return next ? MIN(end, next->start) : end;
}

static guint base_name_hash(const void *key)
{
	const unsigned char *name = key;
	guint hash = 0;

	for (size_t i = symbol_base_length(key); i-- > 0;)
		hash = hash * 33 + name[i];
	return hash;
}

static gboolean base_name_equal(const void *a, const void *b)
{
	size_t length = symbol_base_length(a);

	return length == symbol_base_length(b) && memcmp(a, b, length) == 0;
}

static const GSList *namesakes(SymbolTable *table, const char *name)
{
	if (!table->by_name) {
		table->by_name = g_hash_table_new_full(base_name_hash, base_name_equal, NULL,
		                                       (GDestroyNotify)g_slist_free);
		for (guint i = 0; i < table->symbols->len; i++) {
			ElfSymbol *symbol = &g_array_index(table->symbols, ElfSymbol, i);
			if (symbol->indirect)
				continue;
			GSList *list = g_hash_table_lookup(table->by_name, symbol->name);
			if (list)
				list->next = g_slist_prepend(list->next, symbol);
			else
				g_hash_table_insert(table->by_name, (void *)(uintptr_t)symbol->name,
				                    g_slist_prepend(NULL, symbol));
		}
	}
	return g_hash_table_lookup(table->by_name, name);
}

bool symbol_table_has_name(SymbolTable *table, const char *name)
{
	return namesakes(table, name) != NULL;
}

static bool is_clone(const ElfSymbol *symbol)
{
	return symbol->name[symbol_base_length(symbol->name)] == '.';
}

const ElfSymbol *symbol_table_public_alias(SymbolTable *table, const char *name)
{
	const ElfSymbol *found = NULL;

	for (const GSList *item = namesakes(table, name); item; item = item->next) {
		const ElfSymbol *symbol = item->data;
		if (is_clone(symbol))
			continue;
		if (found && found->start != symbol->start)
			return NULL;
		found = symbol;
	}
	const ElfSymbol *best = found ? best_alias(table, found->start) : NULL;
	return best && best->exported && best->start == found->start ? best : NULL;
}

/* The objects of link-time optimisation have no names, nor has the last one, under which GNU ld
 * lists the hidden symbols. Those include the static functions that its partitions share. */
bool symbol_table_is_static(const SymbolTable *table, const ElfSymbol *symbol)
{
	return symbol->file || strstr(symbol->name, ".lto_priv.") ||
	       (symbol->binding == STB_LOCAL && symbol->file_number < table->file_count);
}

bool symbol_table_has_alias(const SymbolTable *table, const ElfSymbol *symbol)
{
	const ElfSymbol *first = (const void *)table->symbols->data;

	return (symbol > first && symbol[-1].start == symbol->start) ||
	       (symbol + 1 < first + table->symbols->len && symbol[1].start == symbol->start);
}

const ElfSymbol *symbol_table_hot_part(SymbolTable *table, const ElfSymbol *symbol)
{
	const char *cold = strstr(symbol->name + symbol_base_length(symbol->name), ".cold");
	size_t length = cold ? (size_t)(cold - symbol->name) : 0;
	const ElfSymbol *found = NULL;

	for (const GSList *item = cold ? namesakes(table, symbol->name) : NULL; item;
	     item = item->next) {
		const ElfSymbol *other = item->data;
		if (strncmp(other->name, symbol->name, length) != 0 || other->name[length])
			continue;
		/* A static function of the same file comes before a global one. */
		if (other->file ? other->file_number == symbol->file_number : !found)
			found = other;
	}
	return found ? best_alias(table, found->start) : NULL;
}

const char *symbol_table_owner(SymbolTable *table, const ElfSymbol *symbol)
{
	if (!symbol->file)
		return NULL;
	bool has_global = false, has_static = false, has_twin = false;

	for (const GSList *item = namesakes(table, symbol->name); item; item = item->next) {
		const ElfSymbol *other = item->data;
		if (!other->file)
			has_global = true;
		else if (other->file_number == symbol->file_number)
			has_static |= !is_clone(other);
		else
			has_twin |= strcmp(other->file, symbol->file) == 0;
	}
	/* The clones of a global function are local symbols too. */
	if (has_global && !has_static)
		return NULL;
	if (!has_twin)
		return symbol->file;
	g_autofree char *label = g_strdup_printf("%s (object %u)", symbol->file, symbol->file_number);
	return g_string_chunk_insert_const(table->labels, label);
}
