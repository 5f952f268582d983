#include "sample/capture/mutexes.h"

#include "arch/futex.h"
#include "arch/syscalls.h"
#include "os/memory.h"
#include "ptrace/calls.h"
#include "sample/capture/stack.h"
#include "sample/capture/tcb_search.h"
#include "sample/capture/wait_span.h"

enum {
	MUTEXES_MOST = 32, /* each may have to be read while a thread is stopped */
	/* A mutex that changes hands often is not always found locked, so it is kept for a while. */
	KEPT_TICKS = 50,
};

typedef struct {
	const SampledProcess *process;
	uint64_t futex;
	MutexLayout layout;
	GHashTable *waiters; /* tids; some may have woken since */
	int64_t noted_tick;  /* when the last waiter was seen */
	pid_t holder;        /* at the last review, or 0 */
} Mutex;

static void mutex_free(void *data)
{
	Mutex *mutex = data;

	g_hash_table_unref(mutex->waiters);
	g_free(mutex);
}

GPtrArray *mutexes_new(void)
{
	return g_ptr_array_new_with_free_func(mutex_free);
}

static pid_t own_tid(const SampledThread *thread)
{
	return tracee_own_tid(thread->tracee);
}

/* The thread of the same process that knows itself by `id`, or NULL. */
static SampledThread *find_sibling(const SampledThread *thread, pid_t id)
{
	if (id <= 0)
		return NULL;
	if (own_tid(thread) == thread->tracee->tid) {
		SampledThread *found = sampler_find_thread(thread->sampler, id);
		return found && found->process == thread->process && own_tid(found) == id ? found : NULL;
	}
	for (const GList *link = thread->tracee->process->tracees.head; link; link = link->next)
		if (own_tid(thread_at(link)) == id)
			return thread_at(link);
	return NULL;
}

static pid_t read_owner(const SampledThread *thread, MutexLayout layout, uint64_t futex)
{
	MutexImage image;

	return memory_read_all(thread->tracee->tid, mutex_start(layout, futex), &image, sizeof image)
	           ? mutex_owner(layout, &image)
	           : 0;
}

/* A thread that was asleep on the mutex when last seen, or NULL. */
static SampledThread *find_waiter(const Sampler *sampler, const Mutex *mutex)
{
	GHashTableIter waiters;
	void *tid = NULL;

	for (g_hash_table_iter_init(&waiters, mutex->waiters);
	     g_hash_table_iter_next(&waiters, &tid, NULL);) {
		SampledThread *waiter = sampler_find_thread(sampler, GPOINTER_TO_INT(tid));
		if (!waiter || !waiter->queue || waiter->wait->kind != WAIT_ASLEEP ||
		    waiter->wait->context.role != ROLE_MUTEX || waiter->process != mutex->process ||
		    waiter->tracee->sleep.point.call.args[0] != mutex->futex)
			g_hash_table_iter_remove(&waiters);
		else
			return waiter;
	}
	return NULL;
}

CallContext mutexes_describe_call(const SampledThread *thread, const Syscall *call,
                                  HeldMutexes holds)
{
	pid_t tid = thread->tracee->tid;
	CallContext context = { call->number >= 0 ? syscall_name(call->number) : NULL, .holds = holds };
	GlobalLock gil = { 0 };

	if (syscall_facts(call->number)->object == OBJECT_FUTEX)
		gil = runtimes_find_awaited_lock(thread->process->runtimes, tid, call->args[0]);
	/* The new holder of a GIL calls there too, to tell the last that it may go on. */
	if (gil.address && gil.address == holds.gil)
		return context;
	context.object = call_object(tid, call);
	context.role = gil.address ? ROLE_GIL : ROLE_UNKNOWN;
	context.gil = gil;
	return context;
}

static uint64_t find_held_gil(SampledThread *thread)
{
	const Runtimes *runtimes = thread->process->runtimes;

	if (!runtimes || thread->tracee->process->tracees.length == 1)
		return 0;
	return runtimes_find_held_lock(runtimes, thread->tracee->tid, stack_thread_pointer(thread));
}

HeldMutexes mutexes_held_by(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	const Mutex *wanted[MUTEXES_MOST];
	MutexImage images[MUTEXES_MOST];
	struct iovec places[MUTEXES_MOST];
	size_t count = 0, held = 0;
	HeldMutexes holds = { .gil = find_held_gil(thread) };

	for (guint i = 0; i < sampler->mutexes->len; i++) {
		const Mutex *mutex = g_ptr_array_index(sampler->mutexes, i);
		if (mutex->process != thread->process)
			continue;
		places[count] = (struct iovec){ (void *)(uintptr_t)mutex_start(mutex->layout, mutex->futex),
			                            sizeof *images };
		wanted[count++] = mutex;
	}
	if (count == 0)
		return holds;
	ssize_t bytes =
	    process_vm_readv(thread->tracee->tid, &(struct iovec){ images, count * sizeof *images }, 1,
	                     places, count, 0);
	count = MIN(count, (size_t)MAX(bytes, 0) / sizeof *images);
	for (size_t i = 0; i < count && held < HELD_MUTEXES_MOST; i++) {
		pid_t owner = mutex_owner(wanted[i]->layout, &images[i]);
		if (owner > 0 && owner == own_tid(thread))
			holds.futexes[held++] = wanted[i]->futex;
	}
	return holds;
}

static bool all_waiters_sleep_on(const Sampler *sampler, const Mutex *mutex)
{
	GHashTableIter waiters;
	void *tid = NULL;
	SchedStats stats;

	for (g_hash_table_iter_init(&waiters, mutex->waiters);
	     g_hash_table_iter_next(&waiters, &tid, NULL);) {
		const SampledThread *waiter = sampler_find_thread(sampler, GPOINTER_TO_INT(tid));
		if (waiter && waiter->wait->kind == WAIT_ASLEEP &&
		    (!procfs_sched_stats(&waiter->tracee->files, &stats) ||
		     sched_stats_differ(&stats, &waiter->wait->stats)))
			return false;
	}
	return true;
}

HeldMutexes mutexes_held_throughout(const SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	HeldMutexes holds = { 0 };
	size_t held = 0;

	for (guint i = 0; i < sampler->mutexes->len && held < HELD_MUTEXES_MOST; i++) {
		const Mutex *mutex = g_ptr_array_index(sampler->mutexes, i);
		if (mutex->holder == thread->tracee->tid &&
		    read_owner(thread, mutex->layout, mutex->futex) == own_tid(thread) &&
		    all_waiters_sleep_on(sampler, mutex))
			holds.futexes[held++] = mutex->futex;
	}
	return holds;
}

/* Begins a new row for a sleeping thread if what it holds has changed. A thread that has run since
 * it was last seen may have taken a mutex somewhere else, and is left to its next sample. */
static void update_sleeper(SampledThread *thread)
{
	SchedStats stats;
	if (!thread || !thread->queue || thread->wait->kind != WAIT_ASLEEP)
		return;
	const Schedule *schedule = &thread->sampler->schedule;
	WaitSpan *wait = thread->wait;
	HeldMutexes holds = mutexes_held_by(thread);

	if (memcmp(&holds, &wait->context.holds, sizeof holds) == 0 ||
	    !procfs_sched_stats(&thread->tracee->files, &stats) ||
	    stats.timeslices != wait->stats.timeslices)
		return;
	wait->seen = schedule->previous;
	wait_span_report(thread);
	wait->seen = schedule->now;
	wait->context.holds = holds;
}

static void remove_mutex(Sampler *sampler, guint index)
{
	pid_t holder = ((const Mutex *)g_ptr_array_index(sampler->mutexes, index))->holder;

	g_ptr_array_remove_index(sampler->mutexes, index);
	update_sleeper(sampler_find_thread(sampler, holder));
}

/* Gives up the mutex that has gone longest without a new waiter, if possible one that has none. */
static void make_room(Sampler *sampler)
{
	guint stalest = 0;
	int64_t lowest = INT64_MAX;

	for (guint i = 0; i < sampler->mutexes->len; i++) {
		const Mutex *mutex = g_ptr_array_index(sampler->mutexes, i);
		int64_t worth = find_waiter(sampler, mutex) ? mutex->noted_tick : -1;
		if (worth < lowest) {
			lowest = worth;
			stalest = i;
		}
	}
	remove_mutex(sampler, stalest);
}

static Mutex *add_mutex(Sampler *sampler, const SampledProcess *process, uint64_t futex,
                        MutexLayout layout)
{
	Mutex *mutex = g_new(Mutex, 1);

	*mutex = (Mutex){ process, futex, layout, .waiters = g_hash_table_new(NULL, NULL) };
	if (sampler->mutexes->len == MUTEXES_MOST)
		make_room(sampler);
	g_ptr_array_add(sampler->mutexes, mutex);
	return mutex;
}

static Mutex *find_mutex(const Sampler *sampler, const SampledProcess *process, uint64_t futex)
{
	for (guint i = 0; i < sampler->mutexes->len; i++) {
		Mutex *mutex = g_ptr_array_index(sampler->mutexes, i);
		if (mutex->futex == futex && mutex->process == process)
			return mutex;
	}
	return NULL;
}

/* Memory is taken for a mutex only if it is laid out as one, and names a thread of its process. */
static bool note_mutex(SampledThread *thread, uint64_t futex)
{
	Sampler *sampler = thread->sampler;
	Mutex *mutex = find_mutex(sampler, thread->process, futex);

	for (MutexLayout layout = 0; layout < LAYOUT_COUNT && !mutex; layout++) {
		pid_t owner = read_owner(thread, layout, futex);
		if (owner == OWNER_UNRECORDED)
			return true;
		if (find_sibling(thread, owner))
			mutex = add_mutex(sampler, thread->process, futex, layout);
	}
	if (!mutex)
		return false;
	g_hash_table_add(mutex->waiters, GINT_TO_POINTER(thread->tracee->tid));
	mutex->noted_tick = sampler->schedule.now.ticks;
	return true;
}

WaitRole mutexes_note_wait(SampledThread *thread, const Syscall *call)
{
	Tcb joined;

	if (futex_may_await_mutex(call) && note_mutex(thread, call->args[0]))
		return ROLE_MUTEX;
	return tcb_search_joined(thread->tracee->tid, call, &joined) &&
	               find_sibling(thread, joined.own_tid)
	           ? ROLE_JOIN
	           : ROLE_UNKNOWN;
}

static bool is_marked(const SampledThread *thread, const Mutex *mutex)
{
	for (size_t i = 0; i < HELD_MUTEXES_MOST; i++)
		if (thread->wait->context.holds.futexes[i] == mutex->futex)
			return true;
	return false;
}

void mutexes_review(Sampler *sampler)
{
	for (guint i = sampler->mutexes->len; i-- > 0;) {
		Mutex *mutex = g_ptr_array_index(sampler->mutexes, i);
		SampledThread *waiter = find_waiter(sampler, mutex);
		SampledThread *holder = sampler_find_thread(sampler, mutex->holder);
		pid_t owner = waiter ? read_owner(waiter, mutex->layout, mutex->futex) : 0;

		if (!holder || own_tid(holder) != owner) {
			update_sleeper(holder);
			holder = find_sibling(waiter, owner);
			mutex->holder = holder ? holder->tracee->tid : 0;
		}
		if (holder && !is_marked(holder, mutex))
			update_sleeper(holder);
		if (!waiter && sampler->schedule.now.ticks - mutex->noted_tick > KEPT_TICKS)
			remove_mutex(sampler, i);
	}
}

void mutexes_forget(Sampler *sampler, const SampledProcess *process)
{
	for (guint i = sampler->mutexes->len; i-- > 0;)
		if (((const Mutex *)g_ptr_array_index(sampler->mutexes, i))->process == process)
			g_ptr_array_remove_index(sampler->mutexes, i);
}
