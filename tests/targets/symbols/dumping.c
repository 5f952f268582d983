/* Generates code, and describes it in ./jit-PID.dump. The function NAME is only ever called by
 * run_NAME, so each stack shows whether its name is right.
 *
 * usage: dumping MODE SECONDS [NUMBER]
 * $WRITING is "flushed", "buffered" (by stdio), "withheld" (until the exit) or "untimed". */
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "jitdump_records.h"
#include "target.h"

enum { SPACE = 16 << 20, ROUNDS = 10000 };

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char framed[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
enum { FRAMED_BYTES = sizeof framed - 1, LOOP_START = 4, LOOP_END = 9 };

static FILE *file, *out;
static char *space, *withheld, path[64];
static size_t withheld_size;
static uint64_t last_index;

static bool writes(const char *way)
{
	const char *chosen = getenv("WRITING");

	return strcmp(chosen ? chosen : "flushed", way) == 0;
}

static void open_dump(void)
{
	snprintf(path, sizeof path, "jit-%d.dump", getpid());
	out = file = fopen(path, "w+");
	require(file &&
	            mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED,
	        path);
	if (writes("withheld"))
		out = open_memstream(&withheld, &withheld_size);
	dump_header(out, writes("untimed") ? DUMP_OTHER_CLOCK : 0);
}

static void publish(void)
{
	if (!writes("buffered"))
		fflush(out);
}

static char *generate(char *at, const char *code, size_t size, const char *name)
{
	dump_load(out, dump_now(), ++last_index, (uintptr_t)at, memcpy(at, code, size), size, name);
	publish();
	return at;
}

ALWAYS_INLINE void run(char *code, double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		((void (*)(long))code)(ROUNDS);
}

static FRAME void run_alpha(char *code, double seconds)
{
	run(code, seconds);
}

static FRAME void run_beta(char *code, double seconds)
{
	run(code, seconds);
}

static FRAME void run_unnamed(char *code, double seconds)
{
	run(code, seconds);
}

/* `bias` is added to the lines' addresses. */
static FRAME void lines(double seconds, double bias)
{
	uint64_t origin = (uintptr_t)space + (uint64_t)bias;
	const char *script = realpath("script.txt", NULL);
	DumpLine table[] = { { origin, 1, script },
		                 { origin + LOOP_START, 2, "\xff" },
		                 { origin + LOOP_END, 3, script } };

	require(script != NULL, "script.txt");
	dump_lines(out, (uintptr_t)space, table, COUNT(table));
	run_alpha(generate(space, framed, FRAMED_BYTES, "alpha"), seconds);
}

/* Runs until it is killed. With `deletes`, the file has no name by then. */
static FRAME void serve(double unused, double deletes)
{
	generate(space, framed, FRAMED_BYTES, "alpha");
	require(!deletes || unlink(path) == 0, path);
	say("ready");
	run_alpha(space, 1e9);
}

/* Two functions take turns at addresses that differ by a byte or not at all. */
static FRAME void reuse(double seconds, double turns)
{
	for (int turn = 0; turn < turns; turn++) {
		run_alpha(generate(space, framed, FRAMED_BYTES, "alpha"), seconds / turns / 2);
		run_beta(generate(space + turn % 2, framed, FRAMED_BYTES, "beta"), seconds / turns / 2);
	}
}

static FRAME void apart(double seconds, double unused)
{
	run_alpha(generate(space, framed, FRAMED_BYTES, "alpha"), seconds / 2);
	run_beta(generate(space + 64, framed, FRAMED_BYTES, "beta"), seconds / 2);
}

/* alpha moves onto beta, and code that the file does not tell of takes its old place. */
static FRAME void move(double seconds, double unused)
{
	run_beta(generate(space + 64, framed, FRAMED_BYTES, "beta"), seconds / 4);
	run_alpha(generate(space, framed, FRAMED_BYTES, "alpha"), seconds / 4);
	dump_move(out, dump_now(), last_index, (uintptr_t)space, (uintptr_t)space + 64, FRAMED_BYTES);
	publish();
	run_alpha(space + 64, seconds / 4);
	run_unnamed(space, seconds / 4);
}

/* A child keeps alpha, while its parent puts beta there. */
static FRAME void forks(double seconds, double unused)
{
	generate(space, framed, FRAMED_BYTES, "alpha");
	if (fork() == 0) {
		run_alpha(space, seconds / 2);
		_exit(0);
	}
	run_beta(generate(space + 1, framed, FRAMED_BYTES, "beta"), seconds / 2);
	wait(NULL);
}

static FRAME void many(double seconds, double count)
{
	for (int i = 0; i < count; i++)
		generate(space + 16L * i, framed, FRAMED_BYTES, i == (int)count / 2 ? "alpha" : "other");
	run_alpha(space + 16L * ((int)count / 2), seconds);
}

/* Code that ends in `ud2` cannot be followed to a return. This makes it return all the same. */
static void return_from_trap(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const greg_t *frame = (const greg_t *)(registers[REG_RSP] + registers[REG_RAX]);

	registers[REG_RBP] = frame[0];
	registers[REG_RIP] = frame[1];
	registers[REG_RSP] = (greg_t)&frame[2];
}

/* Runs code that traps with %rax bytes between %rsp and its saved %rbp, and has this table. */
ALWAYS_INLINE void run_trapping(const char *code, size_t size, const char *table, double seconds)
{
	sigaction(SIGILL,
	          &(struct sigaction){ .sa_sigaction = return_from_trap, .sa_flags = SA_SIGINFO },
	          NULL);
	if (table)
		dump_unwinding(out, size, table, strlen(table));
	run_alpha(generate(space + 64, code, size, "alpha"), seconds);
}

/* The frame is too large to be searched for its return address:
 * push %rbp; sub $288,%rsp; xor %ebp,%ebp; shl $6,%rdi; 1: dec %rdi; jnz 1b; mov $288,%eax; ud2 */
static FRAME void frameless(double seconds, double has_table)
{
	static const char code[] = "\x55\x48\x81\xec\x20\x01\0\0\x31\xed\x48\xc1\xe7\x06\x48\xff\xcf"
	                           "\x75\xfb\xb8\x20\x01\0\0\x0f\x0b";

	run_trapping(code, sizeof code - 1, has_table ? "\x41\x0e\x10\x86\x02\x47\x0e\xb0\x02" : NULL,
	             seconds);
}

/* The function has a frame pointer, and below it a stale return address into run_beta:
 * push %rbp; mov %rsp,%rbp; mov $stale,%rax; push %rax; shl $6,%rdi; 1: dec %rdi; jnz 1b;
 * mov $8,%eax; ud2 */
static FRAME void wrong_table(double seconds, double which)
{
	static const char *const tables[] = {
		"",                     /* the return address is at the top of the stack throughout */
		"\x0e\x10",             /* or where the frame pointer is saved */
		"\x07\x10",             /* there is no caller */
		"\x0c\x03\x10\x3f\x3f", /* no instructions that exist */
	};
	char code[] = "\x55\x48\x89\xe5\x48\xb8--------\x50\x48\xc1\xe7\x06\x48\xff\xcf\x75\xfb"
	              "\xb8\x08\0\0\0\x0f\x0b";
	/* mov (%rsp),%rax; mov %rax,21(%rip), which is 32 bytes from the start; ret */
	static const char keep_return_address[] = "\x48\x8b\x04\x24\x48\x89\x05\x15\0\0\0\xc3";

	run_beta(generate(space, keep_return_address, sizeof keep_return_address - 1, "beta"), 1e-4);
	memcpy(code + 6, space + 32, sizeof(uint64_t));
	run_trapping(code, sizeof code - 1, tables[(int)which], seconds);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "lines", lines }, { "serve", serve },         { "reuse", reuse },
		{ "apart", apart }, { "move", move },           { "forks", forks },
		{ "many", many },   { "frameless", frameless }, { "wrong_table", wrong_table },
	};

	space =
	    mmap(NULL, SPACE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(space != MAP_FAILED, "mmap");
	open_dump();
	int status = run_mode(modes, COUNT(modes), argc, argv);

	if (out != file && fclose(out) == 0)
		fwrite(withheld, withheld_size, 1, file);
	return status;
}
