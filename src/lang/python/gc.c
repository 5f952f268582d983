#include "lang/python/gc.h"

#include "arch/instruction.h"
#include "lang/python/process.h"
#include "module/unwind_tables.h"
#include "os/memory_pieces.h"

/* An address, two offsets in an interpreter, and a flag. */
enum { INTERPRETERS, NEXT, COLLECTING, IS_INCREMENTAL };

/* Each generation's statistics begin with its count, and `collecting` follows the last one's. */
enum { GENERATIONS = 3, STATISTICS_BYTES = 24, INTERPRETERS_MOST = 64 };

enum { WRAPPER_MOST_BYTES = 1024, COLLECTOR_LEAST_BYTES = 256 };

static uint64_t size_of(const CfiRange *function)
{
	return function ? function->end - function->start : 0;
}

/* The largest function in .text that a small one calls or jumps to, within `depth` calls. */
static const CfiRange *find_largest_callee(Module *module, const CfiRange *caller, int depth)
{
	const ElfSection *text = elf_file_section(module->elf, ".text");
	if (!text || !caller || depth == 0 || size_of(caller) > WRAPPER_MOST_BYTES)
		return NULL;
	g_autoptr(GBytes) bytes = elf_file_image(module->elf, caller->start, size_of(caller));
	Code code = code_over(bytes, caller->start);
	const CfiRange *largest = NULL;
	Instruction instruction;

	for (size_t at = 0; instruction_decode(&code, at, &instruction); at += instruction.size) {
		const CfiRange *callee = cfi_index_find(module_cfi(module), instruction.target);
		if (!instruction_is_direct(&instruction) || !callee || callee == caller ||
		    callee->start - text->header.sh_addr >= text->header.sh_size)
			continue;
		const CfiRange *deeper = find_largest_callee(module, callee, depth - 1);

		callee = size_of(deeper) > size_of(callee) ? deeper : callee;
		largest = size_of(callee) > size_of(largest) ? callee : largest;
	}
	return largest;
}

/* The flag `collecting` cannot tell which thread collects: others run whenever a finalizer or a
 * callback lets go of the GIL. So in a stripped file the collector is found from PyGC_Collect,
 * which does little else than call it; before 3.13, by way of a wrapper. */
static bool find_unnamed(Gc *gc, int minor)
{
	Module *module = gc->code.module;
	const CfiRange *entry =
	    cfi_index_find(module_cfi(module), elf_file_find_export(module->elf, "PyGC_Collect"));
	const CfiRange *found = find_largest_callee(module, entry, minor < 13 ? 2 : 1);
	if (!found || size_of(found) < COLLECTOR_LEAST_BYTES)
		return false;

	g_array_append_vals(gc->functions, &(GcFunction){ found->start, found->end, GC_COLLECTS }, 1);
	return true;
}

static bool find_gc(Gc *gc, void *state, const Maps *maps G_GNUC_UNUSED)
{
	static const GcSymbol in_3_9[] = { { "collect", NULL, GC_COLLECTS }, { 0 } };
	static const GcSymbol later[] = { { "gc_collect_main", NULL, GC_COLLECTS },
		                              { "_PyGC_Collect", NULL, GC_COLLECTS },
		                              { 0 } };
	const PyProcess *process = state;
	const PyLayout *layout = &process->layout;

	gc->variables[INTERPRETERS] = process->runtime + layout->runtime.interpreters;
	gc->variables[NEXT] = layout->interpreter.next;
	gc->variables[COLLECTING] = (uint64_t)layout->gc.state + layout->gc.collecting;
	gc->variables[IS_INCREMENTAL] = layout->has_incremental_gc;
	return gc_search(gc, layout->minor == 9 ? in_3_9 : later, 0) || find_unnamed(gc, layout->minor);
}

/* Adds an interpreter's counts to the reading, and goes on to the next interpreter. */
static bool add_interpreter(const Gc *gc, pid_t tid, uint64_t *interpreter, GcReading *reading)
{
	enum { FLAG = GENERATIONS, LINK, WORD_COUNT };
	uint64_t addresses[WORD_COUNT] = { [FLAG] = *interpreter + gc->variables[COLLECTING],
		                               [LINK] = *interpreter + gc->variables[NEXT] };
	uint64_t words[WORD_COUNT];

	for (size_t i = 0; i < GENERATIONS; i++)
		addresses[i] = addresses[FLAG] - (GENERATIONS - i) * STATISTICS_BYTES;
	if (!memory_gather_words(tid, addresses, words, WORD_COUNT) || (uint32_t)words[FLAG] > 1)
		return false;
	for (size_t i = 0; i < GENERATIONS; i++)
		reading->collections += words[i];
	reading->is_collecting |= (uint32_t)words[FLAG];
	*interpreter = words[LINK];
	return true;
}

static bool read_gc(const Gc *gc, pid_t tid, GcReading *reading)
{
	uint64_t interpreter = 0;
	if (!memory_read_all(tid, gc->variables[INTERPRETERS], &interpreter, sizeof interpreter))
		return false;

	*reading = (GcReading){ .is_partial = gc->variables[IS_INCREMENTAL] };
	for (int left = INTERPRETERS_MOST; interpreter; left--)
		if (left == 0 || !add_interpreter(gc, tid, &interpreter, reading))
			return false;
	return true;
}

const GcOperations py_gc_operations = {
	.if_unknown = "Garbage collection is not measured: CPython's collector was not found.",
	.find = find_gc,
	.read = read_gc,
};
