#include "probe/read/guard_pages.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "arch/registers.h"
#include "os/memory.h"

/* In /proc/PID/pagemap. Before Linux 6.15, a guard shows only as swapped out. */
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_GUARD (UINT64_C(1) << 58)

static bool read_pagemap(pid_t tid, uint64_t first_page, uint64_t *entries, size_t count)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t size =
	    pread(fd, entries, count * sizeof *entries, (off_t)(first_page * sizeof *entries));

	close(fd);
	return size == (ssize_t)(count * sizeof *entries);
}

uint64_t guard_pages_last_end(pid_t tid, uint64_t low, uint64_t top)
{
	if (low >= top)
		return low;
	uint64_t first = low / PAGE_BYTES, count = (top - 1) / PAGE_BYTES + 1 - first;
	g_autofree uint64_t *entries = g_new(uint64_t, count);
	bool has_entries = read_pagemap(tid, first, entries, count);

	for (uint64_t i = count; i-- > 0;)
		if ((!has_entries || entries[i] & (PAGE_IS_SWAPPED | PAGE_IS_GUARD)) &&
		    !memory_read_all(tid, (first + i) * PAGE_BYTES, &(char){ 0 }, 1))
			return (first + i + 1) * PAGE_BYTES;
	return low;
}
