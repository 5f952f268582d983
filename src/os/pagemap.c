#include "os/pagemap.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "arch/registers.h"

bool pagemap_read(pid_t tid, uint64_t address, uint64_t *flags, size_t count)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size_t size = count * sizeof *flags;
	bool is_read =
	    pread(fd, flags, size, (off_t)(address / PAGE_BYTES * sizeof *flags)) == (ssize_t)size;

	close(fd);
	return is_read;
}
