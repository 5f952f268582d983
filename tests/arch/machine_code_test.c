/* Frame shapes and calls, read from machine code. */
#include <glib.h>

#include "arch/code_frame.h"
#include "arch/code_patterns.h"

enum { BASE = 0x1000 };

#define CODE(text) (&(Code){ (const uint8_t *)(text), sizeof(text) - 1, BASE })
#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp,%rbp */
#define RET "\xc3"

/* The shape at the last byte. */
static void assert_shape(const Code *code, int32_t depth, int32_t fp_depth)
{
	FrameShape shape;

	g_assert_true(code_frame_shape(code, BASE + code->size - 1, &shape));
	g_assert_cmpint(shape.depth, ==, depth);
	g_assert_cmpint(shape.fp_depth, ==, fp_depth);
}

static void assert_unknown(const Code *code)
{
	g_assert_false(code_frame_shape(code, BASE + code->size - 1, &(FrameShape){ 0 }));
}

static void test_shapes(void)
{
	assert_shape(CODE(RET), 0, -1);
	assert_shape(CODE(PROLOGUE "\x53\x48\x83\xec\x28" RET), 56, 8); /* push %rbx; sub $40,%rsp */
	assert_shape(CODE(PROLOGUE "\x48\x83\xec\x28\xc9" RET), 0, -1); /* sub; leave */
	assert_shape(CODE(PROLOGUE "\x74\x02\x5d\xc3" RET), 8, 8);      /* je past an early return */
	assert_shape(CODE(PROLOGUE "\xff\xe0\x90\x50" RET), 16, 8);     /* jmp *%rax; nop; a case */
	assert_unknown(CODE(PROLOGUE "\x48\x29\xc4" RET));              /* sub %rax,%rsp */
	assert_unknown(CODE(PROLOGUE "\x48\x83\xe4\xe0" RET));          /* and $-32,%rsp */
	assert_unknown(CODE(PROLOGUE "\x50\x75\xfd" RET));              /* a loop that pushes */
	assert_unknown(CODE(RET RET));
}

static void test_random_pushes_and_pops(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 200; round++) {
		g_autoptr(GString) bytes = g_string_new(PROLOGUE);
		int32_t depth = 8;
		for (int left = g_rand_int_range(random, 0, 30); left > 0; left--) {
			int32_t words = g_rand_int_range(random, -MIN(depth / 8 - 1, 15), 16);
			if (words == 1 || words == -1)
				g_string_append_c(bytes, words > 0 ? '\x53' : '\x5b');
			else if (words != 0)
				g_string_append_printf(bytes, "\x48\x83%c%c", words > 0 ? 0xec : 0xc4,
				                       8 * ABS(words));
			depth += 8 * words;
		}
		g_string_append(bytes, RET);
		assert_shape(&(Code){ (const uint8_t *)bytes->str, bytes->len, BASE }, depth, 8);
	}
}

static void test_calls_and_stubs(void)
{
	uint64_t target = 0;

	g_assert_cmpint(code_ending_call(CODE("\x90\xe8\xfa\xff\xff\xff"), &target), ==, CALL_DIRECT);
	g_assert_cmphex(target, ==, BASE);
	g_assert_cmpint(code_ending_call(CODE("\x90\x41\xff\x54\x24\x08"), &target), ==, CALL_INDIRECT);
	g_assert_cmpint(code_ending_call(CODE("\x90\xff\xd0"), &target), ==, CALL_INDIRECT);
	g_assert_cmpint(code_ending_call(CODE("\x90\xff\xe0"), &target), ==, CALL_NONE);
	g_assert_cmpint(code_ending_call(CODE("\xff\xd0\x90"), &target), ==, CALL_NONE);
	g_assert_cmphex(code_stub_slot(CODE("\xff\x25\x10\0\0\0")), ==, BASE + 6 + 16);
	g_assert_cmphex(code_stub_slot(CODE("\xf3\x0f\x1e\xfa\xf2\xff\x25\x10\0\0\0")), ==,
	                BASE + 11 + 16);
	g_assert_cmphex(code_stub_slot(CODE("\xff\xe0")), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/code/shapes", test_shapes);
	g_test_add_func("/code/random", test_random_pushes_and_pops);
	g_test_add_func("/code/calls", test_calls_and_stubs);
	return g_test_run();
}
