/* Runs generated code, and tells profilers about it in one of the ways that runtimes do. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "target.h"

enum { SPACE = 1 << 16 };

struct {
	uint32_t version, action;
	void *changed, *first;
} __jit_debug_descriptor = { .version = 1 };

static char *code_space(void)
{
	char *code =
	    mmap(NULL, SPACE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(code != MAP_FAILED, "mmap");
	return code;
}

static FRAME void run_code(char *entry, double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		((long (*)(long))entry)(10000);
}

/* Loads ./jitted.o as LLVM does: the copy for debuggers gets addresses, but is not relocated. */
static FRAME void registered(double seconds, double unused)
{
	static _Alignas(8) char object[SPACE];
	static struct {
		void *next, *previous, *object;
		ssize_t size;
	} entry = { .object = object };
	char *code = code_space(), *last_function = code;

	entry.size = read(open("jitted.o", O_RDONLY), object, sizeof object);
	require(entry.size > 0, "jitted.o");
	const Elf64_Ehdr *header = (void *)object;
	Elf64_Shdr *sections = (void *)(object + header->e_shoff);
	for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
		if (section->sh_flags & SHF_EXECINSTR)
			section->sh_addr =
			    (uintptr_t)memcpy(code, object + section->sh_offset, section->sh_size);
		else if (section->sh_flags & SHF_ALLOC)
			section->sh_addr = (uintptr_t)code + SPACE / 2;
		const Elf64_Sym *symbols = (void *)(object + section->sh_offset);
		for (size_t i = 0; section->sh_type == SHT_SYMTAB && i < section->sh_size / sizeof *symbols;
		     i++)
			if (symbols[i].st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
				last_function = code + symbols[i].st_value;
	}
	__jit_debug_descriptor.first = &entry;
	run_code(last_function, seconds);
}

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char countdown[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static void announce(const char *code, const char *name)
{
	char path[64];

	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	require(map && fprintf(map, "%lx %zx %s\n", (uintptr_t)code, sizeof countdown, name) > 0 &&
	            fclose(map) == 0,
	        path);
}

static FRAME void unnamed(double seconds, double unused)
{
	run_code(memcpy(code_space(), countdown, sizeof countdown), seconds);
}

/* Names its code only after it has run for a while, and later reuses the address. */
static FRAME void mapped(double seconds, double unused)
{
	char *code = memcpy(code_space(), countdown, sizeof countdown);

	printf("%d\n", getpid());
	run_code(code, seconds / 4);
	announce(code, "named late");
	run_code(code, seconds);
	announce(code, "successor");
	run_code(code, seconds);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "registered", registered },
		                          { "unnamed", unnamed },
		                          { "mapped", mapped } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
