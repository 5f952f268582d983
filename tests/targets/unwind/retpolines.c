/* Calls and tail calls by a pointer, to be built with retpolines. */
#include "target.h"

enum { ROUNDS = 10000000 };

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

int main(void)
{
	for (long i = 0; i < ROUNDS; i++) {
		target();
		passes_on();
	}
	return 0;
}
