/* Whether a process may be made to run system calls, and to hold probes, without being punished. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "arch/registers.h"

/* From /proc alone, before anything is tried: false, with the reason, if its limits or its kind
 * rule out probes that add `bytes` to its address space, or if it has a seccomp policy that cannot
 * be read. */
bool policy_check_process(pid_t tid, uint64_t bytes, GError **error);

/* For a thread that the caller holds stopped: false, with the reason, unless its seccomp filters
 * let each of these calls through when made at `pc`. */
bool policy_check_calls(pid_t tid, const Syscall *calls, size_t count, uint64_t pc, GError **error);
