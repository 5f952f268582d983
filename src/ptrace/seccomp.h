/* Whether seccomp lets a thread make the calls that we inject. The thread must be stopped. */
#pragma once

#include "ptrace/tracee.h"

/* The thread's filters, each a GArray of struct sock_filter. NULL unless all can be read, which
 * takes CAP_SYS_ADMIN, no filter of our own, and a kernel with checkpoint support. */
GPtrArray *seccomp_read_filters(pid_t tid);

/* What the filters do about a call made at `pc`, in words for the user; NULL if it goes through. */
const char *seccomp_denial(const GPtrArray *filters, const Syscall *call, uint64_t pc);

/* Filters are only ever added. So a thread with as many as we have, in our container, is taken to
 * have those of the container or those that it inherited from us. It need not be stopped. */
bool seccomp_filters_are_ours(pid_t tid);

/* Whether the thread has syscall user dispatch on, which turns calls into SIGSYS. Kernels before
 * 6.4 do not tell. */
bool seccomp_has_user_dispatch(pid_t tid);

/* Whether the thread may make the calls that serve to repair one on a socket: poll, getsockopt,
 * FIONREAD, SIOCATMARK, and sendto and sendmsg with MSG_NOSIGNAL. */
bool seccomp_allows_socket_calls(Tracee *tracee);
