#include "module/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

enum {
	PAIR_BYTES = 8, /* `functions` starts with the offsets of each one's code and record */
	FLAGS_OFFSET_GO_1_18 = 37,
	FLAGS_OFFSET_GO_1_20 = 41,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	MODULE_TEXT_OFFSET = 176, /* of `text` in the runtime's moduledata */
};

static const char preemption[] = "runtime.asyncPreempt";

bool go_has_runtime(const ElfFile *file)
{
	static const char *const names[] = { ".go.buildinfo", ".note.go.buildid", ".gopclntab",
		                                 ".data.rel.ro.gopclntab" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (elf_file_section(file, names[i]))
			return true;
	return false;
}

/* The link-time value of a pointer. Some linkers store it only in its relocation. */
static uint64_t read_pointer(const ElfFile *file, uint64_t address)
{
	g_autoptr(GBytes) word = elf_file_image(file, address, sizeof address);
	ByteReader stored = byte_reader_of(word);
	uint64_t value = byte_reader_fixed(&stored, sizeof value);
	if (value)
		return value;
	g_autoptr(GBytes) bytes = elf_file_contents(file, elf_file_section(file, ".rela.dyn"));
	Elf64_Rela entry;

	for (ByteReader all = byte_reader_of(bytes); byte_reader_left(&all) >= sizeof entry;) {
		memcpy(&entry, byte_reader_take(&all, sizeof entry).at, sizeof entry);
		if (entry.r_offset == address)
			return (uint64_t)entry.r_addend;
	}
	return 0;
}

/* From Go 1.26 on only the moduledata has this, or 0. Its first field points to the table. */
static uint64_t find_text_start(const ElfFile *file, const ElfSection *table)
{
	const ElfSection *module = elf_file_section(file, ".go.module");

	if (!module || read_pointer(file, module->header.sh_addr) != table->header.sh_addr)
		return 0;
	return read_pointer(file, module->header.sh_addr + MODULE_TEXT_OFFSET);
}

GoTable *go_table_new(const ElfFile *file)
{
	const ElfSection *section = elf_file_section(file, ".gopclntab");
	section = section ? section : elf_file_section(file, ".data.rel.ro.gopclntab");
	g_autoptr(GBytes) bytes = elf_file_contents(file, section);
	ByteReader all = byte_reader_of(bytes);
	struct {
		uint32_t magic, sizes;
		uint64_t function_count, file_count, text_start;
		uint64_t names, units, files, values, functions; /* offsets of the parts */
	} header;
	if (!section || byte_reader_left(&all) < sizeof header)
		return NULL;

	memcpy(&header, all.at, sizeof header);
	if (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20)
		return NULL;
	header.text_start = header.text_start ? header.text_start : find_text_start(file, section);
	if (header.text_start == 0)
		return NULL;
	GoTable table = {
		.bytes = g_steal_pointer(&bytes),
		.function_count = MIN(header.function_count, byte_reader_left(&all) / PAIR_BYTES),
		.text_start = header.text_start,
		.names = byte_reader_from(all, header.names),
		.values = byte_reader_from(all, header.values),
		.functions = byte_reader_from(all, header.functions),
		.flags_offset = header.magic == MAGIC_GO_1_18 ? FLAGS_OFFSET_GO_1_18 : FLAGS_OFFSET_GO_1_20,
	};
	return g_memdup2(&table, sizeof table);
}

void go_table_free(GoTable *table)
{
	if (table)
		g_bytes_unref(table->bytes);
	g_free(table);
}

bool go_table_function(const GoTable *table, uint64_t index, GoFunction *function)
{
	ByteReader pairs = byte_reader_from(table->functions, index * PAIR_BYTES);
	uint64_t start = byte_reader_fixed(&pairs, 4);
	ByteReader record = byte_reader_from(table->functions, byte_reader_fixed(&pairs, 4));
	uint64_t end = byte_reader_fixed(&pairs, 4); /* one more offset follows the last pair */
	ByteReader flags = byte_reader_from(record, table->flags_offset);
	uint64_t flag = byte_reader_fixed(&flags, 1);

	if (pairs.overrun || flags.overrun || end < start || byte_reader_fixed(&record, 4) != start)
		return false;
	*function = (GoFunction){
		.start = table->text_start + start,
		.end = table->text_start + end,
		.name = (uint32_t)byte_reader_fixed(&record, 4),
		.outermost = flag & FLAG_TOP_FRAME,
		.switches_stack = flag & FLAG_WRITES_SP,
	};
	ByteReader name = byte_reader_from(table->names, function->name);
	function->interrupts = byte_reader_left(&name) >= sizeof preemption &&
	                       memcmp(name.at, preemption, sizeof preemption) == 0;
	byte_reader_take(&record, 8); /* its arguments' size, and where its deferred calls return */
	function->frame_sizes = (uint32_t)byte_reader_fixed(&record, 4);
	return true;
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

/* The sizes are pairs: a change of value, in zigzag form, and the bytes of code it holds for. */
int32_t go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address)
{
	ByteReader pairs = byte_reader_from(table->values, function->frame_sizes);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = function->start; function->frame_sizes != 0 && !pairs.overrun;) {
		uint32_t change = (uint32_t)byte_reader_leb(&pairs, false);
		if (change == 0)
			break;
		value += (change >> 1) ^ -(change & 1);
		end += byte_reader_leb(&pairs, false);
		if (address < end)
			return MAX((int32_t)value, -1);
	}
	return -1;
}
