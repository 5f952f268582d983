/* Generates chains of functions in the shapes that runtimes emit, steps through them, and unwinds
 * at every instruction. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "os/clock.h"
#include "tests/helpers/own_stack.h"
#include "unwind/unwinder.h"

enum { CHAINS = 400, LINKS_MOST = 6, SLOT_BYTES = 256, SPACE_BYTES = 4096, TRAP_FLAG = 0x100 };

/* Machine code in hexadecimal. NN is a frame size, and MM is 8 more; KK is twice NN plus 0x10.
 * CALL and JUMP go to the next function through a register. */
typedef struct {
	const char *code;
	bool keeps_record; /* FP marks a frame of known size while it calls */
	bool needs_record; /* it never returns, so only such a caller's frame shows where it ends */
	bool jumps;        /* it is gone from the stack once the next function runs */
	int uncertain;     /* instructions at which the stack may be incomplete */
} Shape;

static const Shape shapes[] = {
	/* One of Python's trampolines: sub; call; add; ret */
	{ "4883ecMM CALL 4883c4MM c3", .uncertain = 0 },
	/* The other: push %rbp; mov %rsp,%rbp; call; pop %rbp; ret */
	{ "55 4889e5 CALL 5d c3", .keeps_record = true },
	/* Java's: push %rbp; mov %rsp,%rbp; sub; call; add; pop %rbp; ret */
	{ "55 488bec 4883ecNN CALL 4883c4NN 5d c3", .keeps_record = true },
	/* .NET's: push %rbp; push %r15; push %rbx; sub; lea; call; add; pops; ret */
	{ "55 4157 53 4883ec20 488d6c2430 CALL 4883c420 5b 415f 5d c3", .keeps_record = true },
	/* Replaced on the stack. The first code calls the second, which is how it leaves its stale
	 * return address; that returns for both. */
	{ "55 4883ecNN 488d6c24NN e806000000 4883c4NN 5d c3 "
	  "488b4500 50 4883ecNN 488d6c24NN CALL 4881c4KK000000 5d c3",
	  .keeps_record = true },
	/* The same with an endless loop. */
	{ "55 4883ecNN 488d6c24NN e802000000 ebfe 488b4500 50 4883ecNN 488d6c24NN CALL ebfe",
	  .keeps_record = true, .needs_record = true, .uncertain = 4 },
	/* One that only throws, with and without a frame record: ...; call; int3 */
	{ "55 4883ecNN 488d6c24NN CALL cc", .keeps_record = true, .needs_record = true },
	{ "53 4883ecNN CALL cc", .needs_record = true },
	/* Java's interpreter on its way to a native method, where SP varies. A byte of it looks like a
	 * push: push %rbp; mov %rsp,%rbp; sub; and $-16,%rsp; mov $0x50,%al; nop; call; int3 */
	{ "55 488bec 4883ecNN 4883e4f0 b050 90 CALL cc", .needs_record = true },
	/* A dispatch stub: push %rdx; nop; pop %rdx; jump */
	{ "52 90 5a JUMP", .needs_record = true, .jumps = true },
};

typedef struct {
	Snapshot *snapshot;
	CallChain *chain;
} Step;

typedef struct {
	Unwinder *unwinder;
	Memo *memo;
	ModuleSet *modules;
	Maps *maps;
	uint8_t *space;
	const Shape *links[LINKS_MOST];
	int count, incomplete[LINKS_MOST], whole_parts;
	GArray *steps;    /* Step */
	uint64_t host_pc; /* in the function that calls the chain */
	sigjmp_buf escape;
} Trial;

static Trial trial; /* for the signal handler */

static void emit(uint8_t *at, const char *text, int size, uintptr_t next)
{
	g_autoptr(GString) code = g_string_new(text);
	const struct {
		const char *name;
		int value;
	} fields[] = { { "NN", size }, { "MM", size + 8 }, { "KK", 2 * size + 16 } };
	g_autofree char *call = g_strdup_printf("48b8%016" PRIx64 "ffd0", GUINT64_SWAP_LE_BE(next));
	g_autofree char *jump = g_strdup_printf("48b8%016" PRIx64 "ffe0", GUINT64_SWAP_LE_BE(next));

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		g_autofree char *value = g_strdup_printf("%02x", fields[i].value);
		g_string_replace(code, fields[i].name, value, 0);
	}
	g_string_replace(code, "CALL", call, 0);
	g_string_replace(code, "JUMP", jump, 0);
	g_string_replace(code, " ", "", 0);
	for (const char *digit = code->str; *digit; digit += 2)
		*at++ = (uint8_t)(g_ascii_xdigit_value(digit[0]) << 4 | g_ascii_xdigit_value(digit[1]));
}

static void read_maps(void)
{
	Maps *maps = maps_read(trial.modules, getpid(), trial.maps);

	maps_unref(trial.maps);
	trial.maps = maps;
}

/* A walk with less knowledge may end early, but must not differ. */
static void check_part(Unwinder *unwinder, const Step *step)
{
	CallChain *part = call_chain_new();
	const GArray *frames = step->chain->frames;

	unwinder_walk_snapshot(unwinder, step->snapshot, NULL, part);
	if (step->chain->end == CHAIN_WHOLE) {
		g_assert_cmpuint(part->frames->len, <=, frames->len);
		assert_chain_starts_with(step->chain, part);
		g_assert_true(part->end != CHAIN_WHOLE || part->frames->len == frames->len);
	}
	trial.whole_parts += part->end == CHAIN_WHOLE;
	call_chain_free(part);
}

/* The chain must name each function that is on the stack, in order, and then their host. */
static void check_chain(const CallChain *chain, int innermost)
{
	guint depth = 0;

	for (int link = innermost; link >= 0 && depth < chain->frames->len; link--) {
		if (link < innermost && trial.links[link]->jumps)
			continue;
		uint64_t address = call_chain_at(chain, depth++)->place.address;
		g_assert_cmpuint((address - (uintptr_t)trial.space) / SLOT_BYTES, ==, (guint)link);
	}
	if (chain->end != CHAIN_WHOLE) {
		trial.incomplete[innermost]++;
		return;
	}
	const CodeMapping *host = maps_find_code(trial.maps, trial.host_pc);
	g_assert_cmpuint(depth, <, chain->frames->len);
	g_assert_cmpuint(call_chain_at(chain, depth)->place.address + host->bias + 1, ==,
	                 trial.host_pc);
}

static void on_step(int number G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED, void *data)
{
	ucontext_t *context = data;
	const greg_t *registers = context->uc_mcontext.gregs;
	uint64_t offset = (uint64_t)registers[REG_RIP] - (uintptr_t)trial.space;
	if (offset >= SPACE_BYTES)
		return;
	if (offset == 0)
		trial.host_pc = *(const uint64_t *)registers[REG_RSP];
	if (offset / SLOT_BYTES == (uint64_t)trial.count)
		siglongjmp(trial.escape, 1);
	Snapshot *snapshot = snapshot_of(context, trial.maps);
	CallChain *chain = call_chain_new();

	snapshot->time_ns = clock_now();
	unwinder_walk_snapshot(trial.unwinder, snapshot, trial.memo, chain);
	check_chain(chain, (int)(offset / SLOT_BYTES));
	g_array_append_vals(trial.steps, &(Step){ snapshot, chain }, 1);
}

static void set_flags(uint64_t flag)
{
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG) | flag);
}

static void step_clear(void *data)
{
	const Step *step = data;

	snapshot_free(step->snapshot);
	call_chain_free(step->chain);
}

/* Returns its steps. */
G_GNUC_NO_INLINE static GArray *step_through_chain(void)
{
	trial.steps = g_array_new(FALSE, FALSE, sizeof(Step));
	g_array_set_clear_func(trial.steps, step_clear);
	memset(trial.incomplete, 0, sizeof trial.incomplete);
	if (sigsetjmp(trial.escape, 1) == 0) {
		set_flags(TRAP_FLAG);
		((void (*)(void))(uintptr_t)trial.space)();
	}
	set_flags(0);
	return trial.steps;
}

/* Each chain overwrites the last, and runs over the stale return addresses that it left. */
static void generate_chain(GRand *random)
{
	bool has_record = false, returns = true;

	memset(trial.space, 0, SPACE_BYTES);
	trial.count = g_rand_int_range(random, 1, LINKS_MOST + 1);
	for (int link = 0; link < trial.count; link++) {
		const Shape *shape = NULL;
		do
			shape = &shapes[g_rand_int_range(random, 0, G_N_ELEMENTS(shapes))];
		while (shape->needs_record && !has_record);
		has_record = shape->jumps ? has_record : shape->keeps_record;
		returns &= !shape->needs_record || shape->jumps;
		trial.links[link] = shape;
		uint8_t *code = trial.space + (size_t)link * SLOT_BYTES;
		uintptr_t next = (uintptr_t)code + SLOT_BYTES;
		emit(code, shape->code, 16 * g_rand_int_range(random, 1, 7),
		     link + 1 == trial.count && returns ? (uintptr_t)getpid : next);
	}
}

static void begin_trial(void)
{
	const struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	trial = (Trial){ unwinder_new(), memo_new(), .modules = module_set_new(NULL) };
	trial.space = mmap(NULL, SPACE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
	                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGTRAP, &action, NULL);
}

static void end_trial(void)
{
	memo_free(trial.memo);
	unwinder_free(trial.unwinder);
	maps_unref(trial.maps);
	module_set_free(trial.modules);
	munmap(trial.space, SPACE_BYTES);
}

/* In the first run, the unwinder cannot tell whether a sample came before the new code. */
static GArray *run_new_chain(GRand *random)
{
	generate_chain(random);
	read_maps();
	g_array_unref(step_through_chain());
	return step_through_chain();
}

static void test_every_instruction(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	begin_trial();
	for (int i = 0; i < CHAINS; i++) {
		g_autoptr(GArray) steps = run_new_chain(random);

		g_assert_cmpint(steps->len, >, trial.count);
		for (int link = 0; link < trial.count; link++)
			g_assert_cmpint(trial.incomplete[link], <=, trial.links[link]->uncertain);
	}
	end_trial();
}

static void test_after_the_code_was_replaced(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	begin_trial();
	for (int i = 0; i < CHAINS / 2; i++) {
		g_autoptr(GArray) steps = run_new_chain(random);

		g_array_unref(run_new_chain(random));
		for (guint k = 0; k < steps->len; k++)
			check_part(trial.unwinder, &g_array_index(steps, Step, k));
	}
	g_assert_cmpint(trial.whole_parts, >, 0);
	end_trial();
}

static void test_after_the_process_has_gone(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	Unwinder *late = unwinder_new();

	begin_trial();
	for (int i = 0; i < CHAINS / 2; i++) {
		g_autoptr(GArray) steps = run_new_chain(random);

		trial.maps->tid = 0;
		for (guint k = 0; k < steps->len; k++)
			check_part(late, &g_array_index(steps, Step, k));
	}
	g_assert_cmpint(trial.whole_parts, >, 0);
	unwinder_free(late);
	end_trial();
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/generated/every-instruction", test_every_instruction);
	g_test_add_func("/generated/replaced", test_after_the_code_was_replaced);
	g_test_add_func("/generated/gone", test_after_the_process_has_gone);
	return g_test_run();
}
