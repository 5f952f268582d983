#include "lang/julia/tasks.h"

#include "lang/julia/process.h"
#include "os/memory.h"

enum { TLS_MAX_BYTES = 16 << 20, SAFEPOINT_PAGES = 3 };

TaskLayout julia_find_task_layout(void *state, pid_t tid, const Maps *maps)
{
	/* From the task's `gcstack`, to which the variable points, to its `stkbuf`; `bufsz` follows. */
	static const int64_t stack_at[] = { [JULIA_1_10] = 240, [JULIA_1_12] = 48 };
	uint64_t variable = julia_find_variable(maps, "jl_tls_offset");
	int64_t task_at = 0, low_at = stack_at[((const JuliaProcess *)state)->heap->version];

	if (!variable || !memory_read_all(tid, variable, &task_at, sizeof task_at) || task_at >= 0 ||
	    task_at <= -TLS_MAX_BYTES || task_at % (int64_t)sizeof task_at != 0)
		return (TaskLayout){ 0 };
	return (TaskLayout){ task_at, low_at, low_at + (int64_t)sizeof(uint64_t) };
}

bool julia_is_safepoint(pid_t tid, const Maps *maps, uint64_t address)
{
	const CodeMapping *runtime = julia_find_library(maps, "libjulia-internal");
	uint64_t variable =
	    runtime ? elf_file_find_variable(runtime->module->elf, "jl_safepoint_pages") : 0;
	uint64_t pages = variable ? memory_read_word(tid, variable + runtime->bias) : 0;

	return pages && (address - pages) / PAGE_BYTES < SAFEPOINT_PAGES;
}
