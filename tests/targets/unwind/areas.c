/* Builds areas of probes by hand, and spends its time in each part of them, with signals coming.
 * usage: areas AGENT SECONDS */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "module/area_format.h"
#include "target.h"

enum { PAGE = 4096, AGENT_BYTES = 8 * PAGE, ROUNDS = 200000 };

/* `probed` jumps to `stub`, which comes back to its `original` instruction. */
void probed(long rounds, const char *stub, const char *hook);
extern const char original[], island[], island_end[];
extern const char stubs[], hook_spins[], hook_leaves[], calls[], calls_below[], calls_leave[],
    copy[], detour[], detour_below[], stubs_end[];
__asm__(".text\n"
        ".type probed, @function\n"
        "probed: .cfi_startproc\n"
        "	sub $40, %rsp; .cfi_adjust_cfa_offset 40\n"
        "	mov %rdi, %rcx; lea original(%rip), %r8; jmp *%rsi\n"
        "original: add $40, %rsp; .cfi_adjust_cfa_offset -40\n"
        "	ret; .cfi_endproc\n"
        ".size probed, . - probed\n"
        "island: loop island\n"
        "island_end: jmp original\n"
        ".section .rodata\n"
        "stubs: lea -136(%rsp), %rsp\n"
        "hook_spins: loop hook_spins; lea 136(%rsp), %rsp\n"
        "hook_leaves: jmp *%r8\n"
        "calls: push %r8\n"
        "calls_below: call *%rdx; pop %r8\n"
        "calls_leave: jmp *%r8\n"
        "copy: loop copy\n"
        "detour: push %r8\n"
        "detour_below: mov %rdi, %rcx; loop .; ret\n"
        "stubs_end:\n"
        ".text\n");

typedef struct {
	AreaHeader header;
	AreaMark marks[9];
	AreaPatch patches[2];
	char code[256];
} Stubs;

static AreaHeader header_for(void *area, uint32_t size)
{
	return (AreaHeader){ AREA_MAGIC, AREA_VERSION, size, (uintptr_t)area,
		                 .serial = (uintptr_t)area };
}

static AreaMark mark(const char *label, uint16_t depth, MarkKind kind)
{
	return (AreaMark){ (uintptr_t)original, offsetof(Stubs, code) + (label - stubs), depth, kind };
}

static void write_stubs(Stubs *area)
{
	*area = (Stubs){
		header_for(area, PAGE),
		{ mark(stubs, 0, MARK_HOOK), mark(hook_spins, 136, MARK_HOOK),
		  mark(hook_leaves, 0, MARK_HOOK), mark(calls, 0, MARK_HOOK),
		  mark(calls_below, 8, MARK_HOOK), mark(calls_leave, 0, MARK_HOOK),
		  mark(copy, 0, MARK_COPY), mark(detour, 0, MARK_DETOUR),
		  mark(detour_below, 8, MARK_DETOUR) },
		{ { (uintptr_t)island, (uintptr_t)original, .size = 2 },
		  { (uintptr_t)island_end, (uintptr_t)original, .size = 2 } },
	};
	area->header.mark_offset = offsetof(Stubs, marks);
	area->header.mark_count = COUNT(area->marks);
	area->header.patch_offset = offsetof(Stubs, patches);
	area->header.patch_count = COUNT(area->patches);
	memcpy(area->code, stubs, stubs_end - stubs);
}

/* Returns its entry point. */
static const char *write_agent(char *area, const char *path)
{
	AreaHeader header = header_for(area, AGENT_BYTES);
	ssize_t size = read(open(path, O_RDONLY), area + PAGE, AGENT_BYTES - PAGE);

	require(size > 0, path);
	header.image_offset = PAGE;
	header.image_size = size;
	memcpy(area, &header, sizeof header);
	return area + PAGE + ((const Elf64_Ehdr *)(area + PAGE))->e_entry;
}

static FRAME void on_signal(int number)
{
	(void)number;
	spin(0.0007);
}

#define CALLER(name)                                                                               \
	static FRAME void name(const char *stub, const char *hook)                                     \
	{                                                                                              \
		probed(ROUNDS, stub, hook);                                                                \
	}
CALLER(to_hook)
CALLER(to_agent)
CALLER(to_copy)
CALLER(to_island)

int main(int argc, char **argv)
{
	require(argc == 3, "usage");
	char *areas =
	    mmap(NULL, AGENT_BYTES + PAGE, PROT_WRITE | PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *hook = write_agent(areas, argv[1]);
	const char *code = areas + AGENT_BYTES + offsetof(Stubs, code);

	write_stubs((Stubs *)(areas + AGENT_BYTES));
	require(mprotect(areas, AGENT_BYTES + PAGE, PROT_READ | PROT_EXEC) == 0, "mprotect");
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2300 }, { 0, 2300 } }, NULL);
	say("ready");
	for (CpuBudget budget = cpu_budget(strtod(argv[2], NULL)); budget_lasts(&budget);) {
		to_hook(code, hook);
		to_agent(code + (calls - stubs), hook);
		to_copy(code + (copy - stubs), hook);
		to_island(island, hook);
	}
	return 0;
}
