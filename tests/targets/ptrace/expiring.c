/* The calls in which the kernel looks for a signal before it looks at the timeout that woke it.
 * Each times out ROUNDS times, in each of a few threads, and is reported by stopwatch.h.
 * usage: expiring WAIT_MS ROUNDS */
#include <linux/aio_abi.h>
#include <sys/syscall.h>

#include "sockets.h"
#include "stopwatch.h"

enum { THREADS_PER_CALL = 3 };

static int wait_ms;
static long rounds;
static aio_context_t aio;
static _Thread_local int sockets[2], listener;

static bool in_recv(void)
{
	return recv(sockets[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN;
}

static bool in_accept(void)
{
	return accept(listener, NULL, NULL) < 0 && errno == EAGAIN;
}

static bool in_io_getevents(void)
{
	struct timespec timeout = { 0, wait_ms * 1000000L };

	return syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){ 0 }, &timeout) == 0;
}

static bool in_poll(void)
{
	return poll(NULL, 0, wait_ms) == 0;
}

typedef struct {
	const char *name;
	bool (*wait)(void);
} Call;

static void open_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct timeval limit = { 0, wait_ms * 1000L };

	connect_local(sockets);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
	            listen(listener, 1) == 0,
	        "listen");
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

static void *repeat_call(void *data)
{
	const Call *call = data;

	open_sockets();
	for (long i = 0; i < rounds; i++) {
		Stopwatch watch = stopwatch_start();
		bool right = call->wait();

		stopwatch_report(&watch, call->name, right, 0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static Call calls[] = { { "recv", in_recv },
		                    { "accept", in_accept },
		                    { "io_getevents", in_io_getevents },
		                    { "poll", in_poll } };
	pthread_t threads[COUNT(calls) * THREADS_PER_CALL];

	require(argc == 3, "usage");
	wait_ms = (int)strtol(argv[1], NULL, 10);
	rounds = strtol(argv[2], NULL, 10);
	require(syscall(SYS_io_setup, 1, &aio) == 0, "io_setup");
	for (size_t i = 0; i < COUNT(threads); i++) {
		errno = pthread_create(&threads[i], NULL, repeat_call, &calls[i % COUNT(calls)]);
		require(errno == 0, "pthread_create");
		usleep(5000); /* so that they wake at different kernel ticks */
	}
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	return 0;
}
