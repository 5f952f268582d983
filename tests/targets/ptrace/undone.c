/* Calls that work for long, and that some kernels give up at a signal. Prints how many failed.
 * usage: undone fallocate|bpf */
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target.h"

enum { ROUNDS = 5, INSTRUCTIONS = 40000 };

static FRAME void by_fallocate(double unused, double unused_too)
{
	int failed = 0;

	for (int i = 0; i < ROUNDS; i++)
		failed += fallocate(memfd_create("file", 0), 0, 0, 16 << 20) != 0;
	printf("%d failed\n", failed);
}

static FRAME void by_bpf(double unused, double unused_too)
{
	static struct bpf_insn program[INSTRUCTIONS];
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		                    .insn_cnt = INSTRUCTIONS,
		                    .insns = (__u64)program,
		                    .license = (__u64) "GPL" };
	int failed = 0;

	for (int i = 0; i < INSTRUCTIONS; i++)
		program[i].code = i < INSTRUCTIONS - 1 ? BPF_ALU64 | BPF_MOV | BPF_K : BPF_JMP | BPF_EXIT;
	for (int i = 0; i < ROUNDS; i++)
		failed += syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load) < 0 && errno == EAGAIN;
	printf("%d failed\n", failed);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "fallocate", by_fallocate }, { "bpf", by_bpf } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
