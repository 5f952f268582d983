/* usage: retpolines [ROUNDS]. Calls and tail calls by a pointer, to be built with retpolines. */
#include "target.h"

static volatile long count;

FRAME static void leaf(void)
{
	count++;
}

static void (*volatile target)(void) = leaf;

__attribute__((noinline)) static void passes_on(void)
{
	target();
}

int main(int argc, char **argv)
{
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : -1; rounds != 0; rounds--) {
		target();
		passes_on();
	}
	return 0;
}
