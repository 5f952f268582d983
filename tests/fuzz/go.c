/* The harness for Go's runtime. One input is the program's file, its table and its memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "harnesses.h"
#include "lang/go/goroutines.h"
#include "lang/go/threads.h"
#include "symbols/elf/go_lines.h"
#include "unwind/unwinder.h"

/* helpers/go_image.py has the same numbers. */
enum {
	ADDRESS = 0x10000000,
	BYTES = 8 << 10,
	FUNCTIONS = 8,
	NAMES_AT = 0x200,
	VALUES_AT = 0x300,
	FUNCTIONS_AT = 0x380,
	STACKS_AT = 0x1000,
	SYSTEM_SP_AT = 0x1100,
};

static ElfFile *load_as_file(const uint8_t *memory)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		uint8_t contents[BYTES];
	} file = {
		.header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		            ET_EXEC,
		            EM_X86_64,
		            .e_phoff = sizeof file.header,
		            .e_phentsize = sizeof file.segment,
		            .e_phnum = 1 },
		.segment = { PT_LOAD, PF_R | PF_X, sizeof file - BYTES, ADDRESS, .p_filesz = BYTES,
		             .p_memsz = BYTES },
	};

	memcpy(file.contents, memory, BYTES);
	return elf_file_from_bytes(&file, sizeof file);
}

static void read_lines(const GoProgram *program)
{
	GoLines lines = go_lines_init(program->table, program->module->elf);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GoFunction function;

	for (uint64_t address = ADDRESS; address < ADDRESS + NAMES_AT; address += 8) {
		go_lines_add_bounds(&lines, address, g_array_set_size(bounds, 0));
		if (go_lines_find(&lines, address, frames, &function))
			for (guint i = 0; i < frames->len; i++)
				g_assert_cmpstr(g_array_index(frames, SymbolFrame, i).function, !=, "");
	}
}

static void read_goroutines(const GoProgram *program, const GoLayout *layout, bool wants_all)
{
	TaskReading readings[TASK_READINGS_MOST] = { 0 };
	Goroutines goroutines;

	goroutines_init(&goroutines, program, layout);
	uint32_t count = goroutines_count(&goroutines, getpid());

	count = MIN(count + 1, TASK_READINGS_MOST);
	for (uint32_t i = 0; i < count; i++)
		readings[i].slot = i;
	goroutines_read(&goroutines, getpid(), wants_all, readings, count);
	for (uint32_t i = 0; i < count; i++) {
		g_assert_true(!readings[i].place || wants_all || readings[i].place->call);
		task_place_unref(readings[i].place);
	}
	goroutines_clear(&goroutines);
}

/* From within each function, on the thread's system stack. */
static void unwind_thread(const GoProgram *program, const GoLayout *layout, const uint8_t *memory)
{
	g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	g_autoptr(GPtrArray) areas = g_ptr_array_new();
	Maps maps = { code, none, none, areas, none, .blank = none };
	g_autofree Snapshot *snapshot = g_malloc(sizeof *snapshot + BYTES - STACKS_AT);
	StillThread thread = { getpid(), 1, .registers = &snapshot->registers };
	GoThreads threads = go_threads_init();
	Unwinder *unwinder = unwinder_new();
	CallChain *chain = call_chain_new();

	g_array_append_vals(
	    code, &(CodeMapping){ ADDRESS, ADDRESS + NAMES_AT, .module = program->module }, 1);
	*snapshot = (Snapshot){ .maps.before = &maps,
		                    .stack_address = ADDRESS + STACKS_AT,
		                    .stack_size = BYTES - STACKS_AT };
	memcpy(snapshot->stack, memory + STACKS_AT, snapshot->stack_size);
	registers_set(&snapshot->registers, REGISTER_SP, ADDRESS + SYSTEM_SP_AT);
	go_threads_find_stacks(&threads, layout, &thread, &snapshot->stacks);
	for (uint64_t pc = ADDRESS + 8; pc < ADDRESS + NAMES_AT; pc += NAMES_AT / FUNCTIONS) {
		registers_set(&snapshot->registers, REGISTER_PC, pc);
		unwinder_walk_snapshot(unwinder, snapshot, NULL, chain);
	}
	/* As the kernel takes it: with the stack's words for return addresses, and hardly a copy. */
	snapshot->stacks = (ThreadStacks){ 0 };
	snapshot->stack_size = 2 * sizeof(uint64_t);
	snapshot->by_fp = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	                                      memory + SYSTEM_SP_AT, FUNCTIONS);
	registers_set(&snapshot->registers, REGISTER_FP, ADDRESS + SYSTEM_SP_AT);
	for (uint64_t pc = ADDRESS + 8; pc < ADDRESS + NAMES_AT; pc += NAMES_AT / FUNCTIONS) {
		registers_set(&snapshot->registers, REGISTER_PC, pc);
		unwinder_walk_snapshot(unwinder, snapshot, NULL, chain);
	}
	g_array_unref(snapshot->by_fp);
	call_chain_free(chain);
	unwinder_free(unwinder);
	go_threads_clear(&threads);
}

void fuzz_go(ByteReader input)
{
	static char path[] = "./go";
	uint8_t *memory = mmap((void *)ADDRESS, BYTES, PROT_READ | PROT_WRITE,
	                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	g_assert_true(memory != MAP_FAILED);
	memcpy(memory, input.at, MIN(byte_reader_left(&input), BYTES));
	ByteReader all = byte_reader_over(memory, BYTES), names = byte_reader_from(all, NAMES_AT);
	GoTable table = { NULL,
		              FUNCTIONS,
		              ADDRESS,
		              names,
		              .units = all,
		              .files = names,
		              .values = byte_reader_from(all, VALUES_AT),
		              .functions = byte_reader_from(all, FUNCTIONS_AT),
		              .is_before_1_20 = memory[BYTES - 1] & 1,
		              .module_data[GO_MODULE_WORDS - 1] = ADDRESS };
	Module module = { .path = path,
		              .root_fd = -1,
		              .elf = load_as_file(memory),
		              .go_table = &table,
		              .has_sought_go_table = true };
	GoProgram program = { &module, &table, 0 };
	GoLayout layout = { 0 };

	read_lines(&program);
	if (go_layout_find(&layout, &program, getpid())) {
		read_goroutines(&program, &layout, false);
		read_goroutines(&program, &layout, true);
		unwind_thread(&program, &layout, memory);
	}
	cfi_index_free(module.cfi);
	elf_file_free(module.elf);
	munmap(memory, BYTES);
}
