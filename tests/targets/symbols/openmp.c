/* OpenMP constructs, for two threads.
 *
 *   openmp         heavy's region computes for 75% of the time and light's for 25%
 *   openmp wait    one thread computes in a task while the other waits at a barrier, and then the
 *                  main thread computes alone while the other waits for work */
#include "target.h"

static FRAME void compute(double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		work(200);
}

#define COMPUTE(seconds)                                                                           \
	{                                                                                              \
		compute(seconds);                                                                          \
		__asm__ volatile(""); /* so that it is no tail call */                                     \
	}

FRAME void heavy(double seconds);
FRAME void light(double seconds);
FRAME void nested(double seconds);
FRAME void spawner(double seconds);

void heavy(double seconds)
{
#pragma omp parallel
	COMPUTE(seconds)
}

void light(double seconds)
{
#pragma omp parallel
	COMPUTE(seconds)
}

void nested(double seconds)
{
#pragma omp parallel
	{
#pragma omp parallel
		COMPUTE(seconds)
		COMPUTE(seconds)
	}
}

void spawner(double seconds)
{
#pragma omp parallel
#pragma omp single
	{
#pragma omp task
		COMPUTE(seconds)
	}
}

ALWAYS_INLINE void inlined_once(double seconds){
#pragma omp parallel
	COMPUTE(seconds)
}

ALWAYS_INLINE void inlined_twice(double seconds)
{
#pragma omp parallel
	COMPUTE(seconds)
}

static FRAME void first_user(int rounds)
{
	/* The regions' addresses are loaded before the loop, on no line of theirs. */
	for (int i = 0; i < rounds; i++) {
		inlined_once(0);
		inlined_twice(0);
	}
}

static FRAME void second_user(void)
{
	inlined_twice(0);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "wait") == 0) {
		spawner(0.15);
		COMPUTE(0.15)
		return 0;
	}
	heavy(0.15);
	light(0.05);
	nested(0);
	spawner(0);
	first_user(argc + 1);
	second_user();
}
