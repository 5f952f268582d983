/* Preloaded into cgattach, this kills it in place of a write of its profile. LAST_WRITE is how
 * many writes it lets through, once cgattach.cgp exists. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	static long written;
	const char *last = getenv("LAST_WRITE");

	if (last && access("cgattach.cgp", F_OK) == 0 && written++ == strtol(last, NULL, 10))
		raise(SIGKILL);
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	return pwrite64(fd, buf, n, offset);
}
