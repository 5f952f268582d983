/* x86-64 registers as perf_event's samples hold them. */
#pragma once

#include "arch/registers.h"

/* Values for `sample_regs_user`. */
enum {
	PERF_REGISTERS_ALL = 0xff01ff, /* REGISTER_COUNT of them */
	PERF_REGISTERS_PLACE = 0x180,  /* SP, then PC */
};

Registers registers_from_perf(const uint64_t values[REGISTER_COUNT]);
