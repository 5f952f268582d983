/* For -fnon-call-exceptions: turns 20 faults into exceptions, and prints how many it caught. */
#include <csignal>
#include <cstdio>
#include <string>

#define OPAQUE extern "C" __attribute__((weak)) /* so nothing is assumed of it */

static volatile int zero;
static const int *volatile nowhere;

OPAQUE int loads_at_once(const int *pointer)
{
	return *pointer + 1;
}

OPAQUE int divides_later(int length, int divisor)
{
	const std::string text(static_cast<size_t>(length), 'x');

	return static_cast<int>(text.size()) / divisor;
}

OPAQUE int cannot_fault(int number)
{
	return number * 1000 + 1;
}

int main()
{
	struct sigaction action = {};
	int caught = 0;

	action.sa_handler = [](int number) { throw number; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	sigaction(SIGFPE, &action, nullptr);
	for (int i = 0; i < 20; i++) {
		try {
			cannot_fault(i);
			i % 2 ? loads_at_once(nowhere) : divides_later(i, zero);
		} catch (int) {
			caught++;
		}
	}
	std::printf("%d\n", caught);
}
