#include "lang/python/machine_code.h"

#include "arch/instruction.h"
#include "lang/python/layout.h"
#include "module/address_search.h"
#include "module/unwind_tables.h"

typedef struct {
	uint64_t start, size;
	bool is_pythons;
} GlobalFunction;

struct PyMachineCode {
	Module *module;
	GlobalFunction loop;
	CfiRange cold_loop;
	GArray *functions; /* GlobalFunction, by address; NULL if all of the module is CPython */
};

/* CPython gives all of its global symbols one of two prefixes. */
static bool add_function(void *context, const char *name, const Elf64_Sym *symbol)
{
	PyMachineCode *code = context;
	GlobalFunction function = { symbol->st_value, symbol->st_size,
		                        g_str_has_prefix(name + (*name == '_'), "Py") };
	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
		return false;

	if (strcmp(name, PY_LOOP_NAME) == 0)
		code->loop = function;
	if (code->functions && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
		g_array_append_val(code->functions, function);
	return false;
}

/* The cold part is where most of the loop's conditional jumps to other functions lead. */
static CfiRange find_cold_loop(Module *module, GlobalFunction loop)
{
	enum { LOOP_MOST_BYTES = 1 << 20, VOTES_LEAST = 8 };
	g_autoptr(GBytes) bytes =
	    elf_file_image(module->elf, loop.start, MIN(loop.size, LOOP_MOST_BYTES));
	Code code = code_over(bytes, loop.start);
	const CfiRange *leader = NULL;
	int lead = 0;
	Instruction instruction;

	for (size_t at = 0; instruction_decode(&code, at, &instruction); at += instruction.size) {
		if (instruction.flow != FLOW_BRANCH || instruction.target - loop.start < loop.size)
			continue;
		const CfiRange *range = cfi_index_find(module_cfi(module), instruction.target);

		leader = lead > 0 ? leader : range;
		lead += range == leader ? 1 : -1;
	}
	return leader && lead >= VOTES_LEAST ? *leader : (CfiRange){ 0 };
}

PyMachineCode *py_machine_code_new(Module *module)
{
	PyMachineCode *code = g_new0(PyMachineCode, 1);
	g_autofree char *name = g_path_get_basename(module->path);
	bool is_all_python = g_regex_match_simple("^(lib)?python([0-9]|$)", name, G_REGEX_RAW, 0);

	code->module = module;
	code->functions = is_all_python ? NULL : g_array_new(FALSE, FALSE, sizeof(GlobalFunction));
	elf_file_search_symbols(module->elf, ".dynsym", add_function, code);
	if (code->functions || !code->loop.start)
		elf_file_search_symbols(module->elf, ".symtab", add_function, code);
	if (code->functions)
		g_array_sort(code->functions, address_search_compare);
	code->cold_loop = find_cold_loop(module, code->loop);
	return code;
}

void py_machine_code_free(PyMachineCode *code)
{
	if (!code)
		return;
	g_clear_pointer(&code->functions, g_array_unref);
	g_free(code);
}

bool py_machine_code_is_loop(const PyMachineCode *code, CodeAddress place)
{
	return place.module == code->module &&
	       (place.address - code->loop.start < code->loop.size ||
	        (place.address >= code->cold_loop.start && place.address < code->cold_loop.end));
}

/* A program that has CPython linked in has code of its own too. A linker keeps each library's code
 * together, so a static function is CPython's if the global ones on both sides are. */
bool py_machine_code_is_interpreter(const PyMachineCode *code, CodeAddress place)
{
	if (place.module != code->module)
		return false;
	if (!code->functions || py_machine_code_is_loop(code, place))
		return true;
	const GlobalFunction *functions = (const void *)code->functions->data;
	size_t count = code->functions->len;
	size_t next = address_search_count(code->functions, place.address);

	if (next == 0)
		return false;
	const GlobalFunction *before = &functions[next - 1];

	return before->is_pythons && (place.address - before->start < before->size || next == count ||
	                              functions[next].is_pythons);
}
