/* Holds the quick sweep of machine code against the full decoder. */
#pragma once

#include "arch/sweep.h"

/* At every offset, so also within instructions. */
static inline void assert_sweep_agrees(Sweep *sweep, const Code *code)
{
	Swept quick, full;

	for (size_t at = 0; at <= code->size; at++) {
		bool decodes = sweep_decode(code, at, &full);

		g_assert_cmpint(sweep_at(sweep, code, at, code->size, &quick), ==, decodes);
		if (!decodes)
			continue;
		g_assert_true(quick.size == full.size && quick.flow == full.flow);
		g_assert_cmphex(quick.target, ==, full.target);
		g_assert_true(memcmp(quick.constants, full.constants, sizeof full.constants) == 0);
		g_assert_false(sweep_at(sweep, code, at, at + full.size - 1, &quick));
	}
}
