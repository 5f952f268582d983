/* What ptrace tells of the checks on a thread's system calls. The caller holds it stopped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Its seccomp filters, each a GArray of struct sock_filter. NULL unless all can be read, which
 * takes CAP_SYS_ADMIN, no filter of our own, and a kernel with checkpoint support. */
GPtrArray *sandbox_filters(pid_t tid);

/* Whether it has syscall user dispatch on, which turns calls into SIGSYS. Kernels before 6.4 do
 * not tell. */
bool sandbox_diverts_calls(pid_t tid);
