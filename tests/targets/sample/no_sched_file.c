/* Preloaded into cgattach, this stands for a kernel that has no /proc/PID/sched. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <sys/types.h>

static int open_unless_sched(const char *path, int flags, ...)
{
	va_list rest;

	if (fnmatch("/proc/*/sched", path, 0) == 0) {
		errno = ENOENT;
		return -1;
	}
	va_start(rest, flags);
	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;

	va_end(rest);
	return openat(AT_FDCWD, path, flags, mode);
}

extern __typeof__(open) open __attribute__((alias("open_unless_sched")));
