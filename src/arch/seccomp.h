/* How an x86-64 system call looks to a seccomp filter. */
#pragma once

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>

#include "arch/registers.h"

/* `pc` is the address of the instruction that makes the call; a filter sees that of the next. */
static inline struct seccomp_data seccomp_data_of(const Syscall *call, uint64_t pc)
{
	struct seccomp_data data = { .nr = (int)call->number,
		                         .arch = AUDIT_ARCH_X86_64,
		                         .instruction_pointer = pc + SYSCALL_BYTES };

	memcpy(data.args, call->args, sizeof data.args);
	return data;
}
