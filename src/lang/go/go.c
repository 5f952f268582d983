#include "lang/go/go.h"

#include "lang/go/gc.h"
#include "lang/go/goroutines.h"
#include "lang/go/threads.h"
#include "os/clock.h"

/* The runtime starts within milliseconds, unless its library waits to be relocated. */
enum { WAIT_PER_TRY = 4 };

typedef struct {
	GoProgram program;
	GoLayout layout;
	bool has_started;
	int64_t opened_ns, next_try_ns;
	GoThreads threads;
	/* One of the runtime's threads is the process's. A child of fork or vfork shows its parent's
	 * goroutines, and has none. */
	bool has_thread;
	Goroutines goroutines;
} GoRuntime;

static char unknown[] = "This Go runtime could not be read, so goroutines are not shown and stacks "
                        "may be incomplete. Go 1.18 to 1.26 are known.";

static bool go_is_in(Module *module)
{
	return go_has_runtime(module->elf);
}

static void *go_open(const RuntimeHost *host, const CodeMapping *code)
{
	GoProgram program;
	if (!go_program_init(&program, code)) {
		g_ptr_array_add(host->notes, unknown);
		return NULL;
	}
	GoRuntime *go = g_new(GoRuntime, 1);

	*go = (GoRuntime){ program, .opened_ns = clock_now(), .threads = go_threads_init() };
	go->has_started = go_layout_find(&go->layout, &program, host->maps->tid);
	goroutines_init(&go->goroutines, &go->program, &go->layout);
	return go;
}

static void go_close(void *state)
{
	GoRuntime *go = state;

	goroutines_clear(&go->goroutines);
	go_threads_clear(&go->threads);
	g_free(go);
}

/* Tries ever more seldom, in case the layout is never found. */
static bool has_started(GoRuntime *go, pid_t tid)
{
	if (go->has_started || clock_now() < go->next_try_ns)
		return go->has_started;
	go->has_started = go_layout_find(&go->layout, &go->program, tid);
	go->next_try_ns = clock_now() + (clock_now() - go->opened_ns) / WAIT_PER_TRY;
	return go->has_started;
}

static bool go_find_stacks(void *state, const StillThread *thread, ThreadStacks *stacks)
{
	GoRuntime *go = state;

	bool is_found = has_started(go, thread->tid) &&
	                go_threads_find_stacks(&go->threads, &go->layout, thread, stacks);

	go->has_thread |= is_found;
	return is_found;
}

static uint32_t go_count_slots(void *state, pid_t tid, const char **trouble)
{
	GoRuntime *go = state;

	if (!has_started(go, tid))
		*trouble = unknown;
	return go->has_thread ? goroutines_count(&go->goroutines, tid) : 0;
}

static void go_read_tasks(void *state, pid_t tid, bool wants_all, TaskReading *readings,
                          size_t count)
{
	goroutines_read(&((GoRuntime *)state)->goroutines, tid, wants_all, readings, count);
}

const Language go_language = {
	.is_in = go_is_in,
	.open = go_open,
	.close = go_close,
	.gc = &go_gc_operations,
	.find_stacks = go_find_stacks,
	.tasks = &(const TaskReader){ go_count_slots, go_read_tasks },
};
