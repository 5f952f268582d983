/* For how few samples advice about generated code is given. */
#include "symbols/jit_advice.h"

static bool lacks_name(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t location)
{
	return true;
}

static void count_advice(void *count, G_GNUC_UNUSED const Module *generated, const char *text)
{
	*(int *)count += *text != '\0';
}

/* How many of `processes`, with `each` running samples in generated code, get advice. */
static int advised(int processes, uint32_t each, uint32_t other_running, uint32_t other_waiting)
{
	JitAdvice *advice = jit_advice_new();
	g_autofree Module *modules = g_new0(Module, (size_t)processes);
	const MapsSpan maps = { 0 };
	int count = 0;

	for (int i = 0; i < processes; i++)
		jit_advice_count(advice, (JitPassage){ .generated = &modules[i] }, &maps, false, each);
	jit_advice_count(advice, (JitPassage){ 0 }, &maps, false, other_running);
	jit_advice_count(advice, (JitPassage){ 0 }, &maps, true, other_waiting);
	jit_advice_give(advice, &(JitAudience){ &count, lacks_name, count_advice });
	jit_advice_free(advice);
	return count;
}

static void test_few_samples(void)
{
	g_assert_cmpint(advised(1, 2, 0, 0), ==, 0);
	g_assert_cmpint(advised(1, 5, 0, 0), ==, 1);
}

static void test_small_share(void)
{
	g_assert_cmpint(advised(1, 50, 5000, 0), ==, 0);
	g_assert_cmpint(advised(1, 50, 4000, 0), ==, 1);
}

static void test_sleepers_do_not_count_against_it(void)
{
	g_assert_cmpint(advised(1, 50, 0, 1000000), ==, 1);
}

static void test_short_processes_add_up(void)
{
	g_assert_cmpint(advised(30, 1, 100, 0), ==, 30);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/advice/few_samples", test_few_samples);
	g_test_add_func("/advice/small_share", test_small_share);
	g_test_add_func("/advice/sleepers", test_sleepers_do_not_count_against_it);
	g_test_add_func("/advice/short_processes", test_short_processes_add_up);
	return g_test_run();
}
