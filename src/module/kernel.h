/* The running kernel as a module, which module_set_kernel gives. Its addresses are run-time ones,
 * and 0 stands for "somewhere in the kernel". Any thread may call these. */
#pragma once

#include "module/module.h"

/* Whether this user may see the kernel's addresses, without which its frames get no names. Fast. */
bool kernel_has_addresses(void);

/* Never NULL. The first call reads /proc/kallsyms, which takes about a tenth of a second: make it
 * neither on the tracer's thread nor under a lock. The functions below call this one. */
const Kallsyms *kernel_symbols(Module *kernel);

/* What a profile stores in place of `address`, as kallsyms_portable_address gives it. */
uint64_t kernel_saved_address(Module *kernel, uint64_t address);

/* The name, as syscall_name() gives it, of the system call whose entry function holds `address`;
 * else NULL. */
const char *kernel_syscall_at(Module *kernel, uint64_t address);
