#include "symbols/elf/aliases.h"

#include <string.h>

#include "symbols/base/demangle.h"

/* Allocators make operator new and operator delete aliases of each other, and of their own
 * functions. */
static bool is_allocation_operator(const char *symbol)
{
	static const char *const prefixes[] = { "_Znw", "_Zna", "_Zdl", "_Zda" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(symbol, prefixes[i]))
			return true;
	return false;
}

static bool is_mangled(const char *symbol)
{
	g_autofree char *name = is_allocation_operator(symbol) ? NULL : symbol_demangle(symbol);

	return name != NULL;
}

/* Rust's older mangling is C++'s, with a hash as the last scope. */
bool symbol_is_rust(const char *symbol)
{
	enum { HASH_DIGITS = 16, TAIL_BYTES = sizeof "17h" - 1 + HASH_DIGITS + sizeof "E" - 1 };
	size_t length = symbol_base_length(symbol);

	if (g_str_has_prefix(symbol, "_R"))
		return strstr(symbol, "Cs") != NULL; /* which begins the name of a crate */
	return g_str_has_prefix(symbol, "_ZN") && length > TAIL_BYTES && symbol[length - 1] == 'E' &&
	       strncmp(symbol + length - TAIL_BYTES, "17h", strlen("17h")) == 0;
}

/* C keeps these for libraries, which give them to their own aliases: __libc_malloc, _IO_puts. */
static bool is_reserved(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == '_' || g_ascii_isupper(symbol[1]));
}

/* The same for the spellings that Fortran compilers want: dgemm, dgemm_ and DGEMM. */
static char *stem_of(const char *symbol)
{
	char *stem = g_ascii_strdown(symbol, (gssize)symbol_base_length(symbol));

	return g_strstrip(g_strdelimit(stem, "_", ' '));
}

static bool has_same_name(const ElfSymbol *a, const ElfSymbol *b)
{
	size_t length = symbol_base_length(a->name);

	return length == symbol_base_length(b->name) && memcmp(a->name, b->name, length) == 0;
}

AliasVerdict aliases_judge(const SymbolTable *table, const GPtrArray *symbols)
{
	g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool has_reserved = false, has_static = false, has_rust = false;
	unsigned mangled = 0;

	for (guint i = 0; i < symbols->len && mangled < 2; i++) {
		const ElfSymbol *symbol = symbols->pdata[i];

		/* Static functions of one name, from different files. */
		if (i > 0 && has_same_name(symbol, symbols->pdata[0]))
			return ALIASES_NONE;
		if (is_mangled(symbol->name))
			mangled++;
		else if (is_reserved(symbol->name))
			has_reserved = true;
		else if (symbol->binding != STB_WEAK)
			g_hash_table_add(stems, stem_of(symbol->name));
		has_static |= symbol_table_is_static(table, symbol);
		has_rust |= symbol_is_rust(symbol->name);
	}
	/* Rust has no way to declare an alias. */
	if (mangled >= 2 || has_rust)
		return ALIASES_NONE;
	if (has_reserved || mangled + g_hash_table_size(stems) < 2)
		return ALIASES_LIKELY;
	return has_static ? ALIASES_STATIC : ALIASES_UNSURE;
}

Linker aliases_find_linker(const ElfFile *file)
{
	g_autoptr(GBytes) comment = elf_file_contents(file, elf_file_section(file, ".comment"));
	gsize size = 0;
	const char *text = comment ? g_bytes_get_data(comment, &size) : NULL;

	if (elf_file_section(file, ".note.gnu.gold-version"))
		return LINKER_GOLD;
	return size > 0 && (memmem(text, size, "LLD ", 4) || memmem(text, size, "mold ", 5))
	           ? LINKER_LLD_OR_MOLD
	           : LINKER_OTHER;
}
