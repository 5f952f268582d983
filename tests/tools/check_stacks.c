/* usage: check_stacks BURSTS STEPS COMMAND...
 *
 * Holds the unwinder to the calls and returns that a program really makes. Lets the command run,
 * and now and then single-steps its main thread, unwinding at every instruction. Prints a line
 * "incomplete|wrong MODULE ADDRESS" for each failure, and at the end "checked STEPS TABLELESS",
 * where the second number counts the instructions that no unwind table covers. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/code_patterns.h"
#include "arch/effect.h"
#include "arch/instruction.h"
#include "module/unwind_tables.h"
#include "os/clock.h"
#include "os/memory.h"
#include "unwind/unwinder.h"

enum { FIRST_GAP_NS = 100000000, GAP_MAX_NS = 2000000, POLL_US = 200 };

typedef struct {
	pid_t pid;
	ModuleSet *modules;
	Maps *maps;
	Unwinder *unwinder;
	CallChain *chain;
	GArray *callers; /* CodeAddress, outermost first; empty until a burst has a whole stack */
	uint64_t checked, tableless;
} Check;

static bool same_place(CodeAddress a, CodeAddress b)
{
	return a.module == b.module && a.address == b.address;
}

static CodeAddress locate(const Check *check, uint64_t address)
{
	const CodeMapping *mapping = maps_span_find(&(MapsSpan){ check->maps, NULL }, address);

	return mapping ? (CodeAddress){ mapping->module, address - mapping->bias } : (CodeAddress){ 0 };
}

static void report(const Check *check, const char *what, uint64_t pc)
{
	CodeAddress place = locate(check, pc);

	printf("%s %s %" PRIx64 "\n", what, place.module ? place.module->path : "?", place.address);
}

static bool has_known_callers(const Check *check)
{
	const GArray *frames = check->chain->frames, *callers = check->callers;

	if (frames->len > callers->len + 1 ||
	    (check->chain->end == CHAIN_WHOLE && frames->len != callers->len + 1))
		return false;
	for (guint i = 1; i < frames->len; i++)
		if (!same_place(call_chain_at(check->chain, i)->place,
		                g_array_index(callers, CodeAddress, callers->len - i)))
			return false;
	return true;
}

/* A burst starts from what the unwinder says, and the returns that follow confirm that. */
static void check_stack(Check *check, uint64_t pc)
{
	const GArray *frames = check->chain->frames;
	CodeAddress place = locate(check, pc);

	unwinder_walk_live(check->unwinder, check->pid, &(MapsSpan){ check->maps, NULL }, check->chain);
	if (check->callers->len == 0 && check->chain->end == CHAIN_WHOLE)
		for (guint i = frames->len; i-- > 1;)
			g_array_append_val(check->callers, call_chain_at(check->chain, i)->place);
	check->checked++;
	check->tableless += place.module && !cfi_index_find(module_cfi(place.module), place.address);
	if (check->callers->len > 0 && !has_known_callers(check))
		report(check, "wrong", pc);
	else if (check->chain->end != CHAIN_WHOLE)
		report(check, "incomplete", pc);
}

/* Whether the return at this address comes just after a store of its target, as in a retpoline. */
static bool return_is_jump(pid_t pid, uint64_t address)
{
	uint8_t bytes[4]; /* mov %REGISTER,(%rsp) */
	uint64_t start = address - sizeof bytes;
	Effect store;

	return effect_decode(&(Code){ bytes, memory_read(pid, start, bytes, sizeof bytes), start }, 0,
	                     &store) &&
	       store.kind == EFFECT_STORE && store.base == REGISTER_SP && store.offset == 0;
}

static void follow_transfer(Check *check, const Code *code, const Instruction *made, uint64_t pc)
{
	GArray *callers = check->callers;
	if (callers->len == 0)
		return;

	if ((made->flow == FLOW_CALL && !code_is_speculation_trap(code, made->size)) ||
	    made->flow == FLOW_CALL_INDIRECT) {
		CodeAddress caller = locate(check, made->address + made->size - 1);
		g_array_append_val(callers, caller);
	} else if (made->flow == FLOW_RETURN && !return_is_jump(check->pid, made->address)) {
		bool is_expected = same_place(locate(check, pc - 1),
		                              g_array_index(callers, CodeAddress, callers->len - 1));
		if (!is_expected)
			report(check, "wrong", made->address);
		g_array_set_size(callers, is_expected ? callers->len - 1 : 0);
	}
}

/* The signal of the next stop, or 0 once the command has ended. */
static int next_stop(pid_t pid)
{
	int status = 0;

	return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static uint64_t current_pc(pid_t pid)
{
	KernelRegisters registers;

	g_assert_cmpint(ptrace(PTRACE_GETREGS, pid, NULL, &registers), ==, 0);
	return kernel_registers_pc(&registers);
}

/* Ends before a system call, which may block or change the mappings. Returns its last stop's
 * signal. */
static int run_burst(Check *check, long steps)
{
	Maps *maps = maps_read(check->modules, check->pid, check->maps);
	uint64_t pc = current_pc(check->pid);
	int signal = SIGTRAP;

	if (maps)
		maps_add_registered_objects(maps, check->modules);
	maps_unref(check->maps);
	check->maps = maps;
	g_array_set_size(check->callers, 0);
	for (; steps > 0 && signal == SIGTRAP; steps--) {
		uint8_t bytes[16];
		Code code = { bytes, memory_read(check->pid, pc, bytes, sizeof bytes), pc };
		Instruction next;

		if (!instruction_decode(&code, 0, &next) || next.flow == FLOW_SYSCALL)
			break;
		check_stack(check, pc);
		ptrace(PTRACE_SINGLESTEP, check->pid, NULL, NULL);
		signal = next_stop(check->pid);
		if (signal == SIGTRAP)
			follow_transfer(check, &code, &next, pc = current_pc(check->pid));
	}
	return signal;
}

static void resume(pid_t pid, int signal)
{
	ptrace(PTRACE_CONT, pid, NULL, GINT_TO_POINTER(signal == SIGTRAP ? 0 : signal));
}

static bool has_news(pid_t pid)
{
	siginfo_t news = { 0 };

	return waitid(P_PID, (id_t)pid, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
	       news.si_pid != 0;
}

/* Resumes a stop for `signal`, and stops the thread again once the command has used some CPU time,
 * so that load does not change how far it gets. False once it has ended. */
static bool run_for(pid_t pid, int signal, int64_t gap_ns)
{
	clockid_t cpu = 0;

	g_assert_cmpint(clock_getcpuclockid(pid, &cpu), ==, 0);
	int64_t until_ns = clock_read(cpu) + gap_ns;

	resume(pid, signal);
	while (!has_news(pid) && clock_read(cpu) < until_ns)
		g_usleep(POLL_US);
	tgkill(pid, pid, SIGSTOP);
	while ((signal = next_stop(pid)) != SIGSTOP && signal != 0)
		resume(pid, signal);
	return signal != 0;
}

static pid_t start(char **command)
{
	pid_t pid = fork();

	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvp(command[0], command);
		_exit(127);
	}
	g_assert_cmpint(next_stop(pid), ==, SIGTRAP);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, GINT_TO_POINTER(PTRACE_O_EXITKILL));
	return pid;
}

int main(int argc, char **argv)
{
	g_assert_cmpint(argc, >, 3);
	Check check = { start(argv + 3), module_set_new(NULL), .unwinder = unwinder_new(),
		            call_chain_new(), g_array_new(FALSE, FALSE, sizeof(CodeAddress)) };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int64_t gap_ns = FIRST_GAP_NS;
	int signal = SIGTRAP;

	for (long left = strtol(argv[1], NULL, 10);
	     left > 0 && signal != 0 && run_for(check.pid, signal, gap_ns); left--) {
		signal = run_burst(&check, strtol(argv[2], NULL, 10));
		gap_ns = g_rand_int_range(random, 1, GAP_MAX_NS);
	}
	printf("checked %" PRIu64 " %" PRIu64 "\n", check.checked, check.tableless);
	g_array_unref(check.callers);
	call_chain_free(check.chain);
	unwinder_free(check.unwinder);
	maps_unref(check.maps);
	module_set_free(check.modules);
	return 0;
}
