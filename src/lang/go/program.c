#include "lang/go/program.h"

#include "arch/instruction.h"
#include "module/unwind_tables.h"

enum { FUNCTION_MAX_BYTES = 1 << 16 };

bool go_program_init(GoProgram *program, const CodeMapping *code)
{
	*program = (GoProgram){ code->module, module_go_table(code->module), code->bias };
	return program->table;
}

GArray *go_program_references(const GoProgram *program, const char *function)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GoFunction found;
	if (!go_table_find_named(program->table, function, &found))
		return addresses;
	g_autoptr(GBytes) bytes = elf_file_image(program->module->elf, found.start,
	                                         MIN(found.end - found.start, FUNCTION_MAX_BYTES));
	Code code = code_over(bytes, found.start);
	Instruction instruction;

	for (size_t at = 0; instruction_decode(&code, at, &instruction); at += instruction.size)
		if (instruction.relative_at)
			g_array_append_vals(addresses, &(uint64_t){ instruction.target + program->bias }, 1);
	return addresses;
}
