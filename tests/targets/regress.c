/* A fixed amount of work in three siblings, which share an inlined loop, and in one with a loop of
 * its own. usage: regress ROUNDS [STRETCH], where each call takes STRETCH times as long.
 * -DSLOW=parse makes that function 30% slower, and moves every line. */
#include <stdint.h>
#include <stdlib.h>

#ifdef SLOW
#line 100
#else
#define SLOW main
#endif
#define STEPS(function, count)                                                                     \
	(stretch * (count) / 10 * ((void *)(function) == (void *)SLOW ? 13 : 10))

static volatile uint64_t sink;
static long stretch;
int main(int argc, char **argv);
void parse(void), render(void), store(void), checksum(void);

static inline __attribute__((always_inline)) void churn(long n)
{
	uint64_t x = sink;
	while (n--)
		x = x * 6364136223846793005u + (x >> 31);
	sink = x;
}

__attribute__((noinline)) void parse(void)
{
	churn(STEPS(parse, 3000000));
}

__attribute__((noinline)) void render(void)
{
	churn(STEPS(render, 2000000));
}

__attribute__((noinline)) void store(void)
{
	churn(STEPS(store, 1500000));
}

__attribute__((noinline)) void checksum(void)
{
	uint64_t x = sink;
	for (long n = STEPS(checksum, 3000000); n > 0; n--)
		x = x * 2862933555777941757u + (x >> 29);
	sink = x;
}

int main(int argc, char **argv)
{
	stretch = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 10; rounds > 0; rounds--) {
		parse();
		render();
		store();
		checksum();
	}
	return 0;
}
