/* The interpreter of seccomp filters, against the kernel's. */
#include "ptrace/bpf.h"

#include <errno.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/seccomp.h"

enum { FILTERS = 150, CALLS = 24, BODY_STEPS = 30, SLOTS = 3, SHOWN_BITS = 11, KILLED = -1 };

#define PICK(random, array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]

static void add(GArray *filter, uint32_t code, uint32_t k, uint32_t if_true, uint32_t if_false)
{
	struct sock_filter step = { (uint16_t)code, (uint8_t)if_true, (uint8_t)if_false, k };

	g_array_append_val(filter, step);
}

static uint32_t below(GRand *random, uint32_t limit)
{
	return g_rand_int(random) % limit;
}

/* Often small, so that comparisons come out equal and divisors zero. */
static uint32_t any_word(GRand *random)
{
	return g_rand_boolean(random) ? below(random, 4) : g_rand_int(random);
}

static void add_arithmetic(GArray *filter, GRand *random)
{
	static const uint32_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND,
		                                   BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH, BPF_NEG };
	uint32_t operation = PICK(random, operations), k = any_word(random);

	if (operation == BPF_LSH || operation == BPF_RSH)
		k %= 32;
	if (operation == BPF_DIV)
		k = MAX(k, 1);
	add(filter, BPF_ALU | operation | (operation != BPF_NEG && below(random, 2) ? BPF_X : 0), k, 0,
	    0);
}

/* Jumps skip fewer than `reach` steps. */
static void add_any_step(GArray *filter, GRand *random, uint32_t reach)
{
	static const uint32_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const uint32_t on_slots[] = { BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM };
	static const uint32_t moves[] = { BPF_LD | BPF_IMM,  BPF_LDX | BPF_IMM,  BPF_LD | BPF_LEN,
		                              BPF_LDX | BPF_LEN, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA };
	/* All but the instruction pointer, which lies in libc. */
	static const uint32_t offsets[] = { 0, 4, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60 };
	uint32_t kind = below(random, 12), k = any_word(random);
	uint32_t skip = below(random, reach), other_skip = below(random, reach);

	if (kind == 0)
		add(filter, BPF_JMP | BPF_JA, skip, 0, 0);
	else if (kind <= 3)
		add(filter, BPF_JMP | PICK(random, tests) | (k & 1 ? BPF_X : 0), k / 2, skip, other_skip);
	else if (kind == 4)
		add(filter, PICK(random, on_slots), k % SLOTS, 0, 0);
	else if (kind == 5)
		add(filter, PICK(random, moves), k, 0, 0);
	else if (kind <= 7)
		add(filter, BPF_LD | BPF_ABS, PICK(random, offsets), 0, 0);
	else
		add_arithmetic(filter, random);
}

/* It answers getppid with an error number that is a hash of its registers and memory. */
static GArray *random_filter(GRand *random)
{
	GArray *filter = g_array_new(false, false, sizeof(struct sock_filter));

	add(filter, BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	add(filter, BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
	add(filter, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
	for (uint32_t slot = 0; slot < SLOTS; slot++) {
		add(filter, BPF_LD | BPF_ABS, (uint32_t)offsetof(struct seccomp_data, args[slot]), 0, 0);
		add(filter, BPF_ST, slot, 0, 0);
	}
	add(filter, BPF_MISC | BPF_TAX, 0, 0, 0);
	for (uint32_t left = BODY_STEPS; left > 0; left--)
		add_any_step(filter, random, MIN(left, 3));
	for (uint32_t slot = 0; slot <= SLOTS; slot++) {
		add(filter, BPF_ALU | BPF_ADD | BPF_X, 0, 0, 0);
		add(filter, BPF_ALU | BPF_MUL, 2654435761U, 0, 0);
		add(filter, BPF_LDX | BPF_MEM, slot % SLOTS, 0, 0);
	}
	add(filter, BPF_ALU | BPF_RSH, 32 - SHOWN_BITS, 0, 0);
	add(filter, BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO | 1 << SHOWN_BITS, 0, 0);
	add(filter, BPF_RET | BPF_A, 0, 0, 0);
	return filter;
}

/* Fills in the error number of each call, up to one for which the child is killed. */
static void ask_kernel(const GArray *filter, const Syscall *calls, int *answers)
{
	struct sock_fprog program = { (unsigned short)filter->len, (void *)filter->data };
	int status = 0;

	for (int i = 0; i < CALLS; i++)
		answers[i] = KILLED;
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
			_exit(1);
		for (int i = 0; i < CALLS; i++) {
			const uint64_t *args = calls[i].args;
			syscall(calls[i].number, args[0], args[1], args[2], args[3], args[4], args[5]);
			answers[i] = errno;
		}
		_exit(0);
	}
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_true(status == 0 || WTERMSIG(status) == SIGSYS);
}

static void test_verdicts_are_the_kernels(void)
{
	int *answers = mmap(NULL, CALLS * sizeof *answers, PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int compared = 0, killed = 0;

	for (uint32_t seed = 0; seed < FILTERS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GArray) filter = random_filter(random);
		Syscall calls[CALLS];

		for (int i = 0; i < CALLS; i++) {
			calls[i].number = SYS_getppid;
			for (int arg = 0; arg < SYSCALL_ARGS; arg++) {
				calls[i].args[arg] = (uint64_t)any_word(random) << 32;
				calls[i].args[arg] |= any_word(random);
			}
		}
		ask_kernel(filter, calls, answers);
		for (int i = 0; i < CALLS; i++, compared++) {
			struct seccomp_data data = seccomp_data_of(&calls[i], 0);
			uint32_t verdict = bpf_run((const void *)filter->data, filter->len, &data);
			if (answers[i] == KILLED) {
				g_assert_cmphex(verdict, ==, SECCOMP_RET_KILL_THREAD);
				killed++;
				break;
			}
			g_assert_cmphex(verdict, ==, SECCOMP_RET_ERRNO | (uint32_t)answers[i]);
		}
	}
	g_assert_cmpint(compared, >, FILTERS * CALLS / 2);
	g_assert_cmpint(killed, >, 0);
	munmap(answers, CALLS * sizeof *answers);
}

static void test_what_is_not_understood_is_not_allowed(void)
{
	static const struct sock_filter faults[] = {
		BPF_STMT(BPF_LD | BPF_ABS, sizeof(struct seccomp_data) - 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		BPF_STMT(BPF_LD | BPF_IND, 0),
		BPF_STMT(BPF_LD | BPF_MEM, BPF_MEMWORDS),
		BPF_STMT(BPF_ST, BPF_MEMWORDS),
		BPF_STMT(BPF_ALU | BPF_MOD, 3),
		BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX),
	};
	struct seccomp_data data = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
		struct sock_filter steps[] = { faults[i], BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
		g_assert_cmphex(bpf_run(steps, 2, &data), ==, SECCOMP_RET_KILL_PROCESS);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/bpf/kernel", test_verdicts_are_the_kernels);
	g_test_add_func("/bpf/faults", test_what_is_not_understood_is_not_allowed);
	return g_test_run();
}
