/* Functions whose listings are known: one with inlined code, a cold part and calls of each kind. */
#include "target.h"

static volatile long sink;

ALWAYS_INLINE void pause_often(void)
{
	__asm__ volatile(".rept 20; pause; .endr"); /* the inlined line */
} /* the end of pause_often */

__attribute__((cold)) FRAME static void complain(void)
{
	sink++;
}

FRAME static void leaf(void)
{
	work(20);
}

FRAME static void mixed(long turn)
{
	pause_often(); /* calls what is inlined */
	leaf();        /* calls the leaf */
	if (turn % 2) {
		complain();
		__asm__ volatile(".rept 20; pause; .endr"); /* the cold line */
	}
	if (turn < 0) {
		puts("} '{' /*"); /* } */
		sink = '}';
	}
} /* the end of mixed */

FRAME static void never_run(void)
{
	sink--;
}

int main(int argc, char **argv)
{
	if (argc > 1 && argv[1])
		never_run();
	for (long turn = 0; turn % 1000 || seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 0.25; turn++)
		mixed(turn);
	return 0;
}
