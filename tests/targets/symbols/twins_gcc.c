/* What gcc folds by itself at -O2. A static twin becomes an alias, and a global one a thunk.
 *
 *   twins_gcc ROUNDS    calls each hot_ function, and `wrapped`, 20 times */
#include "twins.h"

#include "target.h"

volatile unsigned long sink;
static volatile int never;

enum { CLONE_ROUNDS = 4000000 };

/* Too long for gcc to inline back into a thunk. */
#define CHURN_THRICE(kind, rounds)                                                                 \
	CHURN(kind, (rounds) / 3);                                                                     \
	CHURN((kind) + 1, (rounds) / 3);                                                               \
	CHURN((kind) + 2, (rounds) / 3)

TWIN static void cold_static(long rounds)
{
	CHURN(1, rounds);
}

TWIN static void hot_static(long rounds)
{
	CHURN(1, rounds);
}

void cold_global(long rounds)
{
	CHURN_THRICE(10, rounds);
}

void hot_global(long rounds)
{
	CHURN_THRICE(10, rounds);
}

/* These are called with a constant, so the survivor is cloned and the other's symbol dropped. */
TWIN static void cold_clone(long rounds)
{
	CHURN(30, rounds);
}

TWIN static void hot_clone(long rounds)
{
	CHURN(30, rounds);
}

/* These are folded first, and inlined then. */
static inline void cold_inlined(int rounds)
{
	CHURN(40, rounds / 2);
	CHURN(41, rounds / 2);
}

static inline void hot_inlined(int rounds)
{
	CHURN(40, rounds / 2);
	CHURN(41, rounds / 2);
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
		cold_clone(CLONE_ROUNDS);
		cold_inlined((int)rounds);
	}
	for (int i = 0; i < 20; i++) {
		hot_static(rounds);
		hot_global(rounds);
		hot_clone(CLONE_ROUNDS);
		hot_inlined((int)rounds);
		wrapper(rounds);
	}
	return 0;
}
