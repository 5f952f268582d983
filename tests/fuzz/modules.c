/* Harnesses for the files that a target maps, and the code in them. */
#include <unistd.h>

#include "harnesses.h"
#include "lang/python/process.h"
#include "lang/table.h"
#include "module/module_set.h"
#include "module/unwind_tables.h"
#include "probe/plan/emit.h"
#include "probe/plan/plan_builder.h"
#include "record/code_store.h"
#include "tests/helpers/sweep.h"
#include "unwind/unwinder.h"

enum { FUNCTIONS_MOST = 24, STACK_WORDS = 32, STACK_ADDRESS = 0x7ffc0000 };

static const SymbolOptions in_process = { .in_process = true };

/* Places in the first functions that symbols and unwind tables tell of, as uint64_t. */
static GArray *pick_addresses(Symbolizer *symbolizer, Module *module)
{
	g_autoptr(FunctionList) list = symbolizer_functions(symbolizer, module, NULL);
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	g_array_append_val(addresses, module->elf->entry);
	for (guint i = 0; i < FUNCTIONS_MOST; i++) {
		const CfiRange *range = cfi_index_at(module_cfi(module), i);
		if (range)
			g_array_append_vals(addresses, &(uint64_t){ range->end - 1 }, 1);
		if (i >= list->functions->len)
			continue;
		const ListedFunction *function = &g_array_index(list->functions, ListedFunction, i);
		uint64_t middle = function->start + (function->end - function->start) / 2;
		g_array_append_val(addresses, middle);
	}
	return addresses;
}

/* As if the shared code at `place` were called from each byte of the code around `near`. */
static void choose_twins(Symbolizer *symbolizer, CodeAddress place, uint64_t near)
{
	enum { SPAN_BYTES = 32 };

	for (uint64_t offset = 0; offset < SPAN_BYTES; offset++) {
		CodeAddress call = { place.module, near - SPAN_BYTES / 2 + offset };
		Symbol symbol = symbolizer_resolve_called(symbolizer, place, call, "hot_outer");

		g_assert_true(symbol.frame_count > 0 && *symbol.frames[0].function);
	}
}

static void name_addresses(Symbolizer *symbolizer, Module *module, const GArray *addresses)
{
	CodeStore *store = code_store_new(symbolizer);

	for (guint i = 0; i < addresses->len; i++) {
		CodeAddress place = { module, g_array_index(addresses, uint64_t, i) };
		Symbol symbol = symbolizer_resolve(symbolizer, place);

		g_assert_true(symbol.frame_count > 0 && *symbol.frames[0].function);
		if (symbol.frames[0].file)
			source_facts_free(
			    symbolizer_source_facts(symbolizer, module, symbol.unit, symbol.frames[0].file));
		kept_code_free(code_store_read(store, module, symbol.code_start, symbol.code_end));
		for (guint k = 0; symbol.sharing == SHARING_FOLDED && k < addresses->len; k++)
			choose_twins(symbolizer, place, g_array_index(addresses, uint64_t, k));
	}
	for (size_t i = 0; i < MIN(module->elf->segment_count, FUNCTIONS_MOST); i++) {
		const Elf64_Phdr *segment = &module->elf->segments[i];
		symbolizer_variable(symbolizer,
		                    (CodeAddress){ module, segment->p_vaddr + segment->p_memsz - 1 });
	}
	symbolizer_status(symbolizer, module);
	code_store_free(store);
}

/* From each address, over a stack on which the others alternate with frame pointers. */
static void unwind_from(Module *module, const GArray *addresses)
{
	g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	g_autoptr(GPtrArray) areas = g_ptr_array_new();
	Maps maps = { code, none, none, areas, none, .blank = none };
	uint64_t stack[STACK_WORDS];
	g_autofree Snapshot *snapshot = g_malloc0(sizeof *snapshot + sizeof stack);
	Unwinder *unwinder = unwinder_new();
	CallChain *chain = call_chain_new();

	g_array_append_vals(code, &(CodeMapping){ .end = UINT64_MAX, .module = module }, 1);
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = i % 2 ? g_array_index(addresses, uint64_t, i % addresses->len)
		                 : STACK_ADDRESS + (i + 2) * WORD_BYTES;
	*snapshot = (Snapshot){ .maps.before = &maps,
		                    .stack_address = STACK_ADDRESS,
		                    .stack_size = sizeof stack };
	memcpy(snapshot->stack, stack, sizeof stack);
	for (guint i = 0; i < addresses->len; i++) {
		snapshot->registers.known = 0;
		if (i % 3)
			registers_set(&snapshot->registers, REGISTER_FP, STACK_ADDRESS);
		registers_set(&snapshot->registers, REGISTER_SP, STACK_ADDRESS);
		registers_set(&snapshot->registers, REGISTER_PC, g_array_index(addresses, uint64_t, i));
		unwinder_walk_snapshot(unwinder, snapshot, NULL, chain);
	}
	call_chain_free(chain);
	unwinder_free(unwinder);
}

static bool wants_module(void *context G_GNUC_UNUSED, const Module *module G_GNUC_UNUSED,
                         bool is_image G_GNUC_UNUSED)
{
	return true;
}

static bool wants_compiled(void *context G_GNUC_UNUSED)
{
	return true;
}

/* Gives the first functions each kind of probe in rotation. */
static uint32_t choose_tasks(void *context, const Module *module G_GNUC_UNUSED,
                             const ListedFunction *function G_GNUC_UNUSED,
                             bool is_internal G_GNUC_UNUSED)
{
	static const uint32_t tasks[] = { TASK_LINES, TASK_TIME, 0, TASK_FRAME };
	size_t count = (*(size_t *)context)++;

	return count < FUNCTIONS_MOST ? TASK_COUNT | tasks[count % G_N_ELEMENTS(tasks)] : 0;
}

static void plan_probes(Symbolizer *symbolizer, Module *module)
{
	size_t count = 0;
	ProbeChooser chooser = { &count,       wants_module,
		                     choose_tasks, TASK_ALLOCATE | TASK_FREE,
		                     true,         .wants_compiled = wants_compiled };
	Plan *plan = plan_build(module, symbolizer, &chooser, NULL);
	LoadAddresses load = { .area = 0x10000000, .bias = 0x20000000, .hook = 0x30000000 };

	/* The first result tells only the size. */
	for (int pass = 0; pass < 2 && plan->units->len > 0; pass++) {
		EmittedArea emitted = emit_area(plan, &load, NULL);
		emitted_area_clear(&emitted);
	}
	plan_free(plan);
}

/* As a JIT compiler's object, which is read like any other file unless it needs linking. */
static bool module_open(Module *module, ByteReader image)
{
	static char path[] = "./module";
	JitEntry entry = { (uintptr_t)image.at, byte_reader_left(&image) };

	*module = (Module){ .path = path, .root_fd = -1, .elf = jit_read_object(getpid(), &entry) };
	return module->elf;
}

static void module_close(Module *module)
{
	cfi_index_free(module->cfi);
	go_table_free(module->go_table);
	elf_file_free(module->elf);
}

/* Machine code, as it is read for moving. */
void fuzz_instructions(ByteReader input)
{
	Code code = { input.at, byte_reader_left(&input), 0x1000 };
	g_autofree Sweep *sweep = sweep_new();
	Instruction instruction;

	assert_sweep_agrees(sweep, &code);
	for (size_t at = 0; at <= code.size; at++) {
		if (!instruction_decode(&code, at, &instruction))
			continue;
		g_assert_true(instruction.size > 0 && instruction.size <= code.size - at);
		g_assert_true(instruction.opcode_at < instruction.size);
		g_assert_true(!instruction.relative_at || instruction.relative_at + 4 <= instruction.size);
		if (instruction.flow == FLOW_JUMP_INDIRECT)
			instruction_is_switch(&code, &instruction, NULL);
	}
}

/* An ELF file. Its seeds have no DWARF. */
/* Only Python's collector needs a state. */
static void find_collectors(Module *module)
{
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(CodeMapping));

	for (size_t i = 0; i < G_N_ELEMENTS(languages); i++) {
		g_autoptr(Gc) gc = gc_new(languages[i]->gc, &(CodeMapping){ .module = module }, NULL);

		if (languages[i]->gc)
			languages[i]->gc->find(gc, &(PyProcess){ 0 }, &(Maps){ .code = none });
	}
}

void fuzz_elf(ByteReader input)
{
	Module module;
	if (!module_open(&module, input))
		return;
	Symbolizer *symbolizer = symbolizer_new(&in_process);
	g_autoptr(GArray) addresses = pick_addresses(symbolizer, &module);

	jit_find_descriptor(module.elf);
	find_collectors(&module);
	name_addresses(symbolizer, &module, addresses);
	unwind_from(&module, addresses);
	plan_probes(symbolizer, &module);
	symbolizer_free(symbolizer);
	module_close(&module);
}

/* An ELF file, and another that it may refer to: a debug file, a supplement, a .dwo or a .dwp. */
void fuzz_dwarf(ByteReader input)
{
	Module module;
	if (!module_open(&module, input_take_until(&input, "\n--companion--\n")))
		return;
	input_save(input, "module.dwp");
	Symbolizer *symbolizer = symbolizer_new(&in_process);
	g_autoptr(GArray) addresses = pick_addresses(symbolizer, &module);

	name_addresses(symbolizer, &module, addresses);
	g_ptr_array_unref(symbolizer_inlined(symbolizer, &module));
	symbolizer_free(symbolizer);
	module_close(&module);
}
