/* Preloaded into cgattach, this stands for a huge module. For as long as the file `gate` exists, a
 * symbol worker's reading of a file called plugin.so waits, having made the file `reading`. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	char name[16] = "", link[32], path[4096] = "";

	prctl(PR_GET_NAME, name);
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	while (strcmp(name, "cgattach-names") == 0 && readlink(link, path, sizeof path - 1) > 0 &&
	       strstr(path, "/plugin.so") && access("gate", F_OK) == 0) {
		close(creat("reading", 0600));
		usleep(1000);
	}
	return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
