/* A walk that is completed from a memo gives what a whole one gives. */
#include <alloca.h>

#include "tests/helpers/own_stack.h"
#include "unwind/unwinder.h"

enum { WALKS = 3000, DEPTH_MOST = 12, KINDS = 4 };

typedef struct {
	Unwinder *unwinder;
	Memo *memo;
	Maps *maps;
	int path[DEPTH_MOST], depth;
} Trial;

static int descend(Trial *trial, int level);

G_GNUC_NO_INLINE static void compare_walks(Trial *trial)
{
	CallChain *whole = call_chain_new(), *recalled = call_chain_new();
	unw_context_t context;

	unw_getcontext(&context);
	Snapshot *snapshot = snapshot_of(&context, trial->maps);
	unwinder_walk_snapshot(trial->unwinder, snapshot, NULL, whole);
	unwinder_walk_snapshot(trial->unwinder, snapshot, trial->memo, recalled);
	g_assert_true(whole->end == CHAIN_WHOLE && recalled->end == CHAIN_WHOLE);
	g_assert_cmpint(whole->frames->len, >, trial->depth);
	g_assert_cmpuint(whole->frames->len, ==, recalled->frames->len);
	assert_chain_starts_with(whole, recalled);
	g_assert_cmpuint(whole->stack_extent, ==, recalled->stack_extent);
	snapshot_free(snapshot);
	call_chain_free(whole);
	call_chain_free(recalled);
}

/* These two have frames of one size, so the stacks through them differ only in a return address. */
G_GNUC_NO_INLINE static int through_first(Trial *trial, int level)
{
	return descend(trial, level + 1) * 3 + 1;
}

G_GNUC_NO_INLINE static int through_second(Trial *trial, int level)
{
	return descend(trial, level + 1) * 5 + 2;
}

/* This needs its frame pointer, and leaves the stale words of other walks in its frame. */
G_GNUC_NO_INLINE static int through_gap(Trial *trial, int level, size_t bytes)
{
	void *gap = alloca(bytes);

	__asm__ volatile("" : : "r"(gap) : "memory");
	return descend(trial, level + 1) * 7 + 3;
}

G_GNUC_NO_INLINE static int descend(Trial *trial, int level)
{
	volatile int result = 0;

	if (level == trial->depth)
		compare_walks(trial);
	else if (trial->path[level] == 0)
		result = through_first(trial, level);
	else if (trial->path[level] == 1)
		result = through_second(trial, level);
	else
		result = through_gap(trial, level, (size_t)trial->path[level] * 32);
	return result % 2;
}

static void test_recalled_walks_are_the_true_ones(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	ModuleSet *modules = module_set_new(NULL);
	Trial trial = { unwinder_new(), memo_new(), .maps = maps_read(modules, getpid(), NULL) };

	for (int i = 0; i < WALKS; i++) {
		trial.path[g_rand_int_range(random, 0, DEPTH_MOST)] = g_rand_int_range(random, 0, KINDS);
		if (i % 4 == 0)
			trial.depth = g_rand_int_range(random, 0, DEPTH_MOST + 1);
		descend(&trial, 0);
	}
	memo_free(trial.memo);
	unwinder_free(trial.unwinder);
	maps_unref(trial.maps);
	module_set_free(modules);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/memo/true", test_recalled_walks_are_the_true_ones);
	return g_test_run();
}
