#include "os/survivor.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/procfs.h"

enum { STACK_BYTES = 256 << 10, PARENT_DIED = SIGUSR1, STUCK = SIGUSR2, GRACE_US = 300000 };

struct Survivor {
	SurvivorWork work;
	bool as_process;
	pid_t owner;
	bool is_orphaned;
	GThread *thread;
};

static Survivor *current;

/* PR_SET_PDEATHSIG's signal comes whenever the parent's thread ends, and another of its threads may
 * take over. */
static void on_parent_died(int number G_GNUC_UNUSED)
{
	if (current->is_orphaned || getppid() == current->owner)
		return;
	current->is_orphaned = true;
	ualarm(GRACE_US, 0);
	current->work.on_owner_died(current->work.data);
}

/* The survivor's first thread exits last, so whoever waits for our descriptors to close finds the
 * others gone. The kernel detaches tracees only after their tracer has closed its descriptors. */
static void on_time_up(int number)
{
	enum { THREADS_MOST = 200, PAUSE_US = 200 };

	if (!current->is_orphaned)
		return;
	if (gettid() != getpid()) {
		tgkill(getpid(), getpid(), number);
		syscall(SYS_exit, 0);
	}
	/* SIGALRM is blocked in here, so each one sent ends one of the other threads, while any is
	 * left. */
	for (int i = 0; i < THREADS_MOST; i++) {
		kill(getpid(), number);
		usleep(PAUSE_US);
	}
	_exit(0);
}

/* An exec keeps the timer and this handler's mask, and drops the handlers. */
static void on_stuck(int number G_GNUC_UNUSED)
{
	if (!current->is_orphaned)
		return;
	ualarm(GRACE_US, 0);
	current->work.on_stuck_thread(current->work.data);
	kill(getpid(), SIGALRM);
}

static int run_as_process(void *data)
{
	struct sigaction stuck = { .sa_handler = on_stuck, .sa_flags = SA_RESTART };
	sigset_t handled;

	current = data;
	sigemptyset(&handled);
	sigaddset(&handled, PARENT_DIED);
	stuck.sa_mask = handled;
	sigaddset(&handled, STUCK);
	sigaddset(&handled, SIGALRM);
	sigaction(STUCK, &stuck, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_time_up }, NULL);
	sigaction(PARENT_DIED,
	          &(struct sigaction){ .sa_handler = on_parent_died, .sa_flags = SA_RESTART }, NULL);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, PARENT_DIED);
	on_parent_died(PARENT_DIED); /* in case the parent is dead already */
	sigprocmask(SIG_UNBLOCK, &handled, NULL);
	current->work.run(current->work.data);
	return (int)syscall(SYS_exit_group, 0);
}

static void end_as_survivor_did(int status)
{
	if (WIFSIGNALED(status)) {
		sigset_t none;

		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
		raise(WTERMSIG(status));
	}
	_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* The C library knows nothing of the survivor's first thread. So the survivor uses the calling
 * thread's thread-local variables and a part of its stack, while the calling thread only waits,
 * with a raw system call. */
static void *host_survivor(void *data)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };
	Survivor *survivor = data;
	_Alignas(16) char stack[STACK_BYTES];
	sigset_t blocked;
	int status = 0;

	sigfillset(&blocked);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
		sigdelset(&blocked, crashes[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	pid_t pid = survivor->as_process ? clone(run_as_process, stack + sizeof stack,
	                                         CLONE_VM | CLONE_FS | CLONE_FILES, survivor)
	                                 : -1;
	if (pid < 0) {
		survivor->work.run(survivor->work.data);
		return NULL;
	}
	while (syscall(SYS_wait4, pid, &status, __WALL, NULL) < 0)
		continue;
	if (status != 0)
		end_as_survivor_did(status);
	return NULL;
}

Survivor *survivor_start(SurvivorWork work, bool as_process)
{
	Survivor *survivor = g_new(Survivor, 1);

	*survivor = (Survivor){ work, as_process, .owner = getpid() };
	survivor->thread = g_thread_new(SURVIVOR_NAME, host_survivor, survivor);
	return survivor;
}

void survivor_interrupt_stuck(pid_t tid)
{
	tgkill(getpid(), tid, STUCK);
}

void survivor_join(Survivor *survivor)
{
	g_thread_join(survivor->thread);
	g_free(survivor);
}

pid_t survivor_owner(pid_t pid)
{
	ThreadStat stat;

	return procfs_stat_of(pid, pid, &stat) && strcmp(stat.name, SURVIVOR_NAME) == 0 ? stat.parent
	                                                                                : pid;
}
