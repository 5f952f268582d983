// Boost.Context fibers that compute, allocate and sleep on small guarded stacks. step() is called
// 2,000 times.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdlib>
#include <unistd.h>
#include <vector>

namespace context = boost::context;

enum { FIBERS = 20, STEPS = 100, STACK_BYTES = 16384 };

static volatile unsigned long sink;
static void *volatile kept;

__attribute__((noinline)) void step()
{
	kept = malloc(100);
	for (unsigned long i = 0; i < 100000; i++)
		sink = sink + i;
	usleep(50);
}

static context::fiber body(context::fiber &&back)
{
	for (int i = 0; i < STEPS; i++) {
		step();
		back = std::move(back).resume();
	}
	return std::move(back);
}

int main()
{
	std::vector<context::fiber> all;

	all.reserve(FIBERS);
	for (int i = 0; i < FIBERS; i++)
		all.emplace_back(std::allocator_arg, context::protected_fixedsize_stack(STACK_BYTES), body);
	for (int i = 0; i <= STEPS; i++)
		for (context::fiber &fiber : all)
			fiber = std::move(fiber).resume();
	return 0;
}
