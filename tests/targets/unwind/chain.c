/* Spins under a known chain of calls, and prints the line of each: the truth for any toolchain.
 * With LIBRARY or WITH_LIBRARY defined, it is one or the other half. usage: chain SECONDS */
#include "target.h"

#define AT(function) lines[function] = __LINE__,

enum { MAIN, OUTER, INLINED, INNER, FUNCTIONS };

void inner(volatile int *lines, double seconds);

#ifndef WITH_LIBRARY
static volatile long sink;

FRAME void inner(volatile int *lines, double seconds)
{
	// clang-format off
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);) {
		lines[INNER] = __LINE__; for (long i = 0; i < 100000; i++) sink += i;
	}
	// clang-format on
}
#endif

#ifndef LIBRARY
ALWAYS_INLINE void inlined(volatile int *lines, double seconds)
{
	AT(INLINED) inner(lines, seconds);
}

static FRAME void outer(volatile int *lines, double seconds)
{
	AT(OUTER) inlined(lines, seconds);
}

int main(int argc, char **argv)
{
	volatile int lines[FUNCTIONS] = { 0 };

	AT(MAIN) outer(lines, argc > 1 ? strtod(argv[1], NULL) : 1);
	printf("main %d\nouter %d\ninlined %d\ninner %d\n", lines[MAIN], lines[OUTER], lines[INLINED],
	       lines[INNER]);
	return 0;
}
#endif
