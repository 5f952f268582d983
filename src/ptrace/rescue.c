#include "ptrace/rescue.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/survivor.h"
#include "ptrace/stops.h"

#define RESCUER_NAME "cgattach: last repairs"

enum { EXIT_POLL_US = 100 };

/* The new program is this very file, so structures are handed over as they are: on its standard
 * input, a TraceTarget and then a SavedTracee for each thread. Pointers mean nothing there. */
typedef struct {
	Process process;
	Tracee tracee;
} SavedTracee;

void rescue_exec(const TraceeSet *set)
{
	char name[] = RESCUER_NAME, *arguments[] = { name, NULL };
	int fd = memfd_create("tracees", 0);
	bool is_saved = write(fd, &set->target, sizeof set->target) == sizeof set->target;

	for (const GList *link = set->all.head; link && is_saved; link = link->next) {
		const Tracee *tracee = link->data;
		SavedTracee saved = { *tracee->process, *tracee };

		is_saved = write(fd, &saved, sizeof saved) == sizeof saved;
	}
	if (is_saved && lseek(fd, 0, SEEK_SET) == 0 && dup2(fd, STDIN_FILENO) >= 0)
		execve("/proc/self/exe", arguments, environ);
}

static void restore(TraceeSet *set, const SavedTracee *saved)
{
	Tracee *tracee = tracee_add(set, saved->process.pid, saved->tracee.tid, ORIGIN_SEIZED);
	const Tracee fresh = *tracee;
	TraceeState state = saved->tracee.state;

	fresh.process->is_32_bit = saved->process.is_32_bit;
	fresh.process->is_leak_checked = saved->process.is_leak_checked;
	fresh.process->ignored_ns = saved->process.ignored_ns;
	fresh.process->finisher = saved->process.finisher;
	*tracee = saved->tracee;
	tracee->set = set;
	tracee->process = fresh.process;
	tracee->files = fresh.files;
	tracee->set_link = fresh.set_link;
	tracee->process_link = fresh.process_link;
	tracee->interrupted_link = fresh.interrupted_link;
	tracee->state = TRACEE_FREE;
	if (tracee->restart.active)
		g_ptr_array_add(set->restarts, tracee);
	if (state != TRACEE_STOPPED) {
		tracee_set_state(tracee, state == TRACEE_WORLD_STOPPED ? TRACEE_KEPT_STOPPED : state);
		return;
	}
	/* The thread's stop was only peeked at, so it is reported again and handled from the start. */
	tracee->is_in_call = !tracee->is_in_call;
	tracee_interrupt_at_once(tracee);
}

/* Keeps our descriptors open until the tracees are free, for whoever waits for them to close. */
static void *outlast_tracer(void *data G_GNUC_UNUSED)
{
	ThreadStat stat;

	while (procfs_stat_of(getpid(), getpid(), &stat) && stat.state != 'Z')
		g_usleep(EXIT_POLL_US);
	_exit(EXIT_SUCCESS);
}

/* glibc passes constructors the arguments of main. */
__attribute__((constructor)) static void drain_if_rescuer(int argc, char **argv)
{
	static atomic_int seizing;
	TraceTarget target;
	SavedTracee saved;

	if (argc != 1 || strcmp(argv[0], RESCUER_NAME) != 0 ||
	    read(STDIN_FILENO, &target, sizeof target) != sizeof target)
		return;
	prctl(PR_SET_NAME, SURVIVOR_NAME);
	target.seizing = &seizing;
	target.launched = false; /* nobody is left to hear that it is suspended */
	TraceeSet *set = tracee_set_new(target, (TraceListener){ 0 });

	while (read(STDIN_FILENO, &saved, sizeof saved) == sizeof saved)
		if (saved.tracee.state != TRACEE_DETACHED)
			restore(set, &saved);
	set->leaving = true;
	stops_drain(set);
	g_thread_new(SURVIVOR_NAME, outlast_tracer, NULL);
	syscall(SYS_exit, 0);
}
