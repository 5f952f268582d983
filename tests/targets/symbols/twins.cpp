/* 200 instances of a template with the same code, and twins with internal linkage.
 *
 *   twins ROUNDS    calls Box<7>::churn directly, Box<150>::churn through a pointer, and hot */
#include "twins.h"

#include <cstdlib>
#include <utility>

volatile unsigned long sink;
static volatile int never;

template <int N> struct Box {
	TWIN static void churn(long rounds)
	{
		CHURN(1, rounds); /* in template */
	}
};

template <int... N> static void (*pick(int index, std::integer_sequence<int, N...>))(long)
{
	static void (*const all[])(long) = { Box<N>::churn... };

	return all[index];
}

namespace
{

TWIN void cold(long rounds)
{
	CHURN(2, rounds);
}

TWIN void hot(long rounds)
{
	CHURN(2, rounds);
}

} // namespace

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 0;

	if (never)
		cold(rounds);
	for (int i = 0; i < 20; i++) {
		Box<7>::churn(rounds);
		pick(150 + never, std::make_integer_sequence<int, 200>())(rounds);
		hot(rounds);
	}
	return 0;
}
