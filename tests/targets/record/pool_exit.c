/* THREADS threads poll five times a second, and all die at once when the main thread exits. The
 * program says "ready" between 0.5 and 1 s after the last has started, and exits at a line of
 * input. usage: pool_exit THREADS */
#include "target.h"

FRAME void *poller(void *unused)
{
	for (;;)
		usleep(200000);
	return unused;
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		start_thread(poller, NULL);
	/* Each run meets the pollers, and a recorder's periodic work, at another phase. */
	usleep(500000 + getpid() * 7919L % 500 * 1000);
	say("ready");
	await_input();
	return 0;
}
