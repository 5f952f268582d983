/* Prints the functions, files and lines of some of its addresses. Link with places_other.c. */
#include "places.h"

#include <link.h>
#include <stdio.h>

#define TIMES_4(code) code code code code
#define TIMES_1024(code) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(code)))))

static volatile int sink;

/* With --gc-sections this is left at address 0, from where it spans the live code. */
void discarded(void)
{
	TIMES_1024(sink++;)
}

static int note_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
	(void)size;
	*(size_t *)bias = program->dlpi_addr;
	return 1;
}

KEPT void report(const Site *site)
{
	size_t bias = 0;

	dl_iterate_phdr(note_bias, &bias);
	printf("%zx", (size_t)__builtin_return_address(0) - 1 - bias);
	for (; site; site = site->caller)
		printf("\t%s:%s:%d", site->function, site->file, site->line);
	putchar('\n');
}

INLINED void middle(const Site *caller)
{
	report(SITE(caller));
	innermost(SITE(caller));
}

static KEPT void twin(void)
{
	report(SITE(NULL));
	middle(SITE(NULL));
}

static KEPT __attribute__((cold)) void rarely(void)
{
	sink++;
}

KEPT void has_cold_part(int count)
{
	report(SITE(NULL));
	if (count > 0) {
		rarely();
		middle(SITE(NULL));
		sink++;
	}
	sink++;
}

static KEPT void specialised(int constant, int count)
{
	sink += constant * count;
	report(SITE(NULL));
}

int main(int argc, char **argv)
{
	void (*volatile out_of_line)(const Site *) = middle;

	(void)argv;
	in_header();
	twin();
	other_file();
	has_cold_part(argc);
	specialised(7, argc);
	out_of_line(NULL);
	middle(SITE(NULL));
	return 0;
}
