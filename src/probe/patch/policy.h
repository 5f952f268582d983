/* Whether a process may be made to run system calls, and to hold probes, without being punished. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "arch/registers.h"

/* Sets `error` to why a process cannot have probes, and returns false. */
G_GNUC_PRINTF(2, 3) bool policy_refuse(GError **error, const char *format, ...);

/* From /proc alone, before anything is tried: false, with the reason, if its limits or its kind
 * rule out probes that add `bytes` to its address space, or if it has a seccomp policy that cannot
 * be read. */
bool policy_check_process(pid_t tid, uint64_t bytes, GError **error);

/* For a program that has yet to run: false, with the reason, if its C library is about to turn on
 * something that rules out probes. */
bool policy_check_start(pid_t tid, GError **error);

/* Whether `bytes` more leave a later call of mlockall the room that it has now, but for a part. */
bool policy_spares_locking(pid_t tid, uint64_t bytes);

/* How much to map beforehand in a process whose sandbox will not let us map more. It is in
 * proportion to the process, which may yet lower its RLIMIT_AS. */
uint64_t policy_choose_reserve(pid_t tid);

/* For threads that the caller holds stopped: false, with the reason, unless their seccomp filters
 * let each of these calls through when made at `pc`. */
bool policy_check_calls(const GArray *tids, const Syscall *calls, size_t count, uint64_t pc,
                        GError **error);

/* Whether policy_check_calls() will still pass these calls once the process has installed the
 * filter whose struct sock_fprog it has at `address`. False if that cannot be read. */
bool policy_allows_under_filter(pid_t tid, uint64_t address, const Syscall *calls, size_t count,
                                uint64_t pc);
