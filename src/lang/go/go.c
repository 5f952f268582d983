#include "lang/go/go.h"

#include "lang/go/gc.h"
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
} GoRuntime;

static bool go_is_in(Module *module)
{
	return go_has_runtime(module->elf);
}

static void *go_open(const RuntimeHost *host, const CodeMapping *code)
{
	static char unknown[] = "Go's table of functions could not be read, so goroutines are not "
	                        "shown and stacks may be incomplete. Go 1.18 to 1.26 are known.";
	GoProgram program;
	if (!go_program_init(&program, code)) {
		g_ptr_array_add(host->notes, unknown);
		return NULL;
	}
	GoRuntime go = { program, .opened_ns = clock_now(), .threads = go_threads_init() };

	go.has_started = go_layout_find(&go.layout, &program, host->maps->tid);
	return g_memdup2(&go, sizeof go);
}

static void go_close(void *state)
{
	GoRuntime *go = state;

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

	return has_started(go, thread->tid) &&
	       go_threads_find_stacks(&go->threads, &go->layout, thread, stacks);
}

const Language go_language = {
	.is_in = go_is_in,
	.open = go_open,
	.close = go_close,
	.gc = &go_gc_operations,
	.find_stacks = go_find_stacks,
};
