#include "module/kallsyms.h"

#include <stdlib.h>
#include <string.h>

#include "arch/syscalls.h"
#include "module/address_search.h"

#define TEXT_START "_stext"
#define HASHED_ADDRESS (UINT64_C(1) << 62)

/* "ffffffffc0001000 t name\t[module]". The strings point into the line. */
typedef struct {
	uint64_t address;
	bool is_text;
	const char *name, *owner;
} KallsymsLine;

static bool parse_line(char *text, KallsymsLine *line)
{
	char *rest = NULL;

	if (!g_ascii_isxdigit(*text))
		return false;
	line->address = g_ascii_strtoull(text, &rest, 16);
	if (rest[0] != ' ' || !g_ascii_isalpha(rest[1]) || rest[2] != ' ')
		return false;
	line->is_text = strchr("tTwW", rest[1]);
	line->name = strtok_r(rest + 3, " \t\n", &text);
	line->owner = strtok_r(NULL, " \t\n[]", &text);
	return line->name;
}

/* Text symbols also mark the bounds of sections, and the padding or type tag before a function. */
static bool names_function(const KallsymsLine *line)
{
	static const char *const bounds[] = { "_text",      TEXT_START,   "_etext", "_sinittext",
		                                  "_einittext", "__pi__text", NULL };
	const char *name = line->name;
	bool is_prefix = g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_");
	bool is_bound = g_str_has_prefix(name, "__") &&
	                (g_str_has_suffix(name, "_text_start") || g_str_has_suffix(name, "_text_end"));

	return line->is_text && !is_prefix && !is_bound && !g_strv_contains(bounds, name);
}

/* A line that names no function gets no name, and only ends the function before it. */
static void add_line(Kallsyms *table, GArray *listed, const KallsymsLine *line)
{
	KernelSymbol symbol = { .start = line->address };

	if (!line->owner && strcmp(line->name, TEXT_START) == 0)
		table->text_start = line->address;
	if (names_function(line))
		symbol.name = g_string_chunk_insert(table->strings, line->name);
	if (line->owner)
		symbol.owner = g_string_chunk_insert_const(table->strings, line->owner);
	g_array_append_val(listed, symbol);
}

/* Of aliases, perf shows the one that is listed last, and so do we; but a system call's entry goes
 * before the inner and 32-bit functions that share its code. */
static bool replaces_alias(const KernelSymbol *later, const KernelSymbol *earlier)
{
	return later->name && !(earlier->name && syscall_is_entry_symbol(earlier->name));
}

/* The list has no sizes. What follows the last function of a module or of BPF may be loaded after
 * the list was read, so that function ends with its page or the next. `next` may be NULL. */
static uint64_t find_end(const KernelSymbol *symbol, const KernelSymbol *next)
{
	uint64_t last_byte = (symbol->start + PAGE_BYTES - 1) | (PAGE_BYTES - 1);
	uint64_t page_end =
	    last_byte < symbol->start || last_byte == UINT64_MAX ? UINT64_MAX : last_byte + 1;

	if (!next)
		return page_end;
	bool is_program = g_strcmp0(symbol->owner, "bpf") == 0;

	return next->owner == symbol->owner && !is_program ? next->start : MIN(next->start, page_end);
}

static void keep_functions(Kallsyms *table, GArray *listed)
{
	g_array_sort(listed, address_search_compare); /* which is stable */
	for (guint at = 0; at < listed->len;) {
		KernelSymbol best = g_array_index(listed, KernelSymbol, at);

		while (++at < listed->len && g_array_index(listed, KernelSymbol, at).start == best.start)
			if (replaces_alias(&g_array_index(listed, KernelSymbol, at), &best))
				best = g_array_index(listed, KernelSymbol, at);
		if (!best.name || (!best.owner && best.start < table->text_start))
			continue;
		best.end =
		    find_end(&best, at < listed->len ? &g_array_index(listed, KernelSymbol, at) : NULL);
		best.syscall = best.owner ? NULL : syscall_of_symbol(best.name);
		g_array_append_val(table->symbols, best);
	}
}

Kallsyms *kallsyms_read(FILE *file)
{
	Kallsyms *table = g_new0(Kallsyms, 1);
	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(KernelSymbol));
	char *text = NULL;
	size_t size = 0;
	KallsymsLine line;

	table->symbols = g_array_new(FALSE, FALSE, sizeof(KernelSymbol));
	table->strings = g_string_chunk_new(1 << 16);
	while (file && getline(&text, &size, file) > 0)
		if (parse_line(text, &line) && line.address != 0)
			add_line(table, listed, &line);
	free(text);
	if (table->text_start != 0)
		keep_functions(table, listed);
	return table;
}

void kallsyms_free(Kallsyms *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_string_chunk_free(table->strings);
	g_free(table);
}

bool kallsyms_shows_addresses(FILE *file)
{
	char *text = NULL;
	size_t size = 0;
	KallsymsLine line = { 0 };
	bool found = false;

	/* Per-CPU variables may come first, and their addresses really start at 0. */
	while (!found && file && getline(&text, &size, file) > 0)
		found = parse_line(text, &line) && line.is_text;
	free(text);
	return found && line.address != 0;
}

const KernelSymbol *kallsyms_find(const Kallsyms *table, uint64_t address)
{
	return address_search_range(table->symbols, address);
}

uint64_t kallsyms_portable_address(const Kallsyms *table, uint64_t address)
{
	const KernelSymbol *symbol = kallsyms_find(table, address);

	if (!symbol || !symbol->owner)
		return symbol ? address - table->text_start : 0;
	/* Modules load near a fixed address, so their offset from _stext would reveal where that is. */
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (const char *at = symbol->name; *at; at++)
		hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
	return HASHED_ADDRESS | (hash & (HASHED_ADDRESS - 1));
}
