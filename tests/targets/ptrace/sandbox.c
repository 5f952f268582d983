/* Waits under a seccomp filter that kills for restart_syscall, as an allow-list without it does.
 * It says "ready", and waits in poll again and again until a line of input comes. Then it makes
 * each call ROUNDS times, and stopwatch.h reports those together: wrong if one returned early.
 * usage: sandbox WAIT_MS ROUNDS */
#include <alloca.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <termios.h>

#include "stopwatch.h"

static int wait_ms, terminal;

static struct timespec timeout(void)
{
	return (struct timespec){ wait_ms / 1000, wait_ms % 1000 * 1000000L };
}

static void by_poll(double unused, double unused_too)
{
	require(poll(NULL, 0, wait_ms) == 0, "poll");
}

static void by_nanosleep(double unused, double unused_too)
{
	struct timespec time = timeout();

	require(nanosleep(&time, NULL) == 0, "nanosleep");
}

static void by_futex(double unused, double unused_too)
{
	struct timespec time = timeout();
	int word = 0;

	require(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &time) < 0 && errno == ETIMEDOUT, "futex");
}

static void by_terminal(double unused, double unused_too)
{
	char byte = 0;

	require(read(terminal, &byte, 1) == 0, "read");
}

/* Its reads time out too, in tenths of a second. */
static void open_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	struct termios modes;

	require(master >= 0 && unlockpt(master) == 0, "posix_openpt");
	terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
	require(tcgetattr(terminal, &modes) == 0, "tcgetattr");
	cfmakeraw(&modes);
	modes.c_cc[VMIN] = 0;
	modes.c_cc[VTIME] = (cc_t)(wait_ms / 100);
	require(tcsetattr(terminal, TCSANOW, &modes) == 0, "tcsetattr");
}

static void confine(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(rules), rules };

	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
	        "seccomp");
}

/* Returns whether no call was early. The frame has no fixed size, so a tracer would like to stop
 * the sleeper to unwind it. */
static FRAME bool make_calls(const Mode *call, long rounds)
{
	volatile char *room = alloca((size_t)rounds % 64 + 1);
	bool none_early = true;

	room[0] = 0;
	for (long i = 0; i < rounds; i++) {
		double began = now();
		call->run(0, 0);
		/* A terminal's timeout is in kernel ticks, so only the stopwatch can judge it. */
		none_early &= now() - began >= wait_ms / 1e3 || call->run == by_terminal;
		spin(i % 4 == 0 ? 50e-6 : 5e-6); /* after a short one, a stop often meets the next call */
	}
	return none_early;
}

int main(int argc, char **argv)
{
	static const Mode calls[] = { { "poll", by_poll },
		                          { "nanosleep", by_nanosleep },
		                          { "futex", by_futex },
		                          { "terminal", by_terminal } };

	require(argc == 3, "usage");
	wait_ms = (int)strtol(argv[1], NULL, 10);
	open_terminal();
	confine();
	say("ready");
	do
		require(make_calls(&calls[0], 1), "poll returned early");
	while (!take_input());
	for (size_t i = 0; i < COUNT(calls) - (wait_ms < 100); i++) {
		Stopwatch watch = stopwatch_start();
		bool right = make_calls(&calls[i], strtol(argv[2], NULL, 10));
		stopwatch_report(&watch, calls[i].name, right, 0);
	}
	return 0;
}
