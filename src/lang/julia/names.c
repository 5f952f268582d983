#include "lang/julia/names.h"

#include <string.h>

#include "module/address_search.h"
#include "symbols/elf/elf_tables.h"

#define DIGITS "0123456789"

/* Lowering joins names and counters with '#': "#3", "#f##0", "#f#1", "#4#threadsfor_fun#1". */
const char *julia_shown_name(const char *name, const char *module)
{
	bool has_prefix = module && strcmp(module, "Main") != 0;
	g_autoptr(GString) shown = g_string_new(has_prefix ? module : NULL);
	const char *word = *name == '#' ? name + strspn(name, "#" DIGITS) : name;
	size_t length = *name == '#' ? strcspn(word, "#") : strlen(name);

	if (length > 0)
		g_string_append_len(g_string_append(shown, has_prefix ? "." : ""), word, (gssize)length);
	if (length == 0 || g_str_has_prefix(word + length, "##"))
		g_string_append(g_string_append(shown, shown->len > 0 ? "." : ""), "{closure}");
	return julia_intern(shown->str);
}

bool julia_is_keyword_body(const char *name)
{
	const char *last = strrchr(name, '#');

	return *name == '#' && last > name && last[-1] != '#' && last[1] &&
	       !last[1 + strspn(last + 1, DIGITS)] && name + strspn(name, "#" DIGITS) < last;
}

bool julia_passes_keywords_to(const JuliaMethod *wrapper, const JuliaMethod *body)
{
	return wrapper->name && body->name && wrapper->file == body->file &&
	       wrapper->line == body->line && julia_is_keyword_body(body->name) &&
	       !julia_is_keyword_body(wrapper->name) &&
	       julia_shown_name(wrapper->name, NULL) == julia_shown_name(body->name, NULL);
}

static bool is_wrapper(const char *symbol)
{
	static const char *const prefixes[] = { "jfptr", "jlplt_", "jlcapi_",   "j_",
		                                    "j1_",   "j3_",    "tojlinvoke" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (strncmp(symbol, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return g_str_has_suffix(symbol, ".autoinit_trampoline");
}

GArray *julia_list_symbols(const ElfFile *file)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(JuliaSymbol));
	g_auto(ElfSymbols) symbols = elf_symbols_static(file);

	while (elf_symbols_next(&symbols)) {
		const Elf64_Sym *entry = &symbols.entry;
		if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_size == 0 || !symbols.name)
			continue;
		JuliaSymbol symbol = { entry->st_value, entry->st_value + entry->st_size,
			                   is_wrapper(symbols.name) };
		g_array_append_val(list, symbol);
	}
	g_array_sort(list, address_search_compare);
	return list;
}
