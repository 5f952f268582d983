#include "trace/hooks.h"

#include "arch/syscalls.h"
#include "ptrace/stops.h"
#include "sample/capture/batcher.h"
#include "sample/capture/given_name.h"
#include "sample/capture/stack.h"
#include "sample/sources/perf_session.h"
#include "trace/session.h"

enum { ROOM_BYTES = 12 << 20, EXCESSIVE_BYTES = 128 << 20 };

#define NEW_TRACEE_TIMEOUT (200 * MILLISECOND)

typedef struct {
	pid_t pid;
	ProcessEvent event;
} PendingEvent;

enum { POINTER_OWNERS_MOST = 512 };

typedef struct {
	pid_t pid, tid;
	uint64_t thread_pointer;
	int64_t born_ns;
} PointerOwner;

void hooks_start_sampling(Session *session)
{
	hooks_resume_sampling(session);
	sampler_start(session->sampler);
}

void hooks_pause_sampling(Session *session)
{
	if (sampler_begin_gap(session->sampler))
		session->hooks->gap(session->hooks->context, true);
}

void hooks_resume_sampling(Session *session)
{
	if (sampler_end_gap(session->sampler))
		session->hooks->gap(session->hooks->context, false);
}

bool hooks_waits_for_vfork(const Session *session, pid_t pid)
{
	const Process *process = process_find(session->set, pid);
	bool waits = false;

	for (const GList *link = process ? process->tracees.head : NULL; link; link = link->next) {
		SleepPoint point;
		ThreadPoll state = procfs_poll_thread(&((Tracee *)link->data)->files, &point);

		if (state == POLLED_RUNNABLE)
			return false;
		waits |= state == POLLED_ASLEEP && syscall_may_await_vfork(&point.call);
	}
	return waits;
}

void hooks_end_tracing(Session *session)
{
	session->set->finished = true;
	perf_session_drop_all(session->sampler); /* before a thread that waits for this goes on */
}

StopWorld *hooks_stop_world(Session *session, pid_t pid, StopScope scope)
{
	return stop_world_new(session->set, pid, scope);
}

Session *hooks_session(const StopWorld *world)
{
	return world->set->listener.context;
}

bool hooks_may_be_in_handler(const StopWorld *world, const WorldThread *thread)
{
	const Sampler *sampler = hooks_session(world)->sampler;
	const SampleOptions *options = sampler->options;
	const SampledProcess *process = sampler_find_process(sampler, world->pid);
	if (!thread->stopped || !process || !process->maps)
		return true;
	CallChain *chain = call_chain_new();

	options->unwind(options->context, thread->tid, &(MapsSpan){ process->maps, NULL }, chain);
	bool may = chain->has_handler || chain->end != CHAIN_WHOLE;
	call_chain_free(chain);
	return may;
}

void hooks_watch_for_thread(Session *session, pid_t pid)
{
	Process *process = process_find(session->set, pid);

	if (process)
		process->watches_for_thread = true;
}

GArray *hooks_processes(const Session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	GHashTableIter iterator;
	void *process;

	g_hash_table_iter_init(&iterator, session->set->processes);
	while (g_hash_table_iter_next(&iterator, NULL, &process))
		if (!((const Process *)process)->has_pending_exec_or_fork)
			g_array_append_val(pids, ((const Process *)process)->pid);
	return pids;
}

bool hooks_has_process(const Session *session, pid_t pid)
{
	return process_find(session->set, pid) != NULL;
}

pid_t hooks_any_thread(const Session *session, pid_t pid)
{
	const Process *process = process_find(session->set, pid);

	return process ? ((const Tracee *)process->tracees.tail->data)->tid : 0;
}

Maps *hooks_maps(Session *session, pid_t pid, bool afresh)
{
	SampledProcess *process = sampler_find_process(session->sampler, pid);

	if (process && afresh)
		batcher_read_maps(session->sampler, process);
	return process ? maps_ref(process->maps) : NULL;
}

static bool has_pointer(const Tracee *tracee, uint64_t thread_pointer)
{
	return tracee->thread_pointer == thread_pointer ||
	       (thread_pointer && stack_find_tcb(tracee->data)->address == thread_pointer);
}

/* Stacks can share a mapping, so that decides only for a thread whose TCB cannot be found. */
static bool may_be_on_stack(Tracee *tracee, uint64_t thread_pointer, const DataMapping *stack)
{
	SampledThread *thread = tracee->data;
	uint64_t sp = thread->stack.last_sp;
	SleepPoint point;

	/* The main thread's pointer changes as it starts. */
	if (tracee->thread_pointer && tracee->tid != tracee->process->pid)
		return false;
	if (!sp && procfs_poll_thread(&tracee->files, &point) == POLLED_ASLEEP) {
		sp = point.sp;
		stack_search_sleeper(thread, sp);
	}
	if (stack_find_tcb(thread)->address)
		return has_pointer(tracee, thread_pointer);
	return sp >= stack->start && sp < stack->end;
}

pid_t hooks_find_thread(const Session *session, pid_t pid, pid_t guess, uint64_t thread_pointer,
                        uint64_t sp)
{
	const Process *process = process_find(session->set, pid);
	if (!process)
		return 0;
	const DataMapping *stack = maps_find_data(((const SampledProcess *)process->data)->maps, sp);
	const Tracee *guessed = tracee_find(session->set, guess);

	if (guessed && guessed->process == process && has_pointer(guessed, thread_pointer))
		return guess;
	for (const GList *link = process->tracees.head; link; link = link->next)
		if (process->tracees.length == 1 || has_pointer(link->data, thread_pointer))
			return ((const Tracee *)link->data)->tid;
	for (const GList *link = process->tracees.head; link && stack; link = link->next)
		if (may_be_on_stack(link->data, thread_pointer, stack))
			return ((const Tracee *)link->data)->tid;
	return 0;
}

void hooks_find_stack(Session *session, pid_t pid, uint64_t thread_pointer, uint64_t sp,
                      uint64_t *low, uint64_t *top)
{
	SampledProcess *process = sampler_find_process(session->sampler, pid);

	if (process)
		batcher_read_maps(session->sampler, process);
	/* Only the main thread's pointer can differ from the one that it had at its first stop. */
	pid_t tid = hooks_find_thread(session, pid, 0, thread_pointer, sp);
	const SampledThread *thread = sampler_find_thread(session->sampler, tid ? tid : pid);

	*low = *top = 0;
	if (process && thread) {
		thread_identify_process(thread);
		stack_find_own(thread, thread_pointer, low, top);
	}
}

const char *hooks_name_type(const Session *session, pid_t pid, uint64_t type)
{
	const SampledProcess *process = sampler_find_process(session->sampler, pid);

	return process ? runtimes_name_type(process->runtimes, hooks_any_thread(session, pid), type)
	               : NULL;
}

TaskLayout hooks_find_task_layout(const Session *session, pid_t pid)
{
	const SampledProcess *process = sampler_find_process(session->sampler, pid);

	if (!process || !process->maps)
		return (TaskLayout){ 0 };
	return runtimes_find_task_layout(process->runtimes, hooks_any_thread(session, pid),
	                                 process->maps);
}

bool hooks_is_safepoint(const Session *session, pid_t pid, uint64_t address)
{
	const SampledProcess *process = sampler_find_process(session->sampler, pid);

	return process && process->maps &&
	       runtimes_have_safepoint(process->runtimes, hooks_any_thread(session, pid), process->maps,
	                               address);
}

RuntimeSample *hooks_capture_runtimes(const Session *session, pid_t pid)
{
	const SampledProcess *process = sampler_find_process(session->sampler, pid);

	return process ? runtimes_capture(process->runtimes, NULL) : NULL;
}

CopyGuide hooks_guide_copies(const Session *session, pid_t pid)
{
	const SampledProcess *process = sampler_find_process(session->sampler, pid);

	return runtimes_guide_copies(process ? process->runtimes : NULL,
	                             hooks_any_thread(session, pid));
}

uint32_t hooks_add_stack(Session *session, pid_t tid, int64_t time_ns, Snapshot *snapshot,
                         ByteReader frames)
{
	SampledThread *thread = sampler_find_thread(session->sampler, tid);

	if (!maps_find_code(thread->process->maps, snapshot->registers.value[REGISTER_PC]))
		batcher_refresh_maps(thread);
	given_name_follow(thread);
	return batcher_add_event_stack(
	    thread,
	    (Capture){ CAPTURE_EVENT_STACK, .time_ns = time_ns, .snapshot = snapshot,
	               .runtimes = runtimes_read_copy(thread->process->runtimes, tid, frames) });
}

static size_t backlog(const Session *session)
{
	const SampleOptions *options = session->sampler->options;

	return options->backlog(options->context);
}

void hooks_add_bytes(Session *session, size_t bytes)
{
	session->sampler->batch->bytes += bytes;
}

bool hooks_has_room(const Session *session)
{
	return backlog(session) < ROOM_BYTES;
}

bool hooks_backlog_is_excessive(const Session *session)
{
	return backlog(session) > EXCESSIVE_BYTES;
}

size_t hooks_own_fault(void *session, const Tracee *tracee, uint64_t pc)
{
	const TracerHooks *hooks = ((const Session *)session)->hooks;

	return hooks ? hooks->own_fault(hooks->context, tracee->process->pid, tracee->tid, pc) : 0;
}

void hooks_note_thread_exit(Session *session, const Tracee *tracee, bool execs)
{
	const TracerHooks *hooks = session->hooks;
	ThreadEnd end = tracee->process->tracees.length == 1 ? END_OF_PROCESS : END_OF_THREAD;

	if (hooks)
		hooks->on_thread_exit(hooks->context, session, tracee->process->pid, tracee->thread_pointer,
		                      execs ? END_BY_EXEC : end);
}

void hooks_note_thread_pointer(Session *session, const Tracee *tracee, uint64_t pointer)
{
	if (!session->hooks || pointer == tracee->thread_pointer)
		return;
	if (!session->pointer_owners)
		session->pointer_owners = g_array_new(FALSE, FALSE, sizeof(PointerOwner));
	if (session->pointer_owners->len == POINTER_OWNERS_MOST)
		g_array_remove_range(session->pointer_owners, 0, POINTER_OWNERS_MOST / 2);
	g_array_append_vals(
	    session->pointer_owners,
	    &(PointerOwner){ tracee->process->pid, tracee->tid, pointer, tracee->born_ns }, 1);
}

pid_t hooks_find_past_thread(const Session *session, pid_t pid, uint64_t thread_pointer,
                             int64_t time_ns, int64_t *born_ns)
{
	*born_ns = 0;
	for (uint32_t i = session->pointer_owners ? session->pointer_owners->len : 0; i-- > 0;) {
		const PointerOwner *owner = &g_array_index(session->pointer_owners, PointerOwner, i);

		if (owner->thread_pointer == thread_pointer && owner->pid == pid &&
		    owner->born_ns <= time_ns) {
			*born_ns = owner->born_ns;
			return owner->tid;
		}
	}
	return 0;
}

static bool *pending_flag(Process *process, ProcessEvent event)
{
	return event == PROCESS_NEW_THREAD ? &process->has_pending_thread
	                                   : &process->has_pending_exec_or_fork;
}

void hooks_queue_event(Session *session, Process *process, ProcessEvent event)
{
	if (!session->hooks || (event == PROCESS_NEW_THREAD && !process->watches_for_thread))
		return;
	process->watches_for_thread = false;
	process->is_world_stopped = *pending_flag(process, event) = true;
	if (!session->pending_events)
		session->pending_events = g_array_new(FALSE, FALSE, sizeof(PendingEvent));
	g_array_append_vals(session->pending_events, &(PendingEvent){ process->pid, event }, 1);
}

GArray *hooks_take_late_children(Session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (!session->set->leaving)
		return pids;
	stops_await_new_tracees(session->set, clock_now() + NEW_TRACEE_TIMEOUT);

	for (uint32_t i = session->pending_events ? session->pending_events->len : 0; i-- > 0;) {
		PendingEvent pending = g_array_index(session->pending_events, PendingEvent, i);
		Process *process = process_find(session->set, pending.pid);

		if (process && process->has_pending_exec_or_fork &&
		    (pending.event == PROCESS_FORK || pending.event == PROCESS_UNWANTED_FORK)) {
			process->has_pending_exec_or_fork = false;
			g_array_remove_index(session->pending_events, i);
			g_array_append_val(pids, pending.pid);
		}
	}
	return pids;
}

int64_t hooks_service(Session *session, int64_t now_ns)
{
	const TracerHooks *hooks = session->hooks;
	if (!hooks)
		return NEVER;
	g_autoptr(GArray) pending_events = g_steal_pointer(&session->pending_events);

	for (uint32_t i = 0; pending_events && i < pending_events->len; i++) {
		const PendingEvent *pending = &g_array_index(pending_events, PendingEvent, i);
		Process *process = process_find(session->set, pending->pid);

		if (process && *pending_flag(process, pending->event)) {
			*pending_flag(process, pending->event) = false;
			hooks->on_process_event(hooks->context, session, pending->pid, pending->event);
		}
	}
	int64_t next_ns = hooks->service(hooks->context, session, now_ns);

	hooks_resume_sampling(session);
	return session->pending_events ? now_ns : next_ns;
}
