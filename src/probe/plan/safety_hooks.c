#include "probe/plan/safety_hooks.h"

#include <string.h>

#include "probe/plan/probe.h"
#include "symbols/elf/elf_tables.h"

#define FIND_FDE "_Unwind_Find_FDE"

static const struct {
	const char *name;
	Role role;
	uint32_t tasks;
} watched[] = {
	{ FIND_FDE, ROLE_FIND_FDE, TASK_UNWIND },
	{ "mmap", ROLE_REMAP, TASK_REMAP },
	{ "munmap", ROLE_REMAP, TASK_REMAP },
	{ "mprotect", ROLE_REMAP, TASK_REMAP },
	{ "pkey_mprotect", ROLE_REMAP, TASK_REMAP },
	{ "madvise", ROLE_MADVISE, TASK_REMAP },
	{ "posix_madvise", ROLE_MADVISE, TASK_REMAP },
	{ "process_madvise", ROLE_PROCESS_MADVISE, TASK_REMAP },
	{ "prctl", ROLE_PRCTL, TASK_SANDBOX },
	{ "syscall", ROLE_SYSCALL, TASK_REMAP | TASK_SANDBOX },
};

Role safety_hooks_role(const ListedFunction *function, uint32_t *tasks)
{
	if (function->kind != LISTED_WHOLE || *function->suffix)
		return ROLE_NONE;
	for (size_t i = 0; i < G_N_ELEMENTS(watched); i++) {
		if (watched[i].tasks & *tasks && strcmp(function->name, watched[i].name) == 0) {
			*tasks &= watched[i].tasks;
			return watched[i].role;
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
bool safety_hooks_has_unwinder(const Module *module)
{
	const ElfFile *file = module->elf;

	return (has_symbol(elf_symbols_dynamic(file), "_dl_find_object", false) ||
	        has_symbol(elf_symbols_dynamic(file), "dl_iterate_phdr", false)) &&
	       (has_symbol(elf_symbols_dynamic(file), FIND_FDE, true) ||
	        has_symbol(elf_symbols_static(file), FIND_FDE, true));
}
