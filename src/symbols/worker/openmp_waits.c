#include "symbols/worker/openmp_waits.h"

#include "arch/wait_loops.h"
#include "module/unwind_tables.h"

enum { FUNCTION_MAX_BYTES = 1 << 16 };

#define SPIN_WAIT "[OpenMP spin wait]"

bool openmp_is_runtime(const SymbolTable *table)
{
	for (guint i = 0; i < table->symbols->len; i++)
		if (strcmp(g_array_index(table->symbols, ElfSymbol, i).name, "GOMP_barrier") == 0)
			return true;
	return false;
}

/* The code of the unwind range around `address`; empty if there is none. Unref `bytes`. */
static Code read_function(Module *module, uint64_t address, GBytes **bytes)
{
	const CfiRange *range = cfi_index_find(module_cfi(module), address);
	if (!range || range->end - range->start > FUNCTION_MAX_BYTES)
		return (Code){ 0 };

	*bytes = elf_file_image(module->elf, range->start, range->end - range->start);
	return code_over(*bytes, range->start);
}

static bool is_yield(Plt *plt, uint64_t address)
{
	PltStub stub;

	return plt_find(plt, address, &stub) && g_strcmp0(stub.symbol, "sched_yield") == 0;
}

/* A thread that waits also runs the program's tasks, and those must not count as waiting. */
static bool runs_no_task(Module *runtime, Plt *plt, uint64_t callee)
{
	g_autoptr(GBytes) bytes = NULL;
	Code function = read_function(runtime, callee, &bytes);
	uint64_t tail_callee = 0;

	return is_yield(plt, callee) ||
	       (code_is_leaf(&function, &tail_callee) && (!tail_callee || is_yield(plt, tail_callee)));
}

const char *openmp_wait_label(Module *runtime, Plt *plt, uint64_t address)
{
	g_autoptr(GBytes) bytes = NULL;
	Code function = read_function(runtime, address, &bytes);
	uint64_t callee = 0;

	switch (wait_code_at(&function, address, &callee)) {
	case WAIT_CODE_SPINS:
		return SPIN_WAIT;
	case WAIT_CODE_SPIN_CALL:
		return runs_no_task(runtime, plt, callee) ? SPIN_WAIT : NULL;
	case WAIT_CODE_SLEEPS:
		return "[OpenMP blocking wait]";
	case WAIT_CODE_READS_CLOCK:
		return "[OpenMP clock]";
	default:
		return NULL;
	}
}
