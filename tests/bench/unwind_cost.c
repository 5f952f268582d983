/* Prints the nanoseconds per frame that the unwinder takes on a snapshot of this program, warm,
 * and then those of libunwind's own unw_step on the same stack. */
#include <libunwind.h>
#include <stdio.h>
#include <unistd.h>

#include "os/clock.h"
#include "tests/helpers/own_stack.h"
#include "unwind/unwinder.h"

enum { DEPTH = 30, ROUNDS = 20000 };

static double time_unwinder(const Snapshot *snapshot)
{
	Unwinder *unwinder = unwinder_new();
	CallChain *chain = call_chain_new();

	unwinder_walk_snapshot(unwinder, snapshot, NULL, chain);
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < ROUNDS; i++)
		unwinder_walk_snapshot(unwinder, snapshot, NULL, chain);
	double ns = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / ROUNDS / chain->frames->len;

	g_assert_true(chain->end == CHAIN_WHOLE && chain->frames->len > DEPTH);
	call_chain_free(chain);
	unwinder_free(unwinder);
	return ns;
}

static double time_unw_step(unw_context_t *context)
{
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), frames = 0;
	unw_cursor_t cursor;

	for (int i = 0; i < ROUNDS; i++) {
		unw_init_local(&cursor, context);
		for (frames++; unw_step(&cursor) > 0;)
			frames++;
	}
	return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / (double)frames;
}

G_GNUC_NO_INLINE static void measure(void)
{
	ModuleSet *modules = module_set_new(NULL);
	unw_context_t context;

	unw_getcontext(&context);
	g_autoptr(Maps) maps = maps_read(modules, getpid(), NULL);
	Snapshot *snapshot = snapshot_of(&context, maps);
	printf("%.1f %.1f\n", time_unwinder(snapshot), time_unw_step(&context));
	snapshot_free(snapshot);
	module_set_free(modules);
}

G_GNUC_NO_INLINE static int descend(int depth)
{
	volatile int kept = depth;

	if (depth > 0)
		descend(depth - 1);
	else
		measure();
	return kept;
}

int main(void)
{
	descend(DEPTH);
	return 0;
}
