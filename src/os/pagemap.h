/* What /proc/PID/pagemap says about a process's pages. Reading it brings none of them in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56) /* it is mapped only once, in all processes */

/* Reads a word of those flags for each of `count` pages, from the one that holds `address`. */
bool pagemap_read(pid_t tid, uint64_t address, uint64_t *flags, size_t count);
