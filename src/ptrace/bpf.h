/* An interpreter for the part of classic BPF that seccomp accepts. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* What the filter returns for this call. A filter that is not understood gives
 * SECCOMP_RET_KILL_PROCESS, so that doubt never counts as permission. */
uint32_t bpf_run(const struct sock_filter *steps, size_t count, const struct seccomp_data *call);
