/* Steps a child through the finisher, for random vectors that were cut at random places. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ptrace/transfer.h"

enum { SEEDS = 200, PARTS_MOST = 6, PART_BYTES_MOST = 40, STEPS_MOST = 200 };

typedef struct {
	struct iovec parts[PARTS_MOST];
	uint8_t bytes[PARTS_MOST * PART_BYTES_MOST];
} SharedBuffers;

typedef struct {
	SharedBuffers *shared;
	int pipe[2];
	Process process;
	Tracee tracee;
	KernelRegisters after_call;
} Child;

static void child_start(Child *child)
{
	child->shared = mmap(NULL, sizeof(SharedBuffers), PROT_READ | PROT_WRITE,
	                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	g_assert_cmpint(pipe(child->pipe), ==, 0);
	pid_t pid = fork();
	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		_exit(kill(getpid(), SIGSTOP));
	}
	g_assert_cmpint(waitpid(pid, NULL, 0), ==, pid);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
	child->process = (Process){ .pid = pid };
	child->tracee = (Tracee){ .process = &child->process, .tid = pid };
	g_assert_true(tracee_read_registers(pid, &child->after_call));
}

/* Returns the registers of a writev that has written a part; `length` is 0 if there is none. */
static KernelRegisters cut_a_write(Child *child, GRand *random, int *length)
{
	int count = g_rand_int_range(random, 1, PARTS_MOST + 1);
	SharedBuffers *shared = child->shared;
	KernelRegisters registers = child->after_call;

	*length = 0;
	for (size_t i = 0; i < sizeof shared->bytes; i++)
		shared->bytes[i] = (uint8_t)g_rand_int(random);
	for (int i = 0; i < count; i++) {
		int size = g_rand_boolean(random) ? g_rand_int_range(random, 0, PART_BYTES_MOST) : 0;

		size = i == 0 ? MAX(size, 2) : size;
		shared->parts[i] = (struct iovec){ shared->bytes + *length, (size_t)size };
		*length += size;
	}
	int done = g_rand_int_range(random, 1, *length);
	Syscall call = { SYS_writev,
		             { (uint64_t)child->pipe[1], (uintptr_t)shared->parts, (uint64_t)count,
		               g_rand_int(random), g_rand_int(random), g_rand_int(random) } };

	g_assert_cmpint(write(child->pipe[1], shared->bytes, (size_t)done), ==, done);
	kernel_registers_prepare_call(&registers, &call,
	                              registers_from_kernel(&registers).value[REGISTER_PC]);
	kernel_registers_set_call_number(&registers, SYS_writev);
	kernel_registers_set_result(&registers, done);
	return registers;
}

static void assert_as_if_returned(const Child *child, KernelRegisters found, KernelRegisters cut)
{
	int written = 0;

	ioctl(child->pipe[0], FIONREAD, &written);
	kernel_registers_set_result(&cut, written);
	Registers seen = registers_from_kernel(&found), expected = registers_from_kernel(&cut);

	g_assert_cmpint(memcmp(seen.value, expected.value, sizeof seen.value), ==, 0);
}

static void test_count_is_true_at_every_instruction(void)
{
	Child child;

	child_start(&child);
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		int length = 0, steps = 0;
		KernelRegisters cut = cut_a_write(&child, random, &length), registers;
		Remainder remainder;
		FinishView view;
		uint8_t received[sizeof child.shared->bytes];

		g_assert_cmpint(transfer_plan(&child.tracee, &cut, &remainder), ==, TRANSFER_PLANNED);
		g_assert_true(finish_begin(&child.tracee, &remainder.plan, &cut));
		while (tracee_read_registers(child.tracee.tid, &registers) &&
		       finish_view(child.tracee.tid, &registers, &view)) {
			assert_as_if_returned(&child, view.registers, cut);
			g_assert_cmpint(++steps, <, STEPS_MOST);
			ptrace(PTRACE_SINGLESTEP, child.tracee.tid, NULL, NULL);
			waitpid(child.tracee.tid, NULL, 0);
		}
		assert_as_if_returned(&child, registers, cut);
		g_assert_cmpint(read(child.pipe[0], received, sizeof received), ==, length);
		g_assert_cmpint(memcmp(received, child.shared->bytes, (size_t)length), ==, 0);
	}
	kill(child.tracee.tid, SIGKILL);
	waitpid(child.tracee.tid, NULL, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/finisher/count-is-true", test_count_is_true_at_every_instruction);
	return g_test_run();
}
