/* Pairs of identical functions, of which the hot_ one runs and the cold_ one never does. Each by_
 * function reaches one pair in its own way. Link with twins_other.c.
 *
 *   twins ROUNDS    calls each by_ function 20 times */
#include "twins.h"

#include "target.h"

volatile unsigned long sink;
static volatile int never;

TWIN void cold_twin(long rounds)
{
	CHURN(1, rounds); /* cold twin */
}

TWIN void hot_twin(long rounds)
{
	CHURN(1, rounds); /* hot twin */
}

/* In the other order, so that the survivor is the one that runs. */
TWIN void hot_first(long rounds)
{
	CHURN(2, rounds); /* hot first */
}

TWIN void cold_second(long rounds)
{
	CHURN(2, rounds); /* cold second */
}

ALWAYS_INLINE void cold_step(long rounds)
{
	CHURN(3, rounds); /* cold step */
}

ALWAYS_INLINE void hot_step(long rounds)
{
	CHURN(3, rounds);
}

TWIN void cold_host(long rounds)
{
	cold_step(rounds); /* cold host */
}

TWIN void hot_host(long rounds)
{
	hot_step(rounds);
}

TWIN void cold_outer(long rounds)
{
	cold_twin(rounds); /* cold outer */
	sink++;
}

TWIN void hot_outer(long rounds)
{
	hot_twin(rounds);
	sink++;
}

TWIN void cold_far(long rounds)
{
	CHURN(4, rounds); /* cold far */
}

TWIN static void namesake(long rounds)
{
	CHURN(5, rounds); /* cold namesake */
}

TWIN void relay(long rounds)
{
	hot_twin(rounds + 1);
}

/* Each ends in a tail call of the other. */
void pong(long rounds, int turns);

TWIN void ping(long rounds, int turns)
{
	CHURN(6, rounds);
	if (turns > 0)
		pong(rounds, turns - 1);
}

TWIN void pong(long rounds, int turns)
{
	CHURN(6, rounds);
	if (turns > 0)
		ping(rounds, turns - 1);
}

TWIN void single(long rounds)
{
	CHURN(7, rounds); /* single */
}
void single_alias(long rounds) __attribute__((alias("single")));

TWIN void plain(long rounds)
{
	CHURN(8, rounds);
}
void plain_weak(long rounds) __attribute__((weak, alias("plain")));
void plain_(long rounds) __attribute__((alias("plain")));

static void (*volatile pointer)(long) = hot_twin;

#define CALLER(name, call)                                                                         \
	FRAME void name(long rounds)                                                                   \
	{                                                                                              \
		call;                                                                                      \
	}
CALLER(by_call, hot_twin(rounds))
CALLER(by_survivor, hot_first(rounds))
CALLER(by_inlining, hot_host(rounds))
CALLER(by_twin, hot_outer(rounds))
CALLER(by_other_unit, hot_far(rounds))
CALLER(by_namesake, call_other_namesake(rounds))
CALLER(by_pointer, pointer(rounds))
CALLER(by_tail_call, relay(rounds))
CALLER(by_turns, ping(rounds / 2, never + 1))
CALLER(by_alias, single_alias(rounds))
CALLER(by_weak_alias, plain_weak(rounds))

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	if (never) {
		cold_second(rounds);
		cold_host(rounds);
		cold_outer(rounds);
		cold_far(rounds);
		namesake(rounds);
	}
	for (int i = 0; i < 20; i++) {
		by_call(rounds);
		by_survivor(rounds);
		by_inlining(rounds);
		by_twin(rounds);
		by_other_unit(rounds);
		by_namesake(rounds);
		by_pointer(rounds);
		by_tail_call(rounds);
		by_turns(rounds);
		by_alias(rounds);
		by_weak_alias(rounds);
	}
	return 0;
}
