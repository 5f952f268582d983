/* Targets for signals. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "target.h"

static volatile sig_atomic_t received, misordered, pinged;
static int done; /* an eventfd */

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
	pinged = 1;
	require(write(STDOUT_FILENO, "pong\n", 5) == 5, "write");
}

static FRAME void after_ping(void)
{
	spin(1000);
}

/* Computes for ever, and answers each SIGUSR1. */
static FRAME void ping(double unused, double unused_too)
{
	struct sigaction action = { .sa_handler = on_ping };

	sigaction(SIGUSR1, &action, NULL);
	say("ready");
	while (!pinged)
		work(200);
	after_ping();
}

static FRAME void *compute(void *unused)
{
	spin(1000);
	return unused;
}

/* Starts another thread, and prints how often epoll_wait failed before `fd` could be read. */
static void count_interruptions(int fd, void *(*beside)(void *))
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0), interruptions = 0;

	epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
	start_thread(beside, NULL);
	say("ready");
	while (epoll_wait(poller, &event, 1, -1) < 0)
		interruptions++;
	printf("%d\n", interruptions);
}

/* Waits for input in epoll_wait beside a busy thread, and prints how often that gave EINTR. */
static FRAME void ignored(double unused, double unused_too)
{
	count_interruptions(STDIN_FILENO, compute);
}

/* A change of its mask makes a thread look for signals that are pending for its process. */
static void *steal(void *unused)
{
	sigset_t other;

	sigemptyset(&other);
	sigaddset(&other, SIGUSR1);
	await_input();
	for (int i = 0; i < 10; i++) {
		kill(getpid(), SIGWINCH);
		pthread_sigmask(i % 2 ? SIG_UNBLOCK : SIG_BLOCK, &other, NULL);
		usleep(2000);
	}
	eventfd_write(done, 1);
	return NULL;
}

/* As `ignored`, but at the end of the input another thread takes the signals that wake it. */
static FRAME void stolen(double unused, double unused_too)
{
	done = eventfd(0, 0);
	count_interruptions(done, steal);
}

static void on_counted(int number)
{
	if (received++ == 0)
		on_ping(number);
}

/* Answers the first signal of this number, and prints how many came before its input ended. */
static FRAME void tally(double number, double unused)
{
	struct sigaction action = { .sa_handler = on_counted, .sa_flags = SA_RESTART };

	sigaction((int)number, &action, NULL);
	say("ready");
	await_input();
	printf("%d\n", received);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "queued", queued },
		                          { "ping", ping },
		                          { "count", tally },
		                          { "ignored", ignored },
		                          { "stolen", stolen } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
