/* Targets for signals. */
#include <signal.h>

#include "target.h"

static volatile sig_atomic_t received, misordered;

static void on_queued(int number, siginfo_t *info, void *context)
{
	misordered |= info->si_value.sival_int != received;
	received++;
}

/* A child queues COUNT numbered signals while we compute. Prints how many came, and in what order.
 */
static FRAME void queued(double count, double unused)
{
	struct sigaction action = { .sa_sigaction = on_queued, .sa_flags = SA_SIGINFO };
	pid_t parent = getpid();

	sigaction(SIGRTMIN, &action, NULL);
	say("ready");
	await_input();
	if (fork() == 0) {
		for (int i = 0; i < (int)count; i++)
			while (sigqueue(parent, SIGRTMIN, (union sigval){ i }) != 0 && errno == EAGAIN)
				usleep(100);
		_exit(0);
	}
	for (double end = now() + 40; received < count && now() < end;)
		work(100);
	printf("%d %s\n", received, misordered ? "misordered" : "in order");
}

static void on_ping(int number)
{
	require(write(STDOUT_FILENO, "pong\n", 5) == 5, "write");
}

/* Computes for ever, and answers each SIGUSR1. */
static FRAME void ping(double unused, double unused_too)
{
	struct sigaction action = { .sa_handler = on_ping };

	sigaction(SIGUSR1, &action, NULL);
	say("ready");
	spin(1000);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "queued", queued }, { "ping", ping } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
