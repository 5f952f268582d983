/* Single-steps itself through `walked`, so that a signal lands on every instruction of that
 * function and of whatever stands in for it. Prints how many there are, and exits with 99 at the
 * first that goes wrong. For -fnon-call-exceptions.
 * usage: stepped MODE STRIDE [wait]
 *   backtrace  the handler takes a backtrace, which must reach the caller
 *   throw      it throws, and the caller must catch that with its registers intact
 *   cancel     it ends its thread, whose destructors must run
 *   shadow     it plays a shadow stack, with which each return must agree
 *   STRIDE     a throw or an end is tried at every so many steps
 *   wait       first says "ready", and waits for a line */
#include <csignal>
#include <cstdint>
#include <execinfo.h>
#include <ucontext.h>

#include "target.h"

#define OPAQUE extern "C" __attribute__((weak, noinline)) /* so nothing is assumed of it */

/* Its calls are too close together for a whole jump after each. So the first comes back by way of
 * an island, where the stack pointer is another, and the last two must be moved. */
extern "C" long walked(long (*callee)(long), long number);
__asm__(".text\n.balign 16\n.globl walked\n.type walked, @function\nwalked: .cfi_startproc\n"
        "push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %rbx, 0\n"
        "mov %rdi, %rbx\nmov %rsi, %rdi\nadd $1, %rdi\nadd $1, %rdi\nadd $1, %rdi\n"
        "sub $32, %rsp\n.cfi_adjust_cfa_offset 32\n"
        "call *%rbx\nmov %eax, %edi\ncall *%rbx\ncltd\ncall callee\ncltd\ncall *%rbx\n"
        "add $32, %rsp\n.cfi_adjust_cfa_offset -32\n"
        "pop %rbx\n.cfi_adjust_cfa_offset -8\n.cfi_restore %rbx\nret\n"
        ".cfi_endproc\n.size walked, . - walked\n.balign 16\n");

OPAQUE long callee(long number)
{
	return 7;
}

namespace
{

constexpr greg_t TRAP_FLAG = 0x100;

void (*at_step)(greg_t *registers);
volatile long steps, wanted_step, destroyed;
greg_t outer_sp, way_back;

/* Steps count from the entry of `walked` to its return. */
void on_trap(int, siginfo_t *, void *context)
{
	greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;

	if (registers[REG_RIP] == reinterpret_cast<greg_t>(walked)) {
		outer_sp = registers[REG_RSP];
		way_back = *reinterpret_cast<greg_t *>(outer_sp);
	}
	if (outer_sp && registers[REG_RSP] > outer_sp) {
		registers[REG_EFL] &= ~TRAP_FLAG;
	} else if (outer_sp) {
		steps = steps + 1;
		at_step(registers);
	}
}

void start_stepping(int, siginfo_t *, void *context)
{
	static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

FRAME void walk()
{
	steps = outer_sp = 0;
	raise(SIGUSR1);
	require(walked(callee, 1) == 7, "result");
}

void take_backtrace(greg_t *)
{
	void *frames[32];
	int found = 0;

	for (int count = backtrace(frames, COUNT(frames)); count-- > 0;)
		found += reinterpret_cast<greg_t>(frames[count]) == way_back;
	require(found == 1, "backtrace");
}

FRAME bool is_caught()
{
	register long kept __asm__("rbx") = 0x5eed;

	__asm__ volatile("" : "+r"(kept));
	try {
		walk();
	} catch (int) {
		__asm__ volatile("" : "+r"(kept));
		require(kept == 0x5eed, "register");
		return true;
	}
	return false;
}

void *walk_with_destructor(void *)
{
	struct Guard {
		~Guard()
		{
			destroyed = destroyed + 1;
		}
	} const guard;

	walk();
	return nullptr;
}

bool is_cancelled()
{
	const long before = destroyed;
	void *result = nullptr;

	pthread_join(start_thread(walk_with_destructor, nullptr), &result);
	require(destroyed == before + 1, "destructor");
	return result == PTHREAD_CANCELED;
}

void play_shadow_stack(greg_t *registers)
{
	static greg_t shadow[64];
	static size_t depth;
	static bool has_called;
	const auto *code = reinterpret_cast<const uint8_t *>(registers[REG_RIP]);

	if (has_called || steps == 1)
		shadow[depth++] = *reinterpret_cast<greg_t *>(registers[REG_RSP]);
	if (memcmp(code, "\xf3\x48\x0f\x1e\xc9", 5) == 0) /* rdsspq %rcx, which here does nothing */
		registers[REG_RCX] = reinterpret_cast<greg_t>(shadow + depth);
	code += (*code & 0xf0) == 0x40;
	has_called = code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
	if (code[0] == 0xc3)
		require(shadow[--depth] == *reinterpret_cast<greg_t *>(registers[REG_RSP]), "return");
}

void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {};

	action.sa_sigaction = handler;
	action.sa_flags = SA_SIGINFO | SA_NODEFER;
	sigaction(number, &action, nullptr);
}

long run(const char *mode, long stride)
{
	if (strcmp(mode, "backtrace") == 0 || strcmp(mode, "shadow") == 0) {
		at_step = *mode == 'b' ? take_backtrace : play_shadow_stack;
		walk();
		return steps;
	}
	if (strcmp(mode, "throw") == 0)
		at_step = [](greg_t *) {
			if (steps == wanted_step)
				throw 1;
		};
	else
		at_step = [](greg_t *) {
			if (steps == wanted_step)
				pthread_exit(PTHREAD_CANCELED);
		};
	for (wanted_step = 1; *mode == 't' ? is_caught() : is_cancelled();)
		wanted_step = wanted_step + stride;
	return steps;
}

} // namespace

int main(int argc, char **argv)
{
	void *frame = nullptr;

	backtrace(&frame, 1); /* its first call loads the unwinder */
	handle(SIGTRAP, on_trap);
	handle(SIGUSR1, start_stepping);
	if (argc > 3) {
		say("ready");
		await_input();
	}
	walked(callee, 1); /* the first call of a probed function takes many more steps */
	printf("%ld\n", run(argv[1], strtol(argv[2], nullptr, 10)));
}
