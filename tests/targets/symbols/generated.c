/* Maps memory as a JIT compiler would, prints its address and own pid, and waits for input. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	void *code = mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	printf("%p %d\n", code, getpid());
	fflush(stdout);
	getchar();
	return 0;
}
