#include "trace/mutexes.h"

#include "arch/futex.h"
#include "module/memory.h"
#include "trace/outbox.h"

enum {
	MUTEXES_MOST = 32, /* each may have to be read while a thread is held */
	/* One that changes hands often is not always found locked, so it is remembered for a while. */
	KEPT_TICKS = 50,
};

typedef struct {
	const Process *process;
	uint64_t futex;
	MutexLayout layout;
	GHashTable *waiters; /* tids; some may have woken since */
	int64_t noted_tick;  /* when the last of them came */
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

static pid_t own_tid(Tracee *tracee)
{
	if (!tracee->own_tid)
		tracee->own_tid = procfs_own_tid(tracee->tid);
	return tracee->own_tid;
}

/* The thread of the same process that knows itself by `id`, or NULL. */
static Tracee *find_sibling(const Session *session, Tracee *tracee, pid_t id)
{
	if (id <= 0)
		return NULL;
	if (own_tid(tracee) == tracee->tid) {
		Tracee *found = session_find(session, id);
		return found && found->process == tracee->process && own_tid(found) == id ? found : NULL;
	}
	for (const GList *link = tracee->process->tracees.head; link; link = link->next)
		if (own_tid(link->data) == id)
			return link->data;
	return NULL;
}

static pid_t read_owner(const Tracee *tracee, MutexLayout layout, uint64_t futex)
{
	MutexImage image;

	return memory_read_all(tracee->tid, mutex_start(layout, futex), &image, sizeof image)
	           ? mutex_owner(layout, &image)
	           : 0;
}

/* A thread that was asleep on the mutex when last seen, or NULL. */
static Tracee *find_waiter(const Session *session, const Mutex *mutex)
{
	GHashTableIter waiters;
	void *tid = NULL;

	for (g_hash_table_iter_init(&waiters, mutex->waiters);
	     g_hash_table_iter_next(&waiters, &tid, NULL);) {
		Tracee *waiter = session_find(session, GPOINTER_TO_INT(tid));
		if (!waiter || !waiter->queue || !waiter->asleep || waiter->futex_use != USE_MUTEX ||
		    waiter->process != mutex->process || waiter->sleep.call.args[0] != mutex->futex)
			g_hash_table_iter_remove(&waiters);
		else
			return waiter;
	}
	return NULL;
}

Holds mutexes_held_by(Session *session, Tracee *tracee)
{
	const Mutex *wanted[MUTEXES_MOST];
	MutexImage images[MUTEXES_MOST];
	struct iovec places[MUTEXES_MOST];
	size_t count = 0, held = 0;
	Holds holds = { 0 };

	for (guint i = 0; i < session->mutexes->len; i++) {
		const Mutex *mutex = g_ptr_array_index(session->mutexes, i);
		if (mutex->process != tracee->process)
			continue;
		places[count] = (struct iovec){ (void *)(uintptr_t)mutex_start(mutex->layout, mutex->futex),
			                            sizeof *images };
		wanted[count++] = mutex;
	}
	if (count == 0)
		return holds;
	ssize_t bytes = process_vm_readv(tracee->tid, &(struct iovec){ images, count * sizeof *images },
	                                 1, places, count, 0);
	count = MIN(count, (size_t)MAX(bytes, 0) / sizeof *images);
	for (size_t i = 0; i < count && held < HOLDS_MOST; i++) {
		pid_t owner = mutex_owner(wanted[i]->layout, &images[i]);
		if (owner > 0 && owner == own_tid(tracee))
			holds.futexes[held++] = wanted[i]->futex;
	}
	return holds;
}

/* Begins a new row for a sleeper if what it holds has changed. One that has run since it was last
 * seen may have taken a mutex somewhere else, and is left to its next sample. */
static void update_sleeper(Session *session, Tracee *tracee)
{
	SchedStats stats;
	if (!tracee || !tracee->queue || !tracee->asleep || tracee->requested)
		return;
	Holds holds = mutexes_held_by(session, tracee);

	if (memcmp(&holds, &tracee->holds, sizeof holds) == 0 ||
	    !procfs_sched_stats(&tracee->files, &stats) || stats.arrivals != tracee->stats.arrivals)
		return;
	tracee->seen = session->schedule.previous;
	outbox_add_sleep(session, tracee);
	tracee->seen = session->schedule.now;
	tracee->holds = holds;
}

static void remove_mutex(Session *session, guint index)
{
	pid_t holder = ((const Mutex *)g_ptr_array_index(session->mutexes, index))->holder;

	g_ptr_array_remove_index(session->mutexes, index);
	update_sleeper(session, session_find(session, holder));
}

/* Gives up the mutex that has gone longest without a new waiter, if possible one that has none. */
static void make_room(Session *session)
{
	guint stalest = 0;
	int64_t lowest = INT64_MAX;

	for (guint i = 0; i < session->mutexes->len; i++) {
		const Mutex *mutex = g_ptr_array_index(session->mutexes, i);
		int64_t worth = find_waiter(session, mutex) ? mutex->noted_tick : -1;
		if (worth < lowest) {
			lowest = worth;
			stalest = i;
		}
	}
	remove_mutex(session, stalest);
}

static Mutex *add_mutex(Session *session, const Process *process, uint64_t futex,
                        MutexLayout layout)
{
	Mutex *mutex = g_new(Mutex, 1);

	*mutex = (Mutex){ process, futex, layout, .waiters = g_hash_table_new(NULL, NULL) };
	if (session->mutexes->len == MUTEXES_MOST)
		make_room(session);
	g_ptr_array_add(session->mutexes, mutex);
	return mutex;
}

static Mutex *find_mutex(const Session *session, const Process *process, uint64_t futex)
{
	for (guint i = 0; i < session->mutexes->len; i++) {
		Mutex *mutex = g_ptr_array_index(session->mutexes, i);
		if (mutex->futex == futex && mutex->process == process)
			return mutex;
	}
	return NULL;
}

/* Memory is taken for a mutex only if it is laid out as one, and names a thread of its process. */
static bool note_mutex(Session *session, Tracee *tracee, uint64_t futex)
{
	Mutex *mutex = find_mutex(session, tracee->process, futex);

	for (MutexLayout layout = 0; layout < LAYOUT_COUNT && !mutex; layout++) {
		pid_t owner = read_owner(tracee, layout, futex);
		if (owner == OWNER_UNRECORDED)
			return true;
		if (find_sibling(session, tracee, owner))
			mutex = add_mutex(session, tracee->process, futex, layout);
	}
	if (!mutex)
		return false;
	g_hash_table_add(mutex->waiters, GINT_TO_POINTER(tracee->tid));
	mutex->noted_tick = session->schedule.now.ticks;
	return true;
}

FutexUse mutexes_note_wait(Session *session, Tracee *tracee, const Syscall *call)
{
	if (futex_may_await_mutex(call) && note_mutex(session, tracee, call->args[0]))
		return USE_MUTEX;
	return find_sibling(session, tracee, futex_joined_thread(call)) ? USE_JOIN : USE_UNKNOWN;
}

static bool is_marked(const Tracee *tracee, const Mutex *mutex)
{
	for (size_t i = 0; i < HOLDS_MOST; i++)
		if (tracee->holds.futexes[i] == mutex->futex)
			return true;
	return false;
}

void mutexes_review(Session *session)
{
	for (guint i = session->mutexes->len; i-- > 0;) {
		Mutex *mutex = g_ptr_array_index(session->mutexes, i);
		Tracee *waiter = find_waiter(session, mutex);
		Tracee *holder = session_find(session, mutex->holder);
		pid_t owner = waiter ? read_owner(waiter, mutex->layout, mutex->futex) : 0;

		if (!holder || own_tid(holder) != owner) {
			update_sleeper(session, holder);
			holder = find_sibling(session, waiter, owner);
			mutex->holder = holder ? holder->tid : 0;
		}
		if (holder && !is_marked(holder, mutex))
			update_sleeper(session, holder);
		if (!waiter && session->schedule.now.ticks - mutex->noted_tick > KEPT_TICKS)
			remove_mutex(session, i);
	}
}

void mutexes_forget(Session *session, const Process *process)
{
	for (guint i = session->mutexes->len; i-- > 0;)
		if (((const Mutex *)g_ptr_array_index(session->mutexes, i))->process == process)
			g_ptr_array_remove_index(session->mutexes, i);
}
