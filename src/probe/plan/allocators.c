#include "probe/plan/allocators.h"

#include <string.h>

#include "probe/plan/probe.h"
#include "symbols/elf/elf_tables.h"

/* reallocarray and strdup are left out: they call one of these. */
static const struct {
	const char *name;
	Role role;
} c_functions[] = {
	{ "malloc", ROLE_MALLOC },
	{ "valloc", ROLE_MALLOC },
	{ "pvalloc", ROLE_MALLOC },
	{ "mallocx", ROLE_MALLOC },
	{ "calloc", ROLE_CALLOC },
	{ "memalign", ROLE_MEMALIGN },
	{ "aligned_alloc", ROLE_MEMALIGN },
	{ "posix_memalign", ROLE_POSIX_MEMALIGN },
	{ "realloc", ROLE_REALLOC },
	{ "rallocx", ROLE_REALLOC },
	{ "free", ROLE_FREE },
	{ "free_sized", ROLE_FREE },
	{ "free_aligned_sized", ROLE_FREE },
	{ "dallocx", ROLE_FREE },
	{ "sdallocx", ROLE_FREE },
};

/* jemalloc is often built with one of these prefixes. */
static Role role_in_c(const char *name)
{
	static const char *const prefixes[] = { "je_", "_rjem_" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		name += g_str_has_prefix(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	for (size_t i = 0; i < G_N_ELEMENTS(c_functions); i++)
		if (strcmp(name, c_functions[i].name) == 0)
			return c_functions[i].role;
	return ROLE_NONE;
}

/* Only the standard forms: a placement form allocates nothing. */
static bool is_operator(const char *name, const char *which, const char *first_parameter)
{
	static const char *const more[] = { ", unsigned long", ", std::align_val_t",
		                                ", std::nothrow_t const&" };

	if (!g_str_has_prefix(name, which))
		return false;
	name += strlen(which);
	name += g_str_has_prefix(name, "[]") ? strlen("[]") : 0;
	if (!g_str_has_prefix(name, first_parameter))
		return false;
	name += strlen(first_parameter);
	for (size_t i = strstr(which, "new") ? 1 : 0; i < G_N_ELEMENTS(more); i++)
		name += g_str_has_prefix(name, more[i]) ? strlen(more[i]) : 0;
	return strcmp(name, ")") == 0;
}

Role allocators_role(const ListedFunction *function)
{
	if (function->kind != LISTED_WHOLE || *function->suffix)
		return ROLE_NONE;
	if (is_operator(function->name, "operator new", "(unsigned long"))
		return ROLE_MALLOC;
	if (is_operator(function->name, "operator delete", "(void*"))
		return ROLE_FREE;
	return role_in_c(function->name);
}

uint32_t allocators_task(Role role)
{
	return role == ROLE_FREE ? TASK_FREE : TASK_ALLOCATE;
}

bool allocators_may_be_in(const Module *module)
{
	g_autofree char *file = g_path_get_basename(module->path);
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(module->elf);
	bool found = !strstr(file, ".so");

	while (!found && elf_symbols_next(&symbols))
		found = symbols.name && symbols.entry.st_shndx != SHN_UNDEF &&
		        (role_in_c(symbols.name) == ROLE_MALLOC || strcmp(symbols.name, "_Znwm") == 0);
	return found;
}
