/* Known CPU shares: heavy 60%, medium 30%, light 10%. usage: shares SECONDS */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static volatile uint64_t sink;

static inline __attribute__((always_inline)) void churn(long n)
{
	uint64_t x = sink;
	/* One line, since processors differ in which of the loop's instructions takes a sample. */
	// clang-format off
	while (n--) x = x * 6364136223846793005u + (x >> 31); /* HOT LINE */
	// clang-format on
	sink = x;
}

__attribute__((noinline)) void heavy(void)
{
	churn(60000);
}
__attribute__((noinline)) void medium(void)
{
	churn(30000);
}
__attribute__((noinline)) void light(void)
{
	churn(10000);
}

/* 21 frames deep: a flat view must still count it once per sample. */
__attribute__((noinline)) int recurse(int depth)
{
	volatile int kept = depth;
	if (depth)
		recurse(depth - 1);
	else
		heavy();
	return kept;
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	for (double end = now() + (argc > 1 ? strtod(argv[1], NULL) : 2); now() < end;) {
		recurse(20);
		medium();
		light();
	}
	return 0;
}
