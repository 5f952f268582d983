#include "ptrace/stop_world.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "ptrace/calls.h"
#include "ptrace/finish.h"
#include "ptrace/inject.h"
#include "ptrace/stops.h"
#include "ptrace/timeouts.h"
#include "ptrace/wait.h"

#define LONG_TIMEOUT (100 * MILLISECOND)
#define STOP_TIMEOUT (2 * SECOND)
#define SLEEPER_STOP_TIMEOUT (20 * MILLISECOND) /* which may be unable to stop, as on a disk */

enum { ATTEMPTS_MAX = 1000 };

static Process *process_of(const StopWorld *world)
{
	return process_find(world->set, world->pid);
}

StopWorld *stop_world_new(TraceeSet *set, pid_t pid, StopScope scope)
{
	StopWorld *world = g_new(StopWorld, 1);

	*world = (StopWorld){ set, pid, g_array_new(FALSE, FALSE, sizeof(WorldThread)), scope, -1 };
	return world;
}

void stop_world_free(StopWorld *world)
{
	if (!world)
		return;
	Process *process = process_of(world);

	/* The process stays stopped for an exec, fork or new thread that is yet to be handled. */
	if (process && !process->has_pending_exec_or_fork && !process->has_pending_thread) {
		process->is_world_stopped = false;
		for (const GList *link = process->tracees.head; link; link = link->next)
			stops_resume_from_world(link->data);
	}
	if (world->memory_fd >= 0)
		close(world->memory_fd);
	g_array_unref(world->threads);
	g_free(world);
}

static bool is_left_asleep(const StopWorld *world, Tracee *tracee, const Syscall *call)
{
	if (world->scope == STOP_SCOPE_RUNNING || call_must_stay_asleep(tracee, call))
		return true;
	if (world->scope == STOP_SCOPE_ALL || syscall_facts(call->number)->on_stop != ON_STOP_FAILS)
		return false;
	int64_t timeout_ns = timeout_of(tracee, call);

	return timeout_ns != NEVER && timeout_ns > LONG_TIMEOUT;
}

static WorldThread describe_stopped(const Tracee *tracee)
{
	KernelRegisters kernel = { 0 };
	bool alive = tracee_read_registers(tracee->tid, &kernel);
	FinishView view;
	const KernelRegisters *own =
	    finish_view(tracee->tid, &kernel, &view) ? &view.registers : &kernel;

	return (WorldThread){ tracee->tid, kernel_registers_pc(own), kernel_registers_sp(own),
		                  .stopped = alive,
		                  .thread_pointer = kernel_registers_thread_pointer(&kernel) };
}

/* Lists a thread, or asks it to stop. Returns whether it must be waited for. */
static bool list_or_interrupt(StopWorld *world, Tracee *tracee, int64_t waited_ns)
{
	SchedStats stats = { 0 };
	SleepPoint point;

	if (tracee->state == TRACEE_WORLD_STOPPED) {
		WorldThread thread = describe_stopped(tracee);
		g_array_append_val(world->threads, thread);
		return false;
	}
	stops_resume_if_kept(tracee); /* at its exit, from which it would never come to a stop */
	procfs_sched_stats(&tracee->files, &stats);
	ThreadPoll state = call_poll_thread(tracee, &point);
	if (state == POLLED_GONE)
		return false;
	bool asleep = state == POLLED_ASLEEP && !wait_is_pending(tracee->tid);
	bool stays_asleep = asleep && tracee->state != TRACEE_INTERRUPTED && !tracee->job_stopped &&
	                    is_left_asleep(world, tracee, &point.call);

	if (!stays_asleep)
		tracee_interrupt(tracee);
	/* A child of vfork runs in its parent's memory, and is not among its threads. */
	if (!asleep || syscall_may_await_vfork(&point.call) ||
	    (!stays_asleep && waited_ns < SLEEPER_STOP_TIMEOUT))
		return !asleep || !stays_asleep || world->scope != STOP_SCOPE_RUNNING;
	WorldThread thread = { tracee->tid, point.pc, point.sp, .may_wake = stays_asleep,
		                   .timeslices = stats.timeslices };
	g_array_append_val(world->threads, thread);
	return false;
}

/* Injected calls need a stopped thread: one that will not notice, if there is one. */
static void stop_one_sleeper(const Process *process, bool must_find_one)
{
	Tracee *chosen = NULL;
	SleepPoint point;

	for (const GList *link = process->tracees.head; link; link = link->next) {
		Tracee *tracee = link->data;
		if (tracee->state == TRACEE_INTERRUPTED ||
		    call_poll_thread(tracee, &point) != POLLED_ASLEEP)
			continue;
		if (!call_must_stay_asleep(tracee, &point.call) ||
		    (!chosen && must_find_one && !syscall_needs_resumption(&point.call)))
			chosen = tracee;
		if (chosen == tracee && call_survives_stop(&point.call, NULL))
			break;
	}
	if (chosen)
		tracee_interrupt_at_once(chosen);
}

static bool open_memory(StopWorld *world, GError **error)
{
	pid_t tid = stop_world_thread(world, 0)->tid;

	if (world->memory_fd < 0)
		world->memory_fd = code_cave_open_memory(tid);
	if (world->memory_fd < 0)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_ACCES, "cannot open /proc/%d/mem: %s", tid,
		            g_strerror(errno));
	return world->memory_fd >= 0;
}

bool stop_world_stop(StopWorld *world, GError **error)
{
	for (int64_t began = clock_now(), waited_ns = 0; waited_ns < STOP_TIMEOUT;
	     waited_ns = clock_now() - began) {
		Process *process = process_of(world);
		bool waits = false;

		if (!process || process->has_pending_exec_or_fork) {
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "the program ended meanwhile");
			return false;
		}
		process->is_world_stopped = true;
		g_array_set_size(world->threads, 0);
		for (const GList *link = process->tracees.head; link; link = link->next)
			waits |= list_or_interrupt(world, link->data, waited_ns);
		if (!waits && (stop_world_caller(world) ||
		               (world->scope == STOP_SCOPE_GENTLE && world->threads->len > 0)))
			return open_memory(world, error);
		if (!waits)
			stop_one_sleeper(process, waited_ns > STOP_TIMEOUT / 4);
		tracee_set_await(world->set, clock_now() + MILLISECOND);
		stops_scan(world->set);
	}
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_AGAIN, "its threads did not stop in time");
	return false;
}

WorldThread *stop_world_caller(const StopWorld *world)
{
	for (uint32_t i = 0; i < world->threads->len; i++)
		if (stop_world_thread(world, i)->stopped)
			return stop_world_thread(world, i);
	return NULL;
}

void stop_world_let_run(const StopWorld *world, WorldThread *thread)
{
	Tracee *tracee = tracee_find(world->set, thread->tid);

	thread->stopped = false;
	if (process_of(world))
		process_of(world)->is_world_stopped = false; /* or it would stay at its next stop */
	if (tracee)
		stops_resume_from_world(tracee);
}

/* A thread whose signals wait for us would spend each of its timeslices at the same instruction. */
void stop_world_wait(const StopWorld *world, int64_t time_ns)
{
	for (int64_t end_ns = clock_now() + time_ns; clock_now() < end_ns;) {
		tracee_set_await(world->set, end_ns);
		stops_scan(world->set);
	}
}

bool stop_world_is_intact(const StopWorld *world)
{
	for (uint32_t i = 0; i < world->threads->len; i++) {
		const WorldThread *thread = stop_world_thread(world, i);
		Tracee *tracee = thread->may_wake ? tracee_find(world->set, thread->tid) : NULL;
		SchedStats stats;
		SleepPoint point;

		if (tracee && procfs_sched_stats(&tracee->files, &stats) &&
		    (stats.timeslices != thread->timeslices ||
		     procfs_poll_thread(&tracee->files, &point) == POLLED_RUNNABLE))
			return false;
	}
	return true;
}

void stop_world_set_pc(WorldThread *thread, uint64_t pc)
{
	KernelRegisters registers;

	thread->pc = pc;
	if (!tracee_read_registers(thread->tid, &registers) ||
	    finish_set_pc(thread->tid, &registers, pc))
		return;
	kernel_registers_set_pc(&registers, pc);
	tracee_write_registers(thread->tid, &registers);
}

void stop_world_set_thread_pointer(WorldThread *thread, uint64_t pointer)
{
	KernelRegisters registers;

	thread->thread_pointer = pointer;
	if (!tracee_read_registers(thread->tid, &registers))
		return;
	kernel_registers_set_thread_pointer(&registers, pointer);
	tracee_write_registers(thread->tid, &registers);
}

bool stop_world_read(const StopWorld *world, uint64_t address, void *bytes, size_t size)
{
	return pread(world->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool stop_world_write(const StopWorld *world, uint64_t address, const void *bytes, size_t size)
{
	return pwrite(world->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

void stop_world_detach(StopWorld *world)
{
	Tracee *tracee = tracee_find(world->set, world->pid);

	if (tracee)
		tracee_detach(tracee);
}

/* Taken out of a restartable sequence and put back, a thread would finish it unguarded. */
static bool is_in_sequence(const StopWorld *world, const WorldThread *thread)
{
	struct __ptrace_rseq_configuration area = { 0 };
	uint64_t current = 0, sequence[3] = { 0 }; /* flags, start, length */

	return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, &area) > 0 &&
	       stop_world_read(world, area.rseq_abi_pointer + WORD_BYTES, &current, sizeof current) &&
	       stop_world_read(world, current, sequence, sizeof sequence) &&
	       thread->pc - sequence[1] < sequence[2];
}

/* A cgattach that was killed may have left a thread in the code cave. */
static WorldThread *find_in_cave(const StopWorld *world, uint64_t cave)
{
	for (uint32_t i = 0; i < world->threads->len; i++)
		if (stop_world_thread(world, i)->pc - cave < CODE_CAVE_BYTES)
			return stop_world_thread(world, i);
	return NULL;
}

static InjectOutcome try_injection(StopWorld *world, uint64_t cave, const Syscall *call,
                                   int64_t *result)
{
	WorldThread *thread = stop_world_caller(world), *obstacle = find_in_cave(world, cave);
	Tracee *tracee = thread ? tracee_find(world->set, thread->tid) : NULL;

	if (!tracee)
		return INJECT_DEFERRED;
	if (obstacle || is_in_sequence(world, thread)) {
		stop_world_let_run(world, obstacle ? obstacle : thread);
		return INJECT_DEFERRED;
	}
	InjectOutcome outcome = inject_call(tracee, cave, call, result);

	thread->stopped = tracee->state == TRACEE_WORLD_STOPPED;
	return outcome;
}

bool stop_world_call(StopWorld *world, uint64_t cave, const Syscall *call, int64_t *result,
                     GError **error)
{
	InjectOutcome outcome = INJECT_DEFERRED;

	for (int i = 0; i < ATTEMPTS_MAX && outcome == INJECT_DEFERRED; i++) {
		outcome = try_injection(world, cave, call, result);
		if (outcome == INJECT_DEFERRED && !stop_world_stop(world, error))
			return false;
	}
	if (outcome != INJECT_DONE)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		            outcome == INJECT_FAILED ? "it ended meanwhile, or its code cannot be written"
		                                     : "signals kept its thread busy");
	return outcome == INJECT_DONE;
}
