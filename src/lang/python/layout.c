#include "lang/python/layout.h"

#include <string.h>

#include "arch/registers.h"

#define PLAIN_OBJECTS(shared_keys) .object = { 8, 16, 32, 24, 24, 168, shared_keys }

enum { FIRST_MINOR = 9, FIRST_MINOR_WITH_TABLE = 13, LAST_MINOR = 14 };

/* CPython keeps these the same in all patch releases of a version. */
static const PyLayout fixed_layouts[] = {
	{ 9, .runtime = { 32, 16, 352 }, .interpreter = { 0, 8, 856 }, .thread = { 8, 16, 176, 24 },
	  .frame = { 24, 32, 104, .globals = 48 }, .code = { 40, 104, 120, 56, 112, .flags = 36 },
	  PLAIN_OBJECTS(0), .string = { 2, 32, 48, 72 }, .gc = { 616, 200 },
	  .function = { 16, 24, 48, 104 }, .type = { 32, 264 } },
	{ 10, .runtime = { 32, 16, 352 }, .interpreter = { 0, 8, 856 }, .thread = { 8, 16, 176, 24 },
	  .frame = { 24, 32, 96, .globals = 48 }, .code = { 40, 104, 120, 56, 112, .flags = 36 },
	  PLAIN_OBJECTS(0), .string = { 2, 32, 48, 72 }, .gc = { 616, 200 },
	  .function = { 48, 16, 72, 40 }, .type = { 32, 264 } },
	{ 11, .runtime = { 40, 24, 360 }, .interpreter = { 0, 16, 888 }, .thread = { 8, 16, 152, 56 },
	  .cframe = { 8, 16, 336 }, .frame = { 48, 32, 56 },
	  .code = { 72, 112, 136, 24, 128, .bytecode = 184 }, PLAIN_OBJECTS(872),
	  .string = { 2, 32, 48, 72 }, .gc = { 648, 200 } },
	{ 12, .runtime = { 40, 24 }, .interpreter = { 0, 72, 944, 384 }, .thread = { 8, 16, 136, 56 },
	  .cframe = { 0, 8, 272 }, .frame = { 8, 0, 56, 70 },
	  .code = { 68, 112, 136, 24, 128, 92, 192 }, PLAIN_OBJECTS(880), .string = { 2, 32, 40, 56 },
	  .gc = { 112, 200 } },
};

const PyLayout *py_layout_of_version(int minor)
{
	bool is_fixed = minor >= FIRST_MINOR && minor < FIRST_MINOR_WITH_TABLE;

	return is_fixed ? &fixed_layouts[minor - FIRST_MINOR] : NULL;
}

/* Where _Py_DebugOffsets has one of our offsets, in words, for 3.13 and 3.14. */
typedef struct {
	size_t member;
	uint8_t words[LAST_MINOR - FIRST_MINOR_WITH_TABLE + 1];
} TableEntry;

#define MEMBER(name) offsetof(PyLayout, name)

static const TableEntry table_entries[] = {
	{ MEMBER(runtime.interpreters), { 5, 5 } },  { MEMBER(runtime.finalizing), { 4, 4 } },
	{ MEMBER(interpreter.next), { 8, 8 } },      { MEMBER(interpreter.threads), { 9, 9 } },
	{ MEMBER(interpreter.modules), { 11, 12 } }, { MEMBER(interpreter.gil), { 14, 15 } },
	{ MEMBER(thread.next), { 21, 24 } },         { MEMBER(thread.interpreter), { 22, 25 } },
	{ MEMBER(thread.frame), { 23, 26 } },        { MEMBER(thread.pthread), { 24, 27 } },
	{ MEMBER(frame.previous), { 29, 32 } },      { MEMBER(frame.code), { 30, 33 } },
	{ MEMBER(frame.instruction), { 31, 34 } },   { MEMBER(frame.owner), { 33, 36 } },
	{ MEMBER(frame.copy_index), { 0, 38 } },     { MEMBER(code.file), { 35, 40 } },
	{ MEMBER(code.name), { 37, 42 } },           { MEMBER(code.lines), { 38, 43 } },
	{ MEMBER(code.first_line), { 39, 44 } },     { MEMBER(code.bytecode), { 43, 48 } },
	{ MEMBER(code.copies), { 0, 49 } },          { MEMBER(object.type), { 45, 51 } },
	{ MEMBER(object.type_name), { 47, 53 } },    { MEMBER(object.type_flags), { 49, 55 } },
	{ MEMBER(object.items), { 51, 57 } },        { MEMBER(object.length), { 52, 58 } },
	{ MEMBER(object.bytes), { 66, 76 } },        { MEMBER(string.state), { 68, 78 } },
	{ MEMBER(string.ascii_text), { 70, 80 } },   { MEMBER(gc.state), { 10, 11 } },
	{ MEMBER(gc.collecting), { 72, 82 } },
};

enum { TABLE_COOKIE, TABLE_VERSION, TABLE_FREE_THREADED, TABLE_WORDS = 83 };

/* The minor version in a PY_VERSION_HEX. 0 for an alpha or a beta, whose layout is not final. */
static int minor_of(uint64_t version)
{
	enum { RELEASE_CANDIDATE = 0xc };

	return version >> 24 == 3 && (version >> 4 & 0xf) >= RELEASE_CANDIDATE
	           ? (int)(version >> 16 & 0xff)
	           : 0;
}

/* The table lacks these, but each lies at a fixed distance from a field that it has. */
static void derive_offsets(PyLayout *layout)
{
	enum { FIRST_LINE_TO_VERSION = 24, UTF8_FIELDS_BYTES = 16, FLAGS_TO_SHARED_KEYS = 712 };

	layout->code.constants = layout->object.length + WORD_BYTES;
	layout->code.version = layout->code.first_line + FIRST_LINE_TO_VERSION;
	layout->object.shared_keys = layout->object.type_flags + FLAGS_TO_SHARED_KEYS;
	layout->string.compact_text = layout->string.ascii_text + UTF8_FIELDS_BYTES;
	layout->string.kind_bit = layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
}

bool py_layout_parse(const void *table, size_t size, PyLayout *layout)
{
	enum { OFFSET_MOST = 1 << 20, LAST_INCREMENTAL_PATCH = 4 };
	uint64_t words[TABLE_WORDS];
	if (size < sizeof words || memcmp(table, "xdebugpy", sizeof *words) != 0)
		return false;

	memcpy(words, table, sizeof words);
	*layout = (PyLayout){ minor_of(words[TABLE_VERSION]),
		                  .is_free_threaded = words[TABLE_FREE_THREADED] != 0 };
	if (layout->minor < FIRST_MINOR_WITH_TABLE || layout->minor > LAST_MINOR)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(table_entries); i++) {
		uint8_t word = table_entries[i].words[layout->minor - FIRST_MINOR_WITH_TABLE];
		uint32_t offset = word ? (uint32_t)MIN(words[word], OFFSET_MOST) : 0;

		if (offset == OFFSET_MOST)
			return false;
		memcpy((char *)layout + table_entries[i].member, &offset, sizeof offset);
	}
	derive_offsets(layout);
	layout->has_incremental_gc = layout->minor == 14 && !layout->is_free_threaded &&
	                             (uint8_t)(words[TABLE_VERSION] >> 8) <= LAST_INCREMENTAL_PATCH;
	return true;
}

uint64_t py_layout_find_runtime(const ElfFile *file)
{
	const ElfSection *section = elf_file_section(file, ".PyRuntime");
	if (section)
		return section->header.sh_addr;
	/* 3.9 has no such section. A program without dynamic symbols may still have others. */
	bool may_have = elf_file_exports(file, "_PyRuntime") || !elf_file_section(file, ".dynsym");

	return may_have ? elf_file_find_variable(file, "_PyRuntime") : 0;
}

/* Py_Version came with 3.11. The two versions before are known by types that they added. */
static int find_minor(const ElfFile *file)
{
	uint64_t address = elf_file_find_variable(file, "Py_Version");
	g_autoptr(GBytes) version = address ? elf_file_image(file, address, WORD_BYTES) : NULL;
	uint64_t value = 0;

	if (version && g_bytes_get_size(version) == sizeof value)
		memcpy(&value, g_bytes_get_data(version, NULL), sizeof value);
	if (address)
		return minor_of(value);
	if (elf_file_find_variable(file, "PyExc_EncodingWarning"))
		return 10;
	return elf_file_find_variable(file, "Py_GenericAliasType") ? 9 : 0;
}

PyBuild py_layout_find(const ElfFile *file, PyLayout *layout)
{
	g_autoptr(GBytes) table =
	    elf_file_image(file, py_layout_find_runtime(file), (uint64_t)TABLE_WORDS * WORD_BYTES);
	if (table && py_layout_parse(g_bytes_get_data(table, NULL), g_bytes_get_size(table), layout))
		return PY_BUILD_KNOWN;
	const PyLayout *fixed = py_layout_of_version(find_minor(file));

	if (!fixed)
		return PY_BUILD_UNKNOWN_VERSION;
	if (elf_file_exports(file, "PyModule_Create2TraceRefs"))
		return PY_BUILD_TRACES_REFERENCES;
	*layout = *fixed;
	return PY_BUILD_KNOWN;
}
