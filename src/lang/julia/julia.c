#include "lang/julia/julia.h"

#include "lang/julia/code.h"
#include "lang/julia/compiler.h"
#include "lang/julia/gc.h"
#include "lang/julia/objects.h"
#include "lang/julia/roles.h"
#include "lang/julia/tasks.h"
#include "lang/julia/types.h"
#include "lang/julia/weave.h"
#include "os/clock.h"

static bool is_in(Module *module)
{
	return julia_is_library(module, "libjulia-codegen");
}

static void image_free(void *data)
{
	JuliaImage *image = data;

	if (image && image->functions)
		g_array_unref(image->functions);
	g_free(image);
}

/* Julia's loader opens the compiler after the runtime. */
static void *open_process(const RuntimeHost *host, const CodeMapping *code)
{
	const CodeMapping *runtime = julia_find_library(host->maps, "libjulia-internal");
	const char *refusal = NULL;
	JuliaHeap *heap = runtime ? julia_heap_new(host->maps, &refusal) : NULL;

	if (refusal)
		g_ptr_array_add(host->notes, (void *)(uintptr_t)refusal);
	if (!heap)
		return NULL;
	JuliaProcess *process = g_new(JuliaProcess, 1);

	*process = (JuliaProcess){
		julia_catalog_new(code->module),
		module_set_add_named(host->modules, host->maps->tid, JULIA_MODULE_PATH),
		runtime->module,
		julia_roles_read(runtime->module->elf),
		julia_statements_new(julia_find_variable(host->maps, "jl_filename"),
		                     julia_find_variable(host->maps, "jl_lineno")),
		.heap = heap,
		.inlined = julia_inlined_new(heap),
		.images = g_hash_table_new_full(NULL, NULL, NULL, image_free),
	};
	g_mutex_init(&process->lock);
	return process;
}

static void close_process(void *state)
{
	JuliaProcess *process = state;

	g_hash_table_unref(process->images);
	julia_inlined_free(process->inlined);
	julia_heap_free(process->heap);
	julia_statements_free(process->statements);
	maps_unref(process->maps);
	g_mutex_clear(&process->lock);
	g_array_unref(process->roles);
	julia_catalog_unref(process->catalog);
	g_free(process);
}

static void follow_maps(void *state, const RuntimeHost *host)
{
	JuliaProcess *process = state;

	process->heap->tid = host->maps->tid;
	julia_statements_read(process->statements, host->maps->tid, clock_now());
	if (host->maps->generated)
		julia_objects_attach(host->modules, host->maps->generated, process->heap);
	g_mutex_lock(&process->lock);
	maps_unref(process->maps);
	process->maps = maps_ref((Maps *)(uintptr_t)host->maps);
	g_mutex_unlock(&process->lock);
}

static void *capture(void *state, const StillThread *thread)
{
	return julia_capture(state, thread->tid, thread->chain);
}

static void free_capture(void *captured)
{
	julia_capture_free(captured);
}

static void weave(void *state, const void *captured, CallChain *chain)
{
	julia_weave(state, captured, chain);
}

const Language julia_language = {
	.is_in = is_in,
	.open = open_process,
	.close = close_process,
	.follow_maps = follow_maps,
	.capture = capture,
	.free_capture = free_capture,
	.weave = weave,
	.name_type = julia_name_type,
	.find_task_layout = julia_find_task_layout,
	.is_safepoint = julia_is_safepoint,
	.gc = &julia_gc_operations,
	.weaves_from_memory = true,
	.compiler = &julia_compiler,
};
