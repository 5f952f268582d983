/* Which instructions count as waiting, in functions that are put together at random. */
#include "arch/wait_loops.h"

#include <string.h>

enum { SEED = 1, ROUNDS = 300, START = 0x1000, CALLEE = 0x9000 };

#define ADD "\x83\xc0\x01"
#define PAUSE "\xf3\x90"
#define COMPARE_AND_SWAP "\xf0\x0f\xb1\x17"
#define CLEAR_R10 "\x45\x31\xd2"
#define SYSCALL "\x0f\x05"
#define RETURN "\xc3"

/* Code, and for each of its bytes the right answer. */
typedef struct {
	GByteArray *bytes, *answers;
	GRand *random;
} Function;

static void emit_bytes(Function *function, const void *bytes, size_t size, WaitCode answer)
{
	g_byte_array_append(function->bytes, bytes, (guint)size);
	while (function->answers->len < function->bytes->len)
		g_byte_array_append(function->answers, &(guint8){ (guint8)answer }, 1);
}

static void emit(Function *function, const char *instruction, WaitCode answer)
{
	emit_bytes(function, instruction, strlen(instruction), answer);
}

static void emit_transfer(Function *function, const char *opcode, guint target, WaitCode answer)
{
	emit(function, opcode, answer);
	int32_t distance = (int32_t)(target - function->bytes->len - sizeof distance);

	emit_bytes(function, &distance, sizeof distance, answer);
}

static void emit_work(Function *function, WaitCode answer)
{
	for (int count = g_rand_int_range(function->random, 1, 4); count > 0; count--)
		emit(function, ADD, answer);
}

/* Loops within loops. Each is a spin with a loop of work in it, a retried update, a sleep, a
 * wake-up or work. */
static void emit_loop(Function *function, int depth)
{
	enum { SPIN, RETRY, SLEEP, WAKE, WORK, OUTER };
	int kind = g_rand_int_range(function->random, SPIN, depth > 0 ? 2 * OUTER : OUTER);
	WaitCode answer = kind == SPIN ? WAIT_CODE_SPINS : WAIT_CODE_NONE;
	guint head = function->bytes->len;

	emit_work(function, answer);
	if (kind == SPIN) {
		emit(function, PAUSE, answer);
		emit_transfer(function, "\xe8", CALLEE - START, WAIT_CODE_SPIN_CALL);
		guint inner = function->bytes->len;
		emit_work(function, WAIT_CODE_NONE);
		emit_transfer(function, "\x0f\x85", inner, WAIT_CODE_NONE);
	} else if (kind == RETRY) {
		emit(function, PAUSE COMPARE_AND_SWAP, answer);
	} else if (kind == SLEEP) {
		emit(function, CLEAR_R10, answer);
		emit(function, SYSCALL ADD, WAIT_CODE_SLEEPS);
	} else if (kind == WAKE) {
		emit(function, SYSCALL, answer);
	}
	for (int count = kind >= OUTER ? 2 : 0; count > 0; count--)
		emit_loop(function, depth - 1);
	emit_transfer(function, "\x0f\x85", head, answer);
}

static void test_only_the_innermost_loop_waits(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GByteArray) bytes = g_byte_array_new(), answers = g_byte_array_new();
		Function function = { bytes, answers, random };

		emit(&function, PAUSE, WAIT_CODE_NONE); /* in no loop */
		emit_loop(&function, 3);
		emit(&function, RETURN, WAIT_CODE_NONE);
		for (guint at = 0; at < bytes->len; at++) {
			uint64_t callee = 0;
			WaitCode found =
			    wait_code_at(&(Code){ bytes->data, bytes->len, START }, START + at, &callee);
			g_assert_cmpint(found, ==, answers->data[at]);
			g_assert_true(found != WAIT_CODE_SPIN_CALL || callee == CALLEE);
		}
	}
}

static Code code_of(const char *bytes)
{
	return (Code){ (const uint8_t *)bytes, strlen(bytes), START };
}

static void test_small_functions(void)
{
	Code clock = code_of("\x0f\x31" ADD RETURN), never_spins = code_of(CLEAR_R10 SYSCALL RETURN);
	Code calls = code_of("\x0f\x31\xff\xd0" RETURN), jumps = code_of(ADD "\xeb\x10");
	uint64_t callee = 0;

	g_assert_cmpint(wait_code_at(&clock, START + 2, &callee), ==, WAIT_CODE_READS_CLOCK);
	g_assert_cmpint(wait_code_at(&calls, START, &callee), ==, WAIT_CODE_NONE);
	g_assert_cmpint(wait_code_at(&never_spins, START + 3, &callee), ==, WAIT_CODE_NONE);
	g_assert_false(code_is_leaf(&calls, &callee));
	g_assert_true(code_is_leaf(&clock, &callee) && callee == 0);
	g_assert_true(code_is_leaf(&jumps, &callee) && callee == START + jumps.size + 0x10);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/wait-loops/innermost", test_only_the_innermost_loop_waits);
	g_test_add_func("/wait-loops/small", test_small_functions);
	return g_test_run();
}
