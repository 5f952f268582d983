#include "lang/julia/tasks.h"

#include "lang/julia/heap.h"
#include "os/memory.h"

enum { TLS_MAX_BYTES = 16 << 20 };

int64_t julia_find_task_offset(pid_t tid, const Maps *maps)
{
	const CodeMapping *runtime = julia_find_library(maps, "libjulia-internal");
	uint64_t variable = runtime ? elf_file_find_export(runtime->module->elf, "jl_tls_offset") : 0;
	int64_t offset = 0;

	if (!variable || !memory_read_all(tid, variable + runtime->bias, &offset, sizeof offset))
		return 0;
	return offset < 0 && offset > -TLS_MAX_BYTES && offset % (int64_t)sizeof offset == 0 ? offset
	                                                                                     : 0;
}

TaskStacks julia_find_task_stacks(pid_t tid, const Maps *maps)
{
	/* From the task's `gcstack`, to which the variable points, to its `stkbuf`; `bufsz` follows. */
	static const int64_t stack_at[] = { [JULIA_1_10] = 240, [JULIA_1_12] = 48 };
	int64_t task_at = julia_find_task_offset(tid, maps);
	g_autoptr(JuliaHeap) heap = task_at ? julia_heap_new(maps, NULL) : NULL;

	if (!heap)
		return (TaskStacks){ 0 };
	return (TaskStacks){ task_at, stack_at[heap->version],
		                 stack_at[heap->version] + (int64_t)sizeof(uint64_t) };
}
