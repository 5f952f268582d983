/* Blocking calls that a careless ptrace stop breaks. Each must give what it
 * gives untraced, on time; a transfer may be short only once its wait is over.
 * Exits with the number that did not. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_MS = 200, SLACK_MS = 60 };
static int failures;
static double started;

static double now_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static void check(const char *name, long got, long want, int want_errno)
{
	int error = errno;
	double took = now_ms() - started;
	int right = want > 0 ? got > 0 : got == want && (want == 0 || error == want_errno);
	int ok = right && took > WAIT_MS - SLACK_MS && took < WAIT_MS + SLACK_MS;
	printf("%-5s %-18s returned %ld, errno %d, %.0f ms\n", ok ? "ok" : "WRONG", name, got,
	       got < 0 ? error : 0, took);
	fflush(stdout);
	failures += !ok;
	started = now_ms();
}

int main(void)
{
	static char big[1 << 20];
	struct timespec wait_ts = { 0, WAIT_MS * 1000000L };
	struct timeval wait_tv = { 0, WAIT_MS * 1000L };
	struct epoll_event event;
	sigset_t set;
	int fds[2];

	usleep(100000);
	started = now_ms();
	check("epoll_wait", epoll_wait(epoll_create1(0), &event, 1, WAIT_MS), 0, 0);
	check("poll", poll(NULL, 0, WAIT_MS), 0, 0);
	check("nanosleep", nanosleep(&wait_ts, NULL), 0, 0);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	check("sigtimedwait", sigtimedwait(&set, NULL, &wait_ts), -1, EAGAIN);

	socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
	setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &wait_tv, sizeof wait_tv);
	check("recv with timeout", recv(fds[0], big, 8, 0), -1, EAGAIN);

	if (pipe(fds))
		return 99;
	if (!fork()) {
		close(fds[1]);
		usleep(WAIT_MS * 1000);
		while (read(fds[0], big, sizeof big) > 0) {
		}
		_exit(0);
	}
	check("1 MiB pipe write", write(fds[1], big, sizeof big), sizeof big, 0);
	close(fds[1]);
	wait(NULL);
	started = now_ms();

	socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
	if (write(fds[1], "ab", 2) != 2)
		return 99;
	if (!fork()) {
		usleep(WAIT_MS * 1000);
		_exit(write(fds[1], "cdefgh", 6) != 6);
	}
	check("recv MSG_WAITALL", recv(fds[0], big, 8, MSG_WAITALL), 8, 0);
	wait(NULL);
	started = now_ms();

	/* SIGCHLD is ignored here, yet it wakes a traced thread. */
	if (!fork()) {
		usleep(WAIT_MS * 100);
		_exit(0);
	}
	check("epoll_wait+SIGCHLD", epoll_wait(epoll_create1(0), &event, 1, WAIT_MS), 0, 0);
	return failures;
}
