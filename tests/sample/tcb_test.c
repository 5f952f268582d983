/* Thread control blocks: this C library's real ones, and seeded stacks that hold other layouts. */
#include "sample/capture/tcb_search.h"

#include <glib.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_WORDS = 16 << 10, OWN_TID = 4321, ROUNDS = 200 };

static void *check_own_tcb(void *unused)
{
	pthread_attr_t attributes;
	void *low = NULL;
	size_t size = 0;
	uint64_t sp = (uintptr_t)__builtin_frame_address(0), end = UINT64_MAX;
	Tcb found[3];

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	pthread_attr_destroy(&attributes);
	g_assert_true(tcb_search_at(gettid(), pthread_self(), &found[0]));
	g_assert_true(tcb_search_by_robust_list(gettid(), &found[1]));
	g_assert_true(tcb_search_above(gettid(), gettid(), sp, &end, &found[2]));
	for (size_t i = 0; i < G_N_ELEMENTS(found); i++) {
		g_assert_cmpuint(found[i].address, ==, pthread_self());
		g_assert_cmpint(found[i].own_tid, ==, gettid());
		g_assert_true(tcb_stack_holds(&found[i], sp));
		g_assert_cmpuint((uintptr_t)low - found[i].stack_low, <=, PAGE_BYTES); /* the guard */
	}
	return unused;
}

static void test_real_threads(void)
{
	pthread_t thread;
	Tcb tcb;

	g_assert_cmpint(pthread_create(&thread, NULL, check_own_tcb, NULL), ==, 0);
	pthread_join(thread, NULL);
	g_assert_true(tcb_search_by_robust_list(gettid(), &tcb));
	g_assert_cmpuint(tcb.address, ==, pthread_self());
	g_assert_cmpuint(tcb.stack_top, ==, 0);
}

/* Small numbers, pointers into the stack, and the heads of empty lists. */
static void fill_with_frames(uint64_t *stack, GRand *random)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = g_rand_boolean(random)
		               ? (uint64_t)g_rand_int_range(random, 0, 100)
		               : (uintptr_t)&stack[g_rand_int_range(random, 0, STACK_WORDS)];
	for (int i = 0; i < 50; i++) {
		uint64_t *head = &stack[g_rand_int_range(random, 0, STACK_WORDS - 8)];

		head[0] = head[1] = (uintptr_t)head;
		head[6] = OWN_TID; /* as if a locked mutex followed */
	}
}

/* The fields are where glibc 2.43 has them, but for those of the stack, which have often moved. */
static void write_new_glibc_tcb(uint64_t *tcb, const uint64_t *stack, GRand *random)
{
	uint64_t *block = &tcb[g_rand_int_range(random, 0x680, 0x6f0) / WORD_BYTES];

	memset(tcb, 0, TCB_BYTES);
	tcb[0] = tcb[2] = (uintptr_t)tcb;
	tcb[1] = (uintptr_t)stack;
	tcb[0x2d0 / WORD_BYTES] = OWN_TID;
	block[0] = (uintptr_t)stack;
	block[1] = (uint64_t)STACK_WORDS * WORD_BYTES;
}

static bool is_join(uint64_t futex, uint64_t flags)
{
	Syscall call = { SYS_futex, { futex, FUTEX_WAIT_BITSET | flags, 2 } };
	Tcb tcb;

	return tcb_search_joined(gettid(), &call, &tcb) && tcb.own_tid == OWN_TID;
}

static void test_seeded_stacks(void)
{
	g_autofree uint64_t *stack = g_new(uint64_t, STACK_WORDS);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t *place =
		    &stack[STACK_WORDS - g_rand_int_range(random, 0x900, 0x2000) / WORD_BYTES];
		uint64_t sp = (uintptr_t)&stack[g_rand_int_range(random, 0, STACK_WORDS / 2)];
		uint64_t address = (uintptr_t)place, end = (uintptr_t)&stack[STACK_WORDS];
		Tcb tcb;

		fill_with_frames(stack, random);
		g_assert_false(tcb_search_above(gettid(), OWN_TID, sp, &(uint64_t){ end }, &tcb));
		write_new_glibc_tcb(place, stack, random);
		g_assert_false(tcb_search_above(gettid(), OWN_TID + 1, sp, &(uint64_t){ end }, &tcb));
		g_assert_true(tcb_search_above(gettid(), OWN_TID, sp, &end, &tcb));
		g_assert_cmpuint(tcb.stack_low, ==, (uintptr_t)stack);
		g_assert_cmpuint(tcb.stack_top, ==, address);
		g_assert_true(is_join(address + 0x628, 0));
		g_assert_false(is_join(address + 0x628, FUTEX_PRIVATE_FLAG));
		g_assert_false(is_join(address + 0x900, 0) || is_join(address - 4, 0));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/tcb/real", test_real_threads);
	g_test_add_func("/tcb/seeded", test_seeded_stacks);
	return g_test_run();
}
