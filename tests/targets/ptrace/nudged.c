/* Many threads wait, with a timeout, for one byte more than they get. Late in that wait an ignored
 * signal wakes them all at once, so that they are preempted on their way to its stop. stopwatch.h
 * reports each.
 * usage: nudged MS */
#include <signal.h>
#include <sys/socket.h>

#include "stopwatch.h"

enum { THREADS = 48 };

static int wait_ms;
static pthread_barrier_t begin;

static void *await_second_byte(void *argument)
{
	struct timeval timeout = { wait_ms / 1000, wait_ms % 1000 * 1000L };
	char name[16], bytes[2];
	int fds[2];

	snprintf(name, sizeof name, "thread-%d", gettid());
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0, "socketpair");
	setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
	require(write(fds[1], "x", 1) == 1, "write");
	pthread_barrier_wait(&begin);
	Stopwatch watch = stopwatch_start();

	stopwatch_report(&watch, name, recv(fds[0], bytes, sizeof bytes, MSG_WAITALL) == 1, 0);
	return argument;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	require(argc == 2, "usage");
	wait_ms = (int)strtol(argv[1], NULL, 10);
	pthread_barrier_init(&begin, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, await_second_byte, NULL);
	pthread_barrier_wait(&begin);
	usleep((unsigned)wait_ms * 1000 * 4 / 5);
	for (size_t i = 0; i < THREADS; i++)
		pthread_kill(threads[i], SIGWINCH);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
