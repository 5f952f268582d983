/* A library to preload into cgattach. It stands in for a processor's counters with the kernel's CPU
 * clock, which counts nanoseconds. With PERF_ERRNO set, perf_event_open fails with that instead. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "target.h"

enum { ARGUMENTS = 6 };

static int adapt(struct perf_event_attr *attributes)
{
	const char *failure = getenv("PERF_ERRNO");

	if (failure)
		return (int)strtol(failure, NULL, 10);
	if (attributes->type != PERF_TYPE_HARDWARE)
		return 0;
	attributes->type = PERF_TYPE_SOFTWARE;
	attributes->config = PERF_COUNT_SW_CPU_CLOCK;
	return attributes->precise_ip ? EOPNOTSUPP : 0;
}

long syscall(long sysno, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	void *words[ARGUMENTS];
	va_list list;

	va_start(list, sysno);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(list, void *);
	va_end(list);
	int failure = sysno == SYS_perf_event_open ? adapt(words[0]) : 0;
	if (!failure)
		return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
	errno = failure;
	return -1;
}
