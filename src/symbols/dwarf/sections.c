#include "symbols/dwarf/sections.h"

#include "module/byte_reader.h"

static const struct {
	const char *name;
	const char *split_name; /* NULL if a split unit has no use for it */
	uint32_t column;        /* its DW_SECT_ number in a package's index; 0 if all units share it */
} kinds[SECTION_COUNT] = {
	[SECTION_INFO] = { ".debug_info", ".debug_info.dwo", 1 },
	[SECTION_ABBREV] = { ".debug_abbrev", ".debug_abbrev.dwo", 3 },
	[SECTION_STR] = { ".debug_str", ".debug_str.dwo", 0 },
	[SECTION_STR_OFFSETS] = { ".debug_str_offsets", ".debug_str_offsets.dwo", 6 },
	[SECTION_LINE] = { ".debug_line", NULL, 0 },
	[SECTION_LINE_STR] = { ".debug_line_str", NULL, 0 },
	[SECTION_ADDR] = { ".debug_addr", NULL, 0 },
	[SECTION_RNGLISTS] = { ".debug_rnglists", ".debug_rnglists.dwo", 8 },
	[SECTION_RANGES] = { ".debug_ranges", NULL, 0 },
};

const char *section_name(SectionKind kind, bool split)
{
	return split ? kinds[kind].split_name : kinds[kind].name;
}

bool sections_load(Sections *sections, const ElfFile *file, bool split)
{
	*sections = (Sections){ .split = split };
	for (SectionKind kind = 0; kind < SECTION_COUNT; kind++) {
		const char *name = section_name(kind, split);
		const ElfSection *section = name ? elf_file_section(file, name) : NULL;
		sections->bytes[kind] = elf_file_contents(file, section);
		if (section && !sections->bytes[kind]) {
			sections_clear(sections);
			return false;
		}
	}
	return true;
}

/* The row, from 1, that the index's hash table gives for a unit; 0 if there is none. */
static uint64_t find_row(ByteReader *index, uint64_t slot_count, uint64_t unit_id)
{
	ByteReader ids = byte_reader_take(index, slot_count * 8),
	           rows = byte_reader_take(index, slot_count * 4);

	while (byte_reader_left(&rows) > 0) {
		uint64_t id = byte_reader_fixed(&ids, 8), row = byte_reader_fixed(&rows, 4);
		if (id == unit_id && row != 0)
			return row;
	}
	return 0;
}

static ByteReader take_row(ByteReader *index, uint64_t row_size, uint64_t row_count, uint64_t row)
{
	ByteReader table =
	    byte_reader_from(byte_reader_take(index, row_size * row_count), row_size * (row - 1));

	return byte_reader_take(&table, row_size);
}

bool sections_from_package(Sections *sections, const Sections *package, GBytes *index,
                           uint64_t unit_id)
{
	/* Skips the version: GNU's and DWARF 5's agree on the columns used here. */
	ByteReader reader = byte_reader_from(byte_reader_of(index), 4);
	uint64_t row_size = byte_reader_fixed(&reader, 4) * 4;
	uint64_t row_count = byte_reader_fixed(&reader, 4);
	uint64_t row = find_row(&reader, byte_reader_fixed(&reader, 4), unit_id);
	ByteReader columns = byte_reader_take(&reader, row_size);
	ByteReader offsets = take_row(&reader, row_size, row_count, row);
	ByteReader sizes = take_row(&reader, row_size, row_count, row);
	if (row == 0 || offsets.overrun || sizes.overrun || !package->bytes[SECTION_STR])
		return false;

	*sections = (Sections){ .split = true };
	sections->bytes[SECTION_STR] = g_bytes_ref(package->bytes[SECTION_STR]);
	while (byte_reader_left(&columns) > 0) {
		uint64_t column = byte_reader_fixed(&columns, 4);
		uint64_t offset = byte_reader_fixed(&offsets, 4), size = byte_reader_fixed(&sizes, 4);
		for (SectionKind kind = 0; kind < SECTION_COUNT; kind++) {
			GBytes *whole = package->bytes[kind];
			if (kinds[kind].column == column && whole && !sections->bytes[kind] && size > 0 &&
			    offset + size <= g_bytes_get_size(whole))
				sections->bytes[kind] = g_bytes_new_from_bytes(whole, offset, size);
		}
	}
	return true;
}

void sections_clear(Sections *sections)
{
	for (SectionKind kind = 0; kind < SECTION_COUNT; kind++)
		g_clear_pointer(&sections->bytes[kind], g_bytes_unref);
}
