/* What gcc folds by itself at -O2. A static twin becomes an alias, and a global one a thunk.
 *
 *   twins_gcc ROUNDS    calls each hot_ function, and `wrapped`, 20 times */
#include "twins.h"

#include "target.h"

volatile unsigned long sink;
static volatile int never;

/* Too long for gcc to inline back into a thunk. */
#define CHURN_THRICE(kind, rounds)                                                                 \
	CHURN(kind, (rounds) / 3);                                                                     \
	CHURN((kind) + 1, (rounds) / 3);                                                               \
	CHURN((kind) + 2, (rounds) / 3)

TWIN static void cold_static(long rounds)
{
	CHURN(1, rounds); /* cold static */
}

TWIN static void hot_static(long rounds)
{
	CHURN(1, rounds);
}

void cold_global(long rounds)
{
	CHURN_THRICE(10, rounds); /* cold global */
}

void hot_global(long rounds)
{
	CHURN_THRICE(10, rounds);
}

TWIN void wrapped(long rounds)
{
	CHURN(20, rounds);
}

/* This has a thunk's code, but is no twin. */
TWIN void wrapper(long rounds)
{
	wrapped(rounds);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	if (never) {
		cold_static(rounds);
		cold_global(rounds);
	}
	for (int i = 0; i < 20; i++) {
		hot_static(rounds);
		hot_global(rounds);
		wrapper(rounds);
	}
	return 0;
}
