#include "symbols/go_table.h"

#include "module/reader.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

static Reader from_offset(Reader table, uint64_t offset)
{
	reader_take(&table, offset);
	return table;
}

/* `functions` starts with pairs of offsets, of a function's code and of its record. One more code
 * offset ends the last function. */
static GBytes *read_functions(Reader functions, uint64_t count, uint64_t text_start)
{
	GByteArray *entries = g_byte_array_new();
	Reader pairs = functions;
	uint64_t start = reader_fixed(&pairs, 4);

	for (uint64_t i = 0; i < count; i++) {
		Reader record = from_offset(functions, reader_fixed(&pairs, 4));
		uint64_t end = reader_fixed(&pairs, 4);
		if (pairs.overrun || end < start || reader_fixed(&record, 4) != start) {
			g_byte_array_unref(entries);
			return NULL;
		}
		Elf64_Sym entry = { .st_name = (uint32_t)reader_fixed(&record, 4),
			                .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			                .st_shndx = SHN_XINDEX,
			                .st_value = text_start + start,
			                .st_size = end - start };
		g_byte_array_append(entries, (const void *)&entry, sizeof entry);
		start = end;
	}
	return g_byte_array_free_to_bytes(entries);
}

ElfSymbols go_table_symbols(const ElfFile *file)
{
	const ElfSection *section = elf_file_section(file, ".gopclntab");
	g_autoptr(GBytes) bytes = elf_file_contents(
	    file, section ? section : elf_file_section(file, ".data.rel.ro.gopclntab"));
	Reader table = reader_of(bytes);
	struct {
		uint32_t magic, sizes;
		uint64_t function_count, file_count, text_start;
		uint64_t names, units, files, values, functions; /* offsets of the parts */
	} header;
	if (reader_left(&table) < sizeof header)
		return (ElfSymbols){ 0 };

	memcpy(&header, table.at, sizeof header);
	/* The start of the text is 0 where it is left to the dynamic linker. */
	if ((header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) || header.text_start == 0)
		return (ElfSymbols){ 0 };
	ElfSymbols symbols = { .entries = read_functions(from_offset(table, header.functions),
		                                             header.function_count, header.text_start) };
	if (header.names < reader_left(&table))
		symbols.names =
		    g_bytes_new_from_bytes(bytes, header.names, reader_left(&table) - header.names);
	symbols.damaged = !symbols.entries || !symbols.names;
	return symbols;
}
