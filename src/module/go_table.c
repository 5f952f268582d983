#include "module/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

enum {
	PAIR_BYTES = 8, /* `functions` starts with the offsets of each one's code and record */
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	HEADER_SIZES = 0x08010000, /* two zeros, the unit of code addresses, and a pointer's size */
	MODULE_TABLE = 0,          /* these count words of the moduledata */
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
};

typedef struct {
	uint32_t magic, sizes;
	uint64_t function_count, file_count;
	uint64_t text_start;                             /* 0 from Go 1.26 on */
	uint64_t names, units, files, values, functions; /* offsets of the parts */
} Header;

static const ElfSection *first_section(const ElfFile *file, const char *const *names)
{
	const ElfSection *section = NULL;

	while (!section && *names)
		section = elf_file_section(file, *names++);
	return section;
}

#define FIRST_SECTION(file, ...) first_section(file, (const char *const[]){ __VA_ARGS__, NULL })

bool go_has_runtime(const ElfFile *file)
{
	return FIRST_SECTION(file, ".go.buildinfo", ".note.go.buildid", ".gopclntab",
	                     ".data.rel.ro.gopclntab") != NULL;
}

/* The words of a section, with their link-time values. Some linkers store a pointer only in its
 * relocation. */
static uint64_t *read_pointers(const ElfFile *file, const ElfSection *section, size_t *count)
{
	GBytes *contents = elf_file_contents(file, section);
	size_t size = 0;
	uint64_t *words = contents ? g_bytes_unref_to_data(contents, &size) : NULL;
	g_autoptr(GBytes) bytes = elf_file_contents(file, FIRST_SECTION(file, ".rela.dyn", ".rela"));
	Elf64_Rela entry;

	*count = size / sizeof *words;
	for (ByteReader all = byte_reader_of(bytes); words && byte_reader_left(&all) >= sizeof entry;) {
		memcpy(&entry, byte_reader_take(&all, sizeof entry).at, sizeof entry);
		uint64_t index = (entry.r_offset - section->header.sh_addr) / sizeof *words;
		if (index < *count && words[index] == 0)
			words[index] = (uint64_t)entry.r_addend;
	}
	return words;
}

/* The moduledata begins with pointers to the table, which is at `address`, and to its names. */
static void find_module_data(const ElfFile *file, uint64_t address, const Header *header,
                             GoTable *table)
{
	size_t count = 0;
	g_autofree uint64_t *words =
	    read_pointers(file, FIRST_SECTION(file, ".go.module", ".noptrdata"), &count);

	for (size_t i = 0; i + MODULE_TEXT < count; i++)
		if (words[i + MODULE_TABLE] == address &&
		    words[i + MODULE_NAMES] == address + header->names) {
			memcpy(table->module_data, words + i, MIN(count - i, GO_MODULE_WORDS) * sizeof *words);
			return;
		}
}

/* Before Go 1.26, a C linker leaves the table of position-independent code among other data. */
static bool find_header(ByteReader *section, Header *header)
{
	for (; byte_reader_left(section) >= sizeof *header; section->at += sizeof(uint64_t)) {
		memcpy(header, section->at, sizeof *header);
		if ((header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) &&
		    header->sizes == HEADER_SIZES && header->functions < byte_reader_left(section))
			return true;
	}
	return false;
}

GoTable *go_table_new(const ElfFile *file)
{
	const ElfSection *section =
	    FIRST_SECTION(file, ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro");
	if (!section || !go_has_runtime(file))
		return NULL;
	g_autoptr(GBytes) bytes = elf_file_contents(file, section);
	ByteReader whole = byte_reader_of(bytes), all = whole;
	Header header;
	if (!find_header(&all, &header))
		return NULL;
	GoTable table = {
		.function_count = MIN(header.function_count, byte_reader_left(&all) / PAIR_BYTES),
		.names = byte_reader_from(all, header.names),
		.units = byte_reader_from(all, header.units),
		.files = byte_reader_from(all, header.files),
		.values = byte_reader_from(all, header.values),
		.functions = byte_reader_from(all, header.functions),
		.is_before_1_20 = header.magic == MAGIC_GO_1_18,
	};

	find_module_data(file, section->header.sh_addr + (uint64_t)(all.at - whole.at), &header,
	                 &table);
	table.text_start = header.text_start ? header.text_start : table.module_data[MODULE_TEXT];
	if (table.text_start == 0)
		return NULL;
	table.bytes = g_steal_pointer(&bytes);
	return g_memdup2(&table, sizeof table);
}

void go_table_free(GoTable *table)
{
	if (table)
		g_bytes_unref(table->bytes);
	g_free(table);
}

static uint32_t read_32(ByteReader *reader)
{
	return (uint32_t)byte_reader_fixed(reader, 4);
}

bool go_table_function(const GoTable *table, uint64_t index, GoFunction *function)
{
	ByteReader pairs = byte_reader_from(table->functions, index * PAIR_BYTES);
	uint32_t start = read_32(&pairs);
	ByteReader record = byte_reader_from(table->functions, read_32(&pairs));
	uint32_t end = read_32(&pairs); /* one more offset follows the last pair */

	if (pairs.overrun || end < start || read_32(&record) != start)
		return false;
	function->start = table->text_start + start;
	function->end = table->text_start + end;
	function->name = read_32(&record);
	byte_reader_take(&record, 8); /* its arguments' size, and where its deferred calls return */
	function->frame_sizes = read_32(&record);
	function->files = read_32(&record);
	function->lines = read_32(&record);
	uint64_t pc_data_count = read_32(&record);
	function->unit = read_32(&record);
	function->declared_line = table->is_before_1_20 ? 0 : read_32(&record);
	uint32_t last = read_32(&record); /* bytes: an id, flags, padding and the count of FUNCDATA */

	function->outermost = last >> 8 & FLAG_TOP_FRAME;
	function->switches_stack = last >> 8 & FLAG_WRITES_SP;
	function->pc_data = byte_reader_take(&record, pc_data_count * 4);
	function->func_data = byte_reader_take(&record, (uint64_t)(last >> 24) * 4);
	return !record.overrun;
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function)
{
	for (uint64_t low = 0, high = table->function_count; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		if (!go_table_function(table, middle, function))
			return false;
		if (address < function->start)
			high = middle;
		else if (address >= function->end)
			low = middle + 1;
		else
			return true;
	}
	return false;
}

bool go_table_find_named(const GoTable *table, const char *name, GoFunction *function)
{
	for (uint64_t i = 0; i < table->function_count && go_table_function(table, i, function); i++)
		if (strcmp(go_table_string(table->names, function->name), name) == 0)
			return true;
	return false;
}

const char *go_table_string(ByteReader strings, uint32_t offset)
{
	ByteReader text = byte_reader_from(strings, offset);

	return memchr(text.at, '\0', byte_reader_left(&text)) && (offset == 0 || text.at[-1] == '\0')
	           ? (const char *)text.at
	           : "";
}

GoValues go_values_begin(const GoTable *table, const GoFunction *function, uint32_t offset)
{
	ByteReader pairs = offset ? byte_reader_from(table->values, offset) : byte_reader_of(NULL);

	return (GoValues){ pairs, -1, function->start, false };
}

/* Each pair is a change of value, in zigzag form, and the bytes of code that it holds for. A change
 * of 0 ends the table, unless it is the first. */
bool go_values_next(GoValues *values)
{
	uint32_t change = (uint32_t)byte_reader_leb(&values->pairs, false);
	if (change == 0 && values->has_begun)
		return false;

	values->has_begun = true;
	values->value = (int32_t)((uint32_t)values->value + ((change >> 1) ^ -(change & 1)));
	values->end += byte_reader_leb(&values->pairs, false);
	return !values->pairs.overrun;
}

int32_t go_table_value(const GoTable *table, const GoFunction *function, uint32_t offset,
                       uint64_t address)
{
	for (GoValues values = go_values_begin(table, function, offset); go_values_next(&values);)
		if (address < values.end)
			return MAX(values.value, -1);
	return -1;
}
