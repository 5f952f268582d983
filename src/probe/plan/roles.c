#include "probe/plan/roles.h"

#include <string.h>

#include "probe/plan/probe.h"
#include "symbols/elf/elf_tables.h"

#define FIND_FDE "_Unwind_Find_FDE"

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

Role role_of_allocator(const ListedFunction *function)
{
	if (function->kind != LISTED_WHOLE || *function->suffix)
		return ROLE_NONE;
	if (is_operator(function->name, "operator new", "(unsigned long"))
		return ROLE_MALLOC;
	if (is_operator(function->name, "operator delete", "(void*"))
		return ROLE_FREE;
	return role_in_c(function->name);
}

bool roles_may_have_allocator(const Module *module)
{
	g_autofree char *file = g_path_get_basename(module->path);
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(module->elf);
	bool found = !strstr(file, ".so");

	while (!found && elf_symbols_next(&symbols))
		found = symbols.name && symbols.entry.st_shndx != SHN_UNDEF &&
		        (role_in_c(symbols.name) == ROLE_MALLOC || strcmp(symbols.name, "_Znwm") == 0);
	return found;
}

static const struct {
	const char *name;
	Role role;
	uint32_t tasks;
} safety_hooks[] = {
	{ FIND_FDE, ROLE_FIND_FDE, TASK_UNWIND },
	{ "mmap", ROLE_REMAP, TASK_REMAP },
	{ "munmap", ROLE_REMAP, TASK_REMAP },
	{ "brk", ROLE_MADVISE, TASK_REMAP },
	{ "mprotect", ROLE_REMAP, TASK_REMAP },
	{ "pkey_mprotect", ROLE_REMAP, TASK_REMAP },
	{ "madvise", ROLE_MADVISE, TASK_REMAP },
	{ "posix_madvise", ROLE_MADVISE, TASK_REMAP },
	{ "process_madvise", ROLE_PROCESS_MADVISE, TASK_REMAP },
	{ "prctl", ROLE_PRCTL, TASK_SANDBOX },
	{ "syscall", ROLE_SYSCALL, TASK_REMAP | TASK_SANDBOX },
};

Role role_of_safety_hook(const ListedFunction *function, uint32_t *tasks)
{
	if (function->kind != LISTED_WHOLE || *function->suffix)
		return ROLE_NONE;
	for (size_t i = 0; i < G_N_ELEMENTS(safety_hooks); i++) {
		if (safety_hooks[i].tasks & *tasks && strcmp(function->name, safety_hooks[i].name) == 0) {
			*tasks &= safety_hooks[i].tasks;
			return safety_hooks[i].role;
		}
	}
	return ROLE_NONE;
}

/* Takes over `table`. */
static bool has_symbol(ElfSymbols table, const char *wanted, bool is_defined)
{
	g_auto(ElfSymbols) symbols = table;

	while (elf_symbols_next(&symbols))
		if ((symbols.entry.st_shndx != SHN_UNDEF) == is_defined &&
		    g_strcmp0(symbols.name, wanted) == 0)
			return true;
	return false;
}

/* An unwinder must ask the loader for unwind tables, so the imports rule out most modules. */
bool roles_has_unwinder(const Module *module)
{
	const ElfFile *file = module->elf;

	return (has_symbol(elf_symbols_dynamic(file), "_dl_find_object", false) ||
	        has_symbol(elf_symbols_dynamic(file), "dl_iterate_phdr", false)) &&
	       (has_symbol(elf_symbols_dynamic(file), FIND_FDE, true) ||
	        has_symbol(elf_symbols_static(file), FIND_FDE, true));
}
