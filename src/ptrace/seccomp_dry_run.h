/* Trying system calls in a child of ours, to learn what seccomp filters that we share but cannot
 * read make of them. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

/* How many of the calls, from the first on, worked. The child keeps their lengths and flags, but
 * uses addresses and descriptors of its own. It knows the calls that cgattach injects; any other
 * fails. */
size_t seccomp_dry_run(const Syscall *calls, size_t count);
