/* A JIT compiler that writes its code through one mapping of a file and runs it through another.
 * usage: double_mapped memfd|shm|deleted|named unmapped|reserved|mapped
 * The second word is the state of the file's first page. */
#include <fcntl.h>
#include <sys/mman.h>

#include "countdown.h"

enum { PAGE = 4096, CODE_OFFSET = 16 * PAGE };

static int open_code_file(const char *kind)
{
	if (strcmp(kind, "memfd") == 0)
		return memfd_create("code", 0);
	if (strcmp(kind, "named") == 0)
		return open("code", O_RDWR | O_CREAT, 0600);
	return open(strcmp(kind, "shm") == 0 ? "/dev/shm" : ".", O_RDWR | O_TMPFILE, 0600);
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage");
	int fd = open_code_file(argv[1]);

	require(ftruncate(fd, CODE_OFFSET + PAGE) == 0, "ftruncate");
	char *start = mmap(NULL, CODE_OFFSET + PAGE, PROT_NONE, MAP_SHARED, fd, 0);
	char *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, CODE_OFFSET);
	char *code = start + CODE_OFFSET;

	require(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0, "mprotect");
	if (strcmp(argv[2], "unmapped") == 0)
		munmap(start, CODE_OFFSET);
	else if (strcmp(argv[2], "mapped") == 0)
		mprotect(start, PAGE, PROT_READ);
	countdown_generate(writable, code);
	say("ready");
	while (!take_input())
		countdown_run(code);
	return 0;
}
