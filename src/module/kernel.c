#include "module/kernel.h"

#define LIST_PATH "/proc/kallsyms"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

bool kernel_has_addresses(void)
{
	g_autoptr(FILE) list = fopen(LIST_PATH, "re");

	return kallsyms_shows_addresses(list);
}

const Kallsyms *kernel_symbols(Module *kernel)
{
	if (g_once_init_enter(&kernel->kallsyms)) {
		g_autoptr(FILE) list = fopen(LIST_PATH, "re");
		g_once_init_leave(&kernel->kallsyms, kallsyms_read(list));
	}
	return kernel->kallsyms;
}

uint64_t kernel_saved_address(Module *kernel, uint64_t address)
{
	return kallsyms_portable_address(kernel_symbols(kernel), address);
}

const char *kernel_syscall_at(Module *kernel, uint64_t address)
{
	const KernelSymbol *symbol = kallsyms_find(kernel_symbols(kernel), address);

	return symbol ? symbol->syscall : NULL;
}
