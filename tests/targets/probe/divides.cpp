/* For -fnon-call-exceptions: turns divisions by zero into exceptions until its input ends, and
 * prints how many it caught. Only calls have landing pads, so nothing shows that a fault may throw.
 */
#include <csignal>
#include <cstdio>
#include <poll.h>
#include <stdexcept>
#include <unistd.h>

static volatile int zero;

extern "C" __attribute__((weak, noinline)) int divide(int dividend, int divisor)
{
	return dividend / divisor + 1;
}

int main()
{
	struct sigaction action = {};
	pollfd input = { STDIN_FILENO, POLLIN, 0 };
	long caught = 0;

	action.sa_handler = [](int) { throw std::runtime_error("division"); };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGFPE, &action, nullptr);
	do {
		const int divisor = zero;

		try {
			divide(1, divisor);
			return 99;
		} catch (const std::runtime_error &) {
			caught++;
		}
	} while (caught % 100 != 0 || poll(&input, 1, 0) == 0);
	std::printf("%ld\n", caught);
}
