#include "cli/group_signals.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"

/* timeout(1) signals its child and then the group, so one event can reach us twice. */
#define SAME_EVENT (50 * MILLISECOND)

/* In the child, with all signals blocked: reads a signal's number, and answers whether it came. */
G_NORETURN static void answer_questions(int channel)
{
	struct timespec patience = clock_timespec(SAME_EVENT);
	int64_t seen_ns[NSIG] = { 0 };
	sigset_t set;

	prctl(PR_SET_NAME, "signal-witness"); /* so that `pkill cgattach` misses this child */
	dup2(channel, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	for (unsigned char number = 0; read(STDIN_FILENO, &number, 1) == 1 && number < NSIG;) {
		bool got = clock_now() - seen_ns[number] < SAME_EVENT;
		sigemptyset(&set);
		sigaddset(&set, number);
		if (sigtimedwait(&set, NULL, got ? &(struct timespec){ 0 } : &patience) > 0) {
			got = true;
			seen_ns[number] = clock_now();
		}
		send(STDIN_FILENO, &got, sizeof got, MSG_NOSIGNAL);
	}
	_exit(0);
}

GroupSignals group_signals_start(void)
{
	int ends[2];
	sigset_t all, before;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return (GroupSignals){ 0, -1 };

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		answer_questions(ends[1]);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	return (GroupSignals){ MAX(pid, 0), ends[0] };
}

void group_signals_stop(GroupSignals *listener)
{
	if (listener->pid > 0) {
		kill(listener->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(listener->pid, NULL, 0));
		close(listener->channel);
	}
	listener->pid = 0;
}

bool group_signals_got(const GroupSignals *listener, int number)
{
	bool got = false;

	return send(listener->channel, &(unsigned char){ (unsigned char)number }, 1, MSG_NOSIGNAL) ==
	           1 &&
	       TEMP_FAILURE_RETRY(read(listener->channel, &got, sizeof got)) > 0 && got;
}
