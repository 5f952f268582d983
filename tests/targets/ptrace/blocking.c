/* Blocking calls of 200 ms that a careless ptrace stop breaks, one after another in one thread.
 * Each is reported by stopwatch.h. A transfer may be short only once its wait is over.
 * usage: blocking [repeat]. With "repeat" it says "ready" before each kind of call, and makes that
 * call again and again until a line of input comes. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "sockets.h"
#include "stopwatch.h"

enum { WAIT_MS = 200 };

static const struct timespec timeout = { 0, WAIT_MS * 1000000L };
static char buffer[1 << 20];
static int poller, fds[2];
static pid_t child; /* of the current call, or 0 */

static bool in_epoll_wait(void)
{
	return epoll_wait(poller, &(struct epoll_event){ 0 }, 1, WAIT_MS) == 0;
}

static bool in_poll(void)
{
	return poll(NULL, 0, WAIT_MS) == 0;
}

static bool in_nanosleep(void)
{
	return nanosleep(&timeout, NULL) == 0;
}

static bool in_sigtimedwait(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	return sigtimedwait(&set, NULL, &timeout) < 0 && errno == EAGAIN;
}

static bool in_timed_recv(void)
{
	struct timeval limit = { 0, WAIT_MS * 1000L };

	setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	return recv(fds[0], buffer, 8, 0) < 0 && errno == EAGAIN;
}

static bool in_long_write(void)
{
	if ((child = fork()) == 0) {
		close(fds[1]);
		nanosleep(&timeout, NULL);
		while (read(fds[0], buffer, sizeof buffer) > 0) {
		}
		_exit(0);
	}
	return write(fds[1], buffer, sizeof buffer) > 0;
}

static bool in_recv_waitall(void)
{
	require(write(fds[1], "ab", 2) == 2, "write");
	if ((child = fork()) == 0) {
		nanosleep(&timeout, NULL);
		_exit(write(fds[1], "cdefgh", 6) != 6);
	}
	return recv(fds[0], buffer, 8, MSG_WAITALL) > 0;
}

/* SIGCHLD is ignored here, yet it wakes a traced thread. */
static bool in_epoll_wait_as_a_child_exits(void)
{
	if ((child = fork()) == 0) {
		usleep(WAIT_MS * 100);
		_exit(0);
	}
	return in_epoll_wait();
}

typedef struct {
	const char *name;
	bool (*wait)(void);
	void (*connect)(int fds[2]);
} Call;

static void time_call(const Call *call)
{
	call->connect(fds);
	child = 0;
	Stopwatch watch = stopwatch_start();
	bool right = call->wait();

	stopwatch_report(&watch, call->name, right, run_queue_s(child));
	close(fds[0]);
	close(fds[1]);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const Call calls[] = {
		{ "epoll_wait", in_epoll_wait, connect_pipe },
		{ "poll", in_poll, connect_pipe },
		{ "nanosleep", in_nanosleep, connect_pipe },
		{ "sigtimedwait", in_sigtimedwait, connect_pipe },
		{ "timed-recv", in_timed_recv, connect_local },
		{ "long-write", in_long_write, connect_pipe },
		{ "recv-waitall", in_recv_waitall, connect_local },
		{ "epoll_wait+SIGCHLD", in_epoll_wait_as_a_child_exits, connect_pipe },
	};
	bool repeats = argc > 1;

	poller = epoll_create1(0);
	for (size_t i = 0; i < COUNT(calls); i++) {
		if (repeats)
			say("ready");
		do
			time_call(&calls[i]);
		while (repeats && !take_input());
	}
	return 0;
}
