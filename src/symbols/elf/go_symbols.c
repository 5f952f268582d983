#include "symbols/elf/go_symbols.h"

#include "module/go_table.h"

ElfSymbols go_symbols_read(const ElfFile *file)
{
	g_autoptr(GoTable) table = go_table_new(file);
	if (!table)
		return (ElfSymbols){ 0 };
	g_autoptr(GByteArray) entries = g_byte_array_new();

	for (uint64_t i = 0; i < table->function_count; i++) {
		GoFunction function;
		if (!go_table_function(table, i, &function))
			return (ElfSymbols){ .damaged = true };
		Elf64_Sym entry = { .st_name = function.name,
			                .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			                .st_shndx = SHN_XINDEX,
			                .st_value = function.start,
			                .st_size = function.end - function.start };
		g_byte_array_append(entries, (const void *)&entry, sizeof entry);
	}
	size_t names_size = byte_reader_left(&table->names);
	if (names_size == 0)
		return (ElfSymbols){ .damaged = true };
	return (ElfSymbols){
		.entries = g_byte_array_free_to_bytes(g_steal_pointer(&entries)),
		.names = g_bytes_new_from_bytes(table->bytes, g_bytes_get_size(table->bytes) - names_size,
		                                names_size),
	};
}
