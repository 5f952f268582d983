/* The seccomp dry run: tries system calls in a child of ours, to learn whether they pass filters
 * that we share with the target but cannot read. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

/* How many of the calls, from the first on, worked. The child keeps their lengths and flags, but
 * uses addresses and descriptors of its own. Only the calls that cgattach injects are known; any
 * other fails. */
size_t seccomp_dry_run(const Syscall *calls, size_t count);
