#include "trace/hooks.h"

#include "trace/events.h"
#include "trace/monitor.h"
#include "trace/outbox.h"
#include "trace/stack.h"

enum { ROOM_BYTES = 12 << 20, SWAMPED_BYTES = 128 << 20 };

#define BIRTH_PATIENCE (200 * MILLISECOND)

typedef struct {
	pid_t pid;
	Arrival how;
} Arrived;

enum { OWNERS_MAX = 512 };

typedef struct {
	pid_t pid, tid;
	uint64_t thread_pointer;
	int64_t born_ns;
} Owner;

void hooks_start_sampling(Session *session)
{
	GHashTableIter iterator;
	void *tracee;

	if (session->sampling)
		return;
	g_hash_table_iter_init(&iterator, session->tracees);
	while (g_hash_table_iter_next(&iterator, NULL, &tracee))
		((Tracee *)tracee)->reported_cpu_ns = -1;
	session_start_sampling(session);
}

void hooks_end_tracing(Session *session)
{
	session->finished = true;
	monitor_drop_all(session); /* before a thread that waits for this goes on */
}

void hooks_watch_for_thread(Session *session, pid_t pid)
{
	Process *process = session_find_process(session, pid);

	if (process)
		process->watches_for_thread = true;
}

GArray *hooks_processes(const Session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	GHashTableIter iterator;
	void *process;

	g_hash_table_iter_init(&iterator, session->processes);
	while (g_hash_table_iter_next(&iterator, NULL, &process))
		if (!((const Process *)process)->has_arrived)
			g_array_append_val(pids, ((const Process *)process)->pid);
	return pids;
}

bool hooks_has_process(const Session *session, pid_t pid)
{
	return session_find_process(session, pid) != NULL;
}

pid_t hooks_any_thread(const Session *session, pid_t pid)
{
	const Process *process = session_find_process(session, pid);

	return process ? ((const Tracee *)process->tracees.tail->data)->tid : 0;
}

Maps *hooks_maps(Session *session, pid_t pid, bool afresh)
{
	Process *process = session_find_process(session, pid);

	if (process && afresh)
		outbox_read_maps(session, process);
	return process ? maps_ref(process->maps) : NULL;
}

static bool is_thread(Tracee *tracee, uint64_t thread_pointer, const DataMapping *stack)
{
	uint64_t sp = tracee->asleep ? tracee->sleep.sp : tracee->last_sp;
	SleepPoint point;

	if (tracee->thread_pointer == thread_pointer)
		return true;
	if (!sp && procfs_sight(&tracee->files, &point) == SEEN_ASLEEP)
		sp = point.sp;
	/* The main thread's pointer changes as it starts. */
	return stack && sp >= stack->start && sp < stack->end &&
	       (!tracee->thread_pointer || tracee->tid == tracee->process->pid);
}

pid_t hooks_find_thread(const Session *session, pid_t pid, pid_t guess, uint64_t thread_pointer,
                        uint64_t sp)
{
	const Process *process = session_find_process(session, pid);
	if (!process)
		return 0;
	const DataMapping *stack = maps_find_data(process->maps, sp);
	Tracee *guessed = session_find(session, guess);

	if (guessed && guessed->process == process && is_thread(guessed, thread_pointer, stack))
		return guess;
	for (const GList *link = process->tracees.head; link; link = link->next)
		if (process->tracees.length == 1 || is_thread(link->data, thread_pointer, stack))
			return ((const Tracee *)link->data)->tid;
	return 0;
}

void hooks_find_stack(Session *session, pid_t pid, uint64_t thread_pointer, uint64_t sp,
                      uint64_t *low, uint64_t *top)
{
	Process *process = session_find_process(session, pid);

	if (process)
		outbox_read_maps(session, process);
	/* Only the main thread's pointer can differ from the one that it had at its first stop. */
	pid_t tid = hooks_find_thread(session, pid, 0, thread_pointer, sp);
	const Tracee *tracee = session_find(session, tid ? tid : pid);

	*low = *top = 0;
	if (process && tracee) {
		process_identify(process, tracee->tid);
		stack_find_own(tracee, thread_pointer, sp, low, top);
	}
}

uint32_t hooks_add_stack(Session *session, pid_t tid, int64_t time_ns, Snapshot *snapshot)
{
	return outbox_add_stack(session, session_find(session, tid),
	                        (Capture){ .time_ns = time_ns, .snapshot = snapshot });
}

void hooks_add_bytes(Session *session, size_t bytes)
{
	session->batch->bytes += bytes;
}

bool hooks_has_room(const Session *session)
{
	return session->options->backlog(session->options->context) < ROOM_BYTES;
}

bool hooks_is_swamped(const Session *session)
{
	return session->options->backlog(session->options->context) > SWAMPED_BYTES;
}

void hooks_note_departure(Session *session, pid_t tid, bool execs)
{
	const TracerHooks *hooks = session->options->hooks;
	const Tracee *tracee = session_find(session, tid);

	if (hooks && tracee)
		hooks->depart(hooks->context, session, tracee->process->pid, tracee->thread_pointer,
		              execs || tracee->process->tracees.length == 1);
}

void hooks_note_thread_pointer(Session *session, pid_t pid, pid_t tid, uint64_t pointer,
                               int64_t born_ns)
{
	if (!session->owners)
		session->owners = g_array_new(FALSE, FALSE, sizeof(Owner));
	if (session->owners->len == OWNERS_MAX)
		g_array_remove_range(session->owners, 0, OWNERS_MAX / 2);
	g_array_append_vals(session->owners, &(Owner){ pid, tid, pointer, born_ns }, 1);
}

pid_t hooks_recall_thread(const Session *session, pid_t pid, uint64_t thread_pointer,
                          int64_t time_ns, int64_t *born_ns)
{
	*born_ns = 0;
	for (uint32_t i = session->owners ? session->owners->len : 0; i-- > 0;) {
		const Owner *owner = &g_array_index(session->owners, Owner, i);

		if (owner->thread_pointer == thread_pointer && owner->pid == pid &&
		    owner->born_ns <= time_ns) {
			*born_ns = owner->born_ns;
			return owner->tid;
		}
	}
	return 0;
}

static bool *pending_flag(Process *process, Arrival how)
{
	return how == ARRIVAL_THREAD ? &process->has_new_thread : &process->has_arrived;
}

void hooks_note_arrival(Session *session, pid_t pid, Arrival how)
{
	Process *process = session_find_process(session, pid);

	if (!session->options->hooks || (how == ARRIVAL_THREAD && !process->watches_for_thread))
		return;
	process->watches_for_thread = false;
	process->pinned = *pending_flag(process, how) = true;
	if (!session->arrivals)
		session->arrivals = g_array_new(FALSE, FALSE, sizeof(Arrived));
	g_array_append_vals(session->arrivals, &(Arrived){ pid, how }, 1);
}

GArray *hooks_take_late_children(Session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (!session->leaving)
		return pids;
	events_await_births(session, clock_now() + BIRTH_PATIENCE);

	for (uint32_t i = session->arrivals ? session->arrivals->len : 0; i-- > 0;) {
		Arrived arrived = g_array_index(session->arrivals, Arrived, i);
		Process *process = session_find_process(session, arrived.pid);

		if (process && process->has_arrived &&
		    (arrived.how == ARRIVAL_CHILD || arrived.how == ARRIVAL_STRANGER)) {
			process->has_arrived = false;
			g_array_remove_index(session->arrivals, i);
			g_array_append_val(pids, arrived.pid);
		}
	}
	return pids;
}

int64_t hooks_service(Session *session, int64_t now_ns)
{
	const TracerHooks *hooks = session->options->hooks;
	g_autoptr(GArray) arrivals = g_steal_pointer(&session->arrivals);

	for (uint32_t i = 0; arrivals && i < arrivals->len; i++) {
		const Arrived *arrived = &g_array_index(arrivals, Arrived, i);
		Process *process = session_find_process(session, arrived->pid);

		if (process && *pending_flag(process, arrived->how)) {
			*pending_flag(process, arrived->how) = false;
			hooks->arrive(hooks->context, session, arrived->pid, arrived->how);
		}
	}
	int64_t next_ns = hooks ? hooks->service(hooks->context, session, now_ns) : NEVER;
	return session->arrivals ? now_ns : next_ns;
}
