// Exceptions through functions with and without cleanups. It prints what shapes.c does.
#include <cstdio>
#include <initializer_list>

#define FRAME extern "C" __attribute__((noinline))

namespace
{
constexpr long rounds = 120;
volatile long sink;

void expect(const char *name, long calls, long returns)
{
	std::printf("%s %ld %ld plain\n", name, calls, returns);
}
} // namespace

FRAME void clean_up()
{
	sink = sink + 7;
}

struct Guard {
	~Guard()
	{
		clean_up();
	}
};

FRAME long may_throw(long n)
{
	if (n % 3 == 0)
		throw long{ n };
	return n + sink;
}

// Its call is among the first bytes, which a probe moves.
FRAME long passes_on(long n)
{
	return may_throw(n) ^ 5;
}

FRAME long cleans(long n)
{
	const Guard guard;
	return passes_on(n) + sink;
}

FRAME long rethrows(long n)
{
	try {
		return cleans(n) + sink;
	} catch (const long &thrown) {
		if (thrown % 2 == 0)
			throw;
		return -thrown;
	}
}

FRAME long catches(long n)
{
	try {
		return rethrows(n) + sink;
	} catch (...) {
		return sink;
	}
}

int main()
{
	unsigned long hash = 0;

	for (long n = 0; n < rounds; n++)
		hash = hash * 1000003 + static_cast<unsigned long>(catches(n));
	for (const char *name : { "may_throw", "passes_on", "cleans" })
		expect(name, rounds, rounds * 2 / 3);
	expect("rethrows", rounds, rounds * 5 / 6);
	expect("catches", rounds, rounds);
	expect("clean_up", rounds, rounds);
	std::printf("%lx\n", hash);
	return 0;
}
