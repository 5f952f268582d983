/* A thread that wakes thousands of times a second for a while, then computes for a while.
 * usage: wakes nap|pipe SECONDS WORK_US. Prints the true percentage of its CPU time in steady.
 *        wakes waits SECONDS. Prints the true percentage of its wall time in short_waits. */
#include "target.h"

#define WAKING_S 0.02
#define STEADY_S 0.005

static int there[2], back[2];

static void nap(void)
{
	usleep(50);
}

static void ask_peer(void)
{
	char byte = 0;

	require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "ask");
}

static void *answer(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		spin(30e-6);
		require(write(back[1], &byte, 1) == 1, "answer");
	}
	return unused;
}

static FRAME void waking(void (*wait)(void), double work_s)
{
	for (double end = now() + WAKING_S; now() < end;) {
		wait();
		spin(work_s);
	}
}

static FRAME void steady(void)
{
	spin(STEADY_S);
}

static void alternate(void (*wait)(void), double seconds, double work_us)
{
	double began_s = seconds_on(CLOCK_THREAD_CPUTIME_ID), steady_s = 0;

	for (double end = now() + seconds; now() < end;) {
		waking(wait, work_us / 1e6);
		steady_s -= seconds_on(CLOCK_THREAD_CPUTIME_ID);
		steady();
		steady_s += seconds_on(CLOCK_THREAD_CPUTIME_ID);
	}
	printf("%.1f\n", 100 * steady_s / (seconds_on(CLOCK_THREAD_CPUTIME_ID) - began_s));
}

static void with_naps(double seconds, double work_us)
{
	alternate(nap, seconds, work_us);
}

static void start_peer(void)
{
	require(pipe(there) == 0 && pipe(back) == 0, "pipe");
	start_thread(answer, "peer");
}

static void with_pipes(double seconds, double work_us)
{
	start_peer();
	alternate(ask_peer, seconds, work_us);
}

static FRAME void short_waits(void)
{
	for (int i = 0; i < 20; i++)
		ask_peer();
}

static FRAME void long_wait(void)
{
	usleep(1000);
}

static void with_both_waits(double seconds, double unused)
{
	double began = now(), short_s = 0;

	(void)unused;
	start_peer();
	while (now() < began + seconds) {
		short_s -= now();
		short_waits();
		short_s += now();
		long_wait();
	}
	printf("%.1f\n", 100 * short_s / (now() - began));
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "nap", with_naps },
		                          { "pipe", with_pipes },
		                          { "waits", with_both_waits } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
