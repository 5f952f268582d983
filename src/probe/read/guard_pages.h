/* Finds the pages of a stack that cannot be read though /proc/PID/maps shows nothing there, as
 * those of MADV_GUARD_INSTALL. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The end of the highest such page in [low, top) of a thread's process; `low` if there is none.
 * Pages that have never been used stay unused. */
uint64_t guard_pages_last_end(pid_t tid, uint64_t low, uint64_t top);
