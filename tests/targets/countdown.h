/* A generated function, for targets that act as JIT compilers. The test removes the perf map. */
#pragma once

#include "target.h"

/* Writes the function at `writable`, and names it `countdown` at `code`, where it will run. */
static inline void countdown_generate(void *writable, const void *code)
{
	/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
	static const char body[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	char path[64];

	memcpy(writable, body, sizeof body);
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	require(map != NULL, path);
	fprintf(map, "%lx %zx countdown\n", (unsigned long)code, sizeof body);
	fclose(map);
}

ALWAYS_INLINE void countdown_run(void *code)
{
	((void (*)(long))code)(5000000);
}
