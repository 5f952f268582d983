#include "ptrace/bpf.h"

#include <stdbool.h>
#include <string.h>

typedef struct {
	const struct seccomp_data *call;
	uint32_t a, x, memory[BPF_MEMWORDS];
	size_t next;
	uint32_t verdict; /* once a step has returned false */
} Machine;

static uint32_t operand_of(const Machine *machine, struct sock_filter step)
{
	return BPF_SRC(step.code) == BPF_X ? machine->x : step.k;
}

static bool load(Machine *machine, struct sock_filter step, uint32_t *into)
{
	if (BPF_SIZE(step.code) != BPF_W)
		return false;
	switch (BPF_MODE(step.code)) {
	case BPF_IMM:
		*into = step.k;
		return true;
	case BPF_LEN:
		*into = sizeof *machine->call;
		return true;
	case BPF_MEM:
		if (step.k >= BPF_MEMWORDS)
			return false;
		*into = machine->memory[step.k];
		return true;
	case BPF_ABS: /* in the machine's byte order, unlike a socket filter's */
		if (step.k > sizeof *machine->call - sizeof *into)
			return false;
		memcpy(into, (const char *)machine->call + step.k, sizeof *into);
		return true;
	default:
		return false;
	}
}

static bool store(Machine *machine, uint32_t index, uint32_t value)
{
	if (index >= BPF_MEMWORDS)
		return false;
	machine->memory[index] = value;
	return true;
}

static bool compute(Machine *machine, struct sock_filter step)
{
	uint32_t operand = operand_of(machine, step);

	switch (BPF_OP(step.code)) {
	case BPF_ADD:
		machine->a += operand;
		return true;
	case BPF_SUB:
		machine->a -= operand;
		return true;
	case BPF_MUL:
		machine->a *= operand;
		return true;
	case BPF_DIV:
		if (operand == 0) {
			machine->verdict = 0; /* as in the kernel */
			return false;
		}
		machine->a /= operand;
		return true;
	case BPF_AND:
		machine->a &= operand;
		return true;
	case BPF_OR:
		machine->a |= operand;
		return true;
	case BPF_XOR:
		machine->a ^= operand;
		return true;
	case BPF_LSH:
		machine->a <<= operand % 32;
		return true;
	case BPF_RSH:
		machine->a >>= operand % 32;
		return true;
	case BPF_NEG:
		machine->a = -machine->a;
		return true;
	default:
		return false;
	}
}

static bool jump(Machine *machine, struct sock_filter step)
{
	uint32_t operand = operand_of(machine, step);

	switch (BPF_OP(step.code)) {
	case BPF_JA:
		machine->next += step.k;
		return true;
	case BPF_JEQ:
		machine->next += machine->a == operand ? step.jt : step.jf;
		return true;
	case BPF_JGT:
		machine->next += machine->a > operand ? step.jt : step.jf;
		return true;
	case BPF_JGE:
		machine->next += machine->a >= operand ? step.jt : step.jf;
		return true;
	case BPF_JSET:
		machine->next += machine->a & operand ? step.jt : step.jf;
		return true;
	default:
		return false;
	}
}

/* False when the filter ends here. */
static bool execute(Machine *machine, struct sock_filter step)
{
	switch (BPF_CLASS(step.code)) {
	case BPF_LD:
		return load(machine, step, &machine->a);
	case BPF_LDX:
		return load(machine, step, &machine->x);
	case BPF_ST:
		return store(machine, step.k, machine->a);
	case BPF_STX:
		return store(machine, step.k, machine->x);
	case BPF_ALU:
		return compute(machine, step);
	case BPF_JMP:
		return jump(machine, step);
	case BPF_MISC:
		if (BPF_MISCOP(step.code) == BPF_TAX)
			machine->x = machine->a;
		else
			machine->a = machine->x;
		return true;
	default:
		machine->verdict = BPF_RVAL(step.code) == BPF_A ? machine->a : step.k;
		return false;
	}
}

uint32_t bpf_run(const struct sock_filter *steps, size_t count, const struct seccomp_data *call)
{
	Machine machine = { .call = call, .verdict = SECCOMP_RET_KILL_PROCESS };

	while (machine.next < count && execute(&machine, steps[machine.next++]))
		continue;
	return machine.verdict;
}
