#include "cli/witness.h"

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

G_NORETURN static void listen_in(int channel)
{
	struct timespec patience = clock_timespec(SAME_EVENT);
	int64_t seen_ns[NSIG] = { 0 };
	sigset_t set;

	prctl(PR_SET_NAME, "signal-witness"); /* so that pkill cgattach leaves it out */
	dup2(channel, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	for (unsigned char number = 0; read(STDIN_FILENO, &number, 1) == 1 && number < NSIG;) {
		bool saw = clock_now() - seen_ns[number] < SAME_EVENT;
		sigemptyset(&set);
		sigaddset(&set, number);
		if (sigtimedwait(&set, NULL, saw ? &(struct timespec){ 0 } : &patience) > 0) {
			saw = true;
			seen_ns[number] = clock_now();
		}
		send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
	}
	_exit(0);
}

Witness witness_start(void)
{
	int ends[2];
	sigset_t all, before;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return (Witness){ 0, -1 };

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		listen_in(ends[1]);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	return (Witness){ MAX(pid, 0), ends[0] };
}

void witness_stop(Witness *witness)
{
	if (witness->pid > 0) {
		kill(witness->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
		close(witness->channel);
	}
	witness->pid = 0;
}

bool witness_saw(const Witness *witness, int number)
{
	bool saw = false;

	return send(witness->channel, &(unsigned char){ (unsigned char)number }, 1, MSG_NOSIGNAL) ==
	           1 &&
	       TEMP_FAILURE_RETRY(read(witness->channel, &saw, sizeof saw)) > 0 && saw;
}
