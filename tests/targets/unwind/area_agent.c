/* Stands for the probes' agent in areas.c: two frames, which use the caller's frame pointer. */

static __attribute__((noinline)) void inner(long rounds)
{
	__asm__ volatile("xor %%ebp, %%ebp; loop ." : "+c"(rounds) : : "rbp", "memory");
}

void hook(long rounds);
void hook(long rounds)
{
	inner(rounds);
	__asm__ volatile("loop ." : "+c"(rounds) : : "memory");
}
