/* Code for jit.c to load. It refers to nothing outside its own text. */

static __attribute__((noinline)) long jitted_inner(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("pause"); /* JITTED LINE */
	return rounds;
}

long jitted_outer(long rounds);
long jitted_outer(long rounds)
{
	volatile long kept[8] = { rounds };

	return jitted_inner(kept[0]) + kept[1];
}
