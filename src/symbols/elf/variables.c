#include "symbols/elf/variables.h"

#include <inttypes.h>

#include "symbols/base/demangle.h"
#include "symbols/base/range_map.h"
#include "symbols/elf/elf_tables.h"

enum { INDEX_BITS = 32 };

struct Variables {
	GPtrArray *names;
	GArray *by_address; /* a range map to: leading underscores << INDEX_BITS | index in `names` */
};

static void add_table(Variables *variables, ElfSymbols table)
{
	for (const Elf64_Sym *entry = &table.entry; elf_symbols_next(&table);) {
		const char *name = table.name;
		if (!name || !*name || ELF64_ST_TYPE(entry->st_info) != STT_OBJECT ||
		    entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
			continue;
		range_map_add(variables->by_address, entry->st_value, entry->st_value + entry->st_size,
		              strspn(name, "_") << INDEX_BITS | variables->names->len);
		g_ptr_array_add(variables->names, g_strndup(name, symbol_base_length(name)));
	}
	elf_symbols_clear(&table);
}

Variables *variables_new(const ElfFile *file, const ElfFile *debug_file)
{
	Variables *variables = g_new0(Variables, 1);

	variables->names = g_ptr_array_new_with_free_func(g_free);
	variables->by_address = range_map_new();
	add_table(variables, elf_symbols_dynamic(file));
	add_table(variables, elf_symbols_static(file));
	if (debug_file)
		add_table(variables, elf_symbols_static(debug_file));
	range_map_seal(variables->by_address);
	return variables;
}

void variables_free(Variables *variables)
{
	if (!variables)
		return;
	g_ptr_array_unref(variables->names);
	g_array_unref(variables->by_address);
	g_free(variables);
}

/* GCC numbers the static variables of C functions: lock.0. */
static char *without_number(const char *symbol)
{
	const char *dot = strrchr(symbol, '.');
	bool numbered = dot && dot > symbol && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];

	return numbered ? g_strndup(symbol, (size_t)(dot - symbol)) : g_strdup(symbol);
}

char *variables_describe(const Variables *variables, uint64_t address)
{
	const Range *range = range_map_find(variables->by_address, address);
	if (!range)
		return NULL;
	g_autofree char *symbol =
	    without_number(g_ptr_array_index(variables->names, (uint32_t)range->value));
	g_autofree char *demangled = symbol_demangle(symbol);
	const char *name = demangled ? demangled : symbol;

	return address == range->start ? g_strdup(name)
	                               : g_strdup_printf("%s+0x%" PRIx64, name, address - range->start);
}
