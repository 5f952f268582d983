#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <unistd.h>

/* A pipe, not a signalfd: every SIGCHLD wakes all of a process's signalfd readers, and a target
 * that is stopping for a sample would pay for that. */
static int caught[2] = { -1, -1 };

static void on_signal(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	int saved_errno = errno;
	bool suspends = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
	CaughtSignal event = { suspends ? SIGNAL_SUSPEND : SIGNAL_END, number, info->si_code <= 0 };

	ssize_t written G_GNUC_UNUSED = write(caught[1], &event, sizeof event);
	errno = saved_errno;
}

int signals_catch(void)
{
	static const int numbers[] = { SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
		                           SIGUSR2, SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU };

	if (caught[0] >= 0)
		return caught[0];
	if (pipe2(caught, O_CLOEXEC | O_NONBLOCK) != 0)
		g_error("cannot create a pipe: %s", g_strerror(errno));
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		/* No SA_RESTART: a terminal access from the background would raise its signal for ever. */
		struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO }, inherited;
		sigaction(numbers[i], NULL, &inherited);
		/* Respect nohup. Scripts start background jobs with SIGINT ignored, yet send it. */
		if (inherited.sa_handler != SIG_IGN || numbers[i] == SIGINT)
			sigaction(numbers[i], &action, NULL);
	}
	return caught[0];
}

CaughtSignal signals_next(void)
{
	CaughtSignal event;

	if (read(caught[0], &event, sizeof event) != (ssize_t)sizeof event)
		return (CaughtSignal){ .kind = SIGNAL_NONE };
	return event;
}

void signals_suspend(void)
{
	struct sigaction stop = { .sa_handler = SIG_DFL }, ours;

	sigaction(SIGTSTP, &stop, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
}
