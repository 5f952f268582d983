/* Whether a process can take probes and injected system calls, without being killed by seccomp or
 * coming close to a resource limit. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "arch/registers.h"

/* Sets `error` to why a process cannot have probes, and returns false. */
G_GNUC_PRINTF(2, 3) bool policy_refuse(GError **error, const char *format, ...);

/* Reads only /proc. False, with the reason, if the process has a shadow stack, runs under Valgrind,
 * has too little room for `bytes` more, or has a seccomp policy that cannot be read. */
bool policy_check_process(pid_t tid, uint64_t bytes, GError **error);

/* For a program that has yet to run: false, with the reason, if its C library is about to turn on a
 * shadow stack. */
bool policy_check_start(pid_t tid, GError **error);

/* Whether mapping `bytes` more leaves a later mlockall most of its room under RLIMIT_MEMLOCK. */
bool policy_spares_locking(pid_t tid, uint64_t bytes);

/* How much shared memory to map beforehand if seccomp will forbid mapping more. It is in proportion
 * to the process's size, since the process may yet lower its RLIMIT_AS. */
uint64_t policy_choose_reserve(pid_t tid);

/* For stopped threads: false, with the reason, unless their seccomp filters allow each of these
 * calls when made at `pc`. */
bool policy_check_calls(const GArray *tids, const Syscall *calls, size_t count, uint64_t pc,
                        GError **error);

/* Whether policy_check_calls() will still pass these calls once the process has installed the
 * filter whose struct sock_fprog it has at `address`. False if that cannot be read. */
bool policy_allows_under_filter(pid_t tid, uint64_t address, const Syscall *calls, size_t count,
                                uint64_t pc);
