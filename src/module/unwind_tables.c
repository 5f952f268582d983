#include "module/unwind_tables.h"

#include "module/debug_file.h"

const CfiIndex *module_cfi(Module *module)
{
	if (g_once_init_enter(&module->cfi)) {
		/* Stripping moves .debug_frame to the debug file. Without a build id, checking that file
		 * means reading all of it, and a thread may be stopped meanwhile. */
		DebugFile debug = { 0 };
		if (module->elf && module->elf->build_id && !elf_file_section(module->elf, ".debug_info"))
			debug = debug_file_find(&(DebugSearch){ module, module->debug_directories, false });
		g_once_init_leave(&module->cfi, cfi_index_new(module->elf, debug.elf));
		debug_file_clear(&debug);
	}
	return module->cfi;
}

const GoTable *module_go_table(Module *module)
{
	if (g_once_init_enter(&module->has_sought_go_table)) {
		module->go_table = module->elf ? go_table_new(module->elf) : NULL;
		g_once_init_leave(&module->has_sought_go_table, true);
	}
	return module->go_table;
}
