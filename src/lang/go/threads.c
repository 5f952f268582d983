#include "lang/go/threads.h"

#include "os/clock.h"

/* Reading the list may take one part in READING_SHARE of the time. That can be saved up. */
enum { READING_SHARE = 100, THREADS_MOST = 1 << 14, SYSTEM_STACK_MAX_BYTES = 8 << 20 };
#define SAVED_UP_MOST SECOND

GoThreads go_threads_init(void)
{
	return (GoThreads){ .by_tid = g_hash_table_new(NULL, NULL) };
}

void go_threads_clear(GoThreads *threads)
{
	g_hash_table_unref(threads->by_tid);
}

/* `address` is that of a g, which must belong to the thread `m`. */
static ThreadStack read_stack(const GoLayout *layout, pid_t tid, uint64_t address, uint64_t m,
                              uint64_t *pc)
{
	GoRecord g;
	if (!go_read_g(layout, tid, address, &g) || go_field(layout, &g, G_THREAD) != m)
		return (ThreadStack){ 0 };
	ThreadStack stack = { go_field(layout, &g, G_STACK_LOW), go_field(layout, &g, G_STACK_TOP),
		                  go_field(layout, &g, G_SP) };

	if (pc)
		*pc = go_field(layout, &g, G_PC);
	stack.left_sp = thread_stack_holds(&stack, stack.left_sp) ? stack.left_sp : 0;
	return stack;
}

/* The runtime lends an m to a thread of C code that calls Go, and may leave the id in it after
 * that. So the thread must also be on one of its stacks. */
static bool read_stacks(const GoLayout *layout, const StillThread *thread, uint64_t address,
                        const GoRecord *m, ThreadStacks *stacks)
{
	if (go_field(layout, m, M_TID) != (uint64_t)thread->own_tid)
		return false;
	ThreadStack *task = &stacks->of[STACK_TASK], *system = &stacks->of[STACK_SYSTEM];
	ThreadStack *signal = &stacks->of[STACK_SIGNAL];
	uint64_t sp = thread->registers->value[REGISTER_SP], vdso_sp = go_field(layout, m, M_VDSO_SP);
	pid_t tid = thread->tid;

	*stacks = (ThreadStacks){ 0 };
	*task = read_stack(layout, tid, go_field(layout, m, M_CURRENT_G), address, &stacks->task_pc);
	*system = read_stack(layout, tid, go_field(layout, m, M_SYSTEM_G), address, NULL);
	if (thread_stack_holds(task, vdso_sp))
		task->left_sp = vdso_sp;
	if (thread_stack_holds(task, sp) || thread_stack_holds(system, sp))
		return true;
	*signal = read_stack(layout, tid, go_field(layout, m, M_SIGNAL_G), address, NULL);
	if (thread_stack_holds(signal, sp))
		return true;
	/* C code can go deeper than the runtime guesses that a stack of the C library does. */
	system->low = sp;
	return sp < system->left_sp && system->left_sp - sp < SYSTEM_STACK_MAX_BYTES;
}

static bool search_list(GoThreads *threads, const GoLayout *layout, const StillThread *thread,
                        ThreadStacks *stacks)
{
	uint64_t address = 0, found = 0;
	GoRecord m;

	g_hash_table_remove_all(threads->by_tid);
	memory_read(thread->tid, layout->threads, &address, sizeof address);
	for (int i = 0; i < THREADS_MOST && go_read_m(layout, thread->tid, address, &m); i++) {
		g_hash_table_insert(threads->by_tid, GSIZE_TO_POINTER(go_field(layout, &m, M_TID)),
		                    GSIZE_TO_POINTER(address));
		if (!found && read_stacks(layout, thread, address, &m, stacks))
			found = address;
		address = go_field(layout, &m, M_NEXT);
	}
	g_hash_table_insert(threads->by_tid, GSIZE_TO_POINTER(thread->own_tid),
	                    GSIZE_TO_POINTER(found));
	return found;
}

bool go_threads_find_stacks(GoThreads *threads, const GoLayout *layout, const StillThread *thread,
                            ThreadStacks *stacks)
{
	uint64_t address =
	    GPOINTER_TO_SIZE(g_hash_table_lookup(threads->by_tid, GSIZE_TO_POINTER(thread->own_tid)));
	GoRecord m;
	if (go_read_m(layout, thread->tid, address, &m) &&
	    read_stacks(layout, thread, address, &m, stacks))
		return true;
	int64_t began_ns = clock_now();
	if (began_ns < threads->next_read_ns)
		return false;
	bool found = search_list(threads, layout, thread, stacks);

	threads->next_read_ns = MAX(threads->next_read_ns, began_ns - SAVED_UP_MOST) +
	                        (clock_now() - began_ns) * READING_SHARE;
	return found;
}
