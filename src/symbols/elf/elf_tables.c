#include "symbols/elf/elf_tables.h"

#include "symbols/base/range_map.h"

static const ElfSection *section_of_type(const ElfFile *file, uint32_t type)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type == type)
			return &file->sections[i];
	return NULL;
}

static ElfSymbols read_table(const ElfFile *file, const ElfSection *section)
{
	ElfSymbols symbols = { .entries = elf_file_contents(file, section) };

	if (section && section->header.sh_link < file->section_count)
		symbols.names = elf_file_contents(file, &file->sections[section->header.sh_link]);
	symbols.damaged = section && (!symbols.entries || !symbols.names);
	return symbols;
}

ElfSymbols elf_symbols_static(const ElfFile *file)
{
	return read_table(file, section_of_type(file, SHT_SYMTAB));
}

uint64_t elf_dynamic_value(const ElfFile *file, uint64_t tag, uint64_t otherwise)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(file, PT_DYNAMIC);
	g_autoptr(GBytes) bytes =
	    segment ? elf_file_image(file, segment->p_vaddr, segment->p_filesz) : NULL;

	for (ByteReader entries = byte_reader_of(bytes); byte_reader_left(&entries) > 0;) {
		uint64_t found = byte_reader_fixed(&entries, 8), value = byte_reader_fixed(&entries, 8);
		if (found == tag)
			return value;
	}
	return otherwise;
}

/* Only the hash table tells how many dynamic symbols there are: the last is at the end of the
 * chain that starts highest. */
static uint64_t count_by_gnu_hash(const ElfFile *file, uint64_t address)
{
	g_autoptr(GBytes) bytes = elf_file_image(file, address, 16 << 20);
	ByteReader table = byte_reader_of(bytes);
	uint64_t bucket_count = byte_reader_fixed(&table, 4), first = byte_reader_fixed(&table, 4),
	         last = 0;

	byte_reader_take(&table, byte_reader_fixed(&table, 4) * 8 + 4);
	for (ByteReader buckets = byte_reader_take(&table, bucket_count * 4);
	     byte_reader_left(&buckets) > 0;) {
		uint64_t start = byte_reader_fixed(&buckets, 4);
		last = MAX(last, start);
	}
	byte_reader_take(&table, (last - first) * 4);
	while (!table.overrun && !(byte_reader_fixed(&table, 4) & 1))
		last++;
	return table.overrun ? 0 : last + 1;
}

static uint64_t count_dynamic_symbols(const ElfFile *file)
{
	uint64_t gnu_hash = elf_dynamic_value(file, DT_GNU_HASH, 0),
	         hash = elf_dynamic_value(file, DT_HASH, 0);
	if (!hash)
		return gnu_hash ? count_by_gnu_hash(file, gnu_hash) : 0;
	g_autoptr(GBytes) bytes = elf_file_image(file, hash + 4, 4);
	ByteReader chain_count = byte_reader_of(bytes);

	return byte_reader_fixed(&chain_count, 4);
}

ElfSymbols elf_symbols_dynamic(const ElfFile *file)
{
	ElfSymbols symbols = read_table(file, section_of_type(file, SHT_DYNSYM));

	symbols.dynamic = true;
	if (file->section_count > 0) {
		symbols.versions = elf_file_contents(file, section_of_type(file, SHT_GNU_versym));
		return symbols;
	}
	uint64_t count = count_dynamic_symbols(file), versions = elf_dynamic_value(file, DT_VERSYM, 0);
	symbols.entries =
	    elf_file_image(file, elf_dynamic_value(file, DT_SYMTAB, 0), count * sizeof(Elf64_Sym));
	symbols.names = elf_file_image(file, elf_dynamic_value(file, DT_STRTAB, 0),
	                               elf_dynamic_value(file, DT_STRSZ, 0));
	symbols.versions = versions ? elf_file_image(file, versions, count * 2) : NULL;
	return symbols;
}

ElfSymbols elf_symbols_from_go(const GoTable *table)
{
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

void elf_symbols_clear(ElfSymbols *symbols)
{
	g_bytes_unref(symbols->entries);
	g_bytes_unref(symbols->names);
	g_bytes_unref(symbols->versions);
}

bool elf_symbols_get(const ElfSymbols *symbols, size_t index, Elf64_Sym *entry, const char **name)
{
	ByteReader entries = byte_reader_of(symbols->entries), names = byte_reader_of(symbols->names);
	if (index >= byte_reader_left(&entries) / sizeof *entry)
		return false;

	memcpy(entry, entries.at + index * sizeof *entry, sizeof *entry);
	byte_reader_take(&names, entry->st_name);
	*name = memchr(names.at, '\0', byte_reader_left(&names)) ? (const char *)names.at : NULL;
	return true;
}

GArray *elf_code_ranges(const ElfFile *file)
{
	GArray *code = range_map_new();

	for (size_t i = 0; i < file->section_count; i++) {
		const Elf64_Shdr *section = &file->sections[i].header;
		if ((section->sh_flags & SHF_EXECINSTR) && (section->sh_flags & SHF_ALLOC))
			range_map_add(code, section->sh_addr, section->sh_addr + section->sh_size, i);
	}
	/* Segments are a fallback: one may start at address 0, where discarded code points. */
	bool has_sections = code->len > 0;
	for (size_t i = 0; i < file->segment_count && !has_sections; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			range_map_add(code, MAX(segment->p_vaddr, sizeof(Elf64_Ehdr)),
			              segment->p_vaddr + segment->p_memsz, i);
	}
	range_map_seal(code);
	return code;
}
