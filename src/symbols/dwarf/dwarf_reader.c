#include "symbols/dwarf/dwarf_reader.h"

#include <dwarf.h>
#include <libdwarf.h>

#include "module/byte_reader.h"

/* Bounds the recursion on a hostile file; real nesting stays in the hundreds. */
enum { WALK_MAX_DEPTH = 2000 };

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a Access;
typedef Dwarf_Unsigned SectionIndex;
typedef Dwarf_Small ByteOrder;
#else
typedef Dwarf_Obj_Access_Interface Access;
typedef Dwarf_Half SectionIndex;
typedef Dwarf_Endianness ByteOrder;
#endif

struct DwarfReader {
	const Sections *sections;
	Access access;
	Dwarf_Debug debug;
	Dwarf_Error error;
	bool has_supplement;
	unsigned failures;
	uint64_t next_unit;
};

struct DieCursor {
	DwarfReader *reader;
	Dwarf_Die die;
};

/* libdwarf's own loader refuses zstd and tightly packed zlib, so we give it sections from memory.
 * As in ELF, they are numbered from 1. It does not get .debug_rnglists: die_ranges.c reads those,
 * and libdwarf frees damaged ones twice. */
static GBytes *section_bytes(const DwarfReader *reader, SectionIndex index)
{
	bool is_shown = index > 0 && index <= SECTION_COUNT && index - 1 != SECTION_RNGLISTS;

	return is_shown ? reader->sections->bytes[index - 1] : NULL;
}

static const char *section_label(const DwarfReader *reader, SectionIndex index)
{
	return section_bytes(reader, index)
	           ? section_name((SectionKind)(index - 1), reader->sections->split)
	           : "";
}

static Dwarf_Unsigned section_size(const DwarfReader *reader, SectionIndex index)
{
	GBytes *bytes = section_bytes(reader, index);

	return bytes ? g_bytes_get_size(bytes) : 0;
}

static int load_section(void *reader, SectionIndex index, Dwarf_Small **data,
                        G_GNUC_UNUSED int *error)
{
	GBytes *bytes = section_bytes(reader, index);
	if (!bytes)
		return DW_DLV_NO_ENTRY;

	/* libdwarf writes to a section only to relocate it, and has no method for that here. */
	*data = (Dwarf_Small *)(uintptr_t)g_bytes_get_data(bytes, NULL);
	return DW_DLV_OK;
}

static Dwarf_Unsigned count_sections(G_GNUC_UNUSED void *reader)
{
	return SECTION_COUNT + 1;
}

static Dwarf_Small length_size(G_GNUC_UNUSED void *reader)
{
	return sizeof(uint32_t);
}

static Dwarf_Small pointer_size(G_GNUC_UNUSED void *reader)
{
	return sizeof(uint64_t);
}

#ifdef DW_LIBDWARF_VERSION_MAJOR

static ByteOrder byte_order(G_GNUC_UNUSED void *reader)
{
	return DW_END_little;
}

static int describe_section(void *reader, SectionIndex index, Dwarf_Obj_Access_Section_a *section,
                            G_GNUC_UNUSED int *error)
{
	*section = (Dwarf_Obj_Access_Section_a){ .as_name = section_label(reader, index),
		                                     .as_type = SHT_PROGBITS,
		                                     .as_size = section_size(reader, index) };
	return DW_DLV_OK;
}

static Dwarf_Unsigned file_size(void *reader)
{
	Dwarf_Unsigned size = sizeof(Elf64_Ehdr);

	for (SectionIndex index = 1; index <= SECTION_COUNT; index++)
		size += section_size(reader, index);
	return size;
}

static const Dwarf_Obj_Access_Methods_a methods = {
	.om_get_section_info = describe_section,
	.om_get_byte_order = byte_order,
	.om_get_length_size = length_size,
	.om_get_pointer_size = pointer_size,
	.om_get_filesize = file_size,
	.om_get_section_count = count_sections,
	.om_load_section = load_section,
};

static void finish(DwarfReader *reader)
{
	dwarf_object_finish(reader->debug);
}

#else

static ByteOrder byte_order(G_GNUC_UNUSED void *reader)
{
	return DW_OBJECT_LSB;
}

static int describe_section(void *reader, SectionIndex index, Dwarf_Obj_Access_Section *section,
                            G_GNUC_UNUSED int *error)
{
	*section = (Dwarf_Obj_Access_Section){ .name = section_label(reader, index),
		                                   .type = SHT_PROGBITS,
		                                   .size = section_size(reader, index) };
	return DW_DLV_OK;
}

static const Dwarf_Obj_Access_Methods methods = {
	.get_section_info = describe_section,
	.get_byte_order = byte_order,
	.get_length_size = length_size,
	.get_pointer_size = pointer_size,
	.get_section_count = count_sections,
	.load_section = load_section,
};

static void finish(DwarfReader *reader)
{
	dwarf_object_finish(reader->debug, &reader->error);
}

#endif

/* Every call's result passes through here, so that failures are counted and freed. */
static bool ok(DwarfReader *reader, int result)
{
	if (result == DW_DLV_ERROR) {
		reader->failures++;
		dwarf_dealloc_error(reader->debug, reader->error);
		reader->error = NULL;
	}
	return result == DW_DLV_OK;
}

DwarfReader *dwarf_reader_new(const Sections *sections, DwarfReader *supplement)
{
	DwarfReader *reader = g_new0(DwarfReader, 1);

	/* We free everything as we go. Having libdwarf track it too would take a third of the time. */
	dwarf_set_de_alloc_flag(false);
	reader->sections = sections;
	reader->access = (Access){ reader, &methods };
	if (!ok(reader, dwarf_object_init_b(&reader->access, NULL, NULL, DW_GROUPNUMBER_ANY,
	                                    &reader->debug, &reader->error))) {
		g_free(reader);
		return NULL;
	}
	reader->has_supplement =
	    supplement &&
	    ok(reader, dwarf_set_tied_dbg(reader->debug, supplement->debug, &reader->error));
	return reader;
}

void dwarf_reader_free(DwarfReader *reader)
{
	if (!reader)
		return;
	finish(reader);
	g_free(reader);
}

unsigned dwarf_reader_failures(const DwarfReader *reader)
{
	return reader->failures;
}

static const char *read_string(DwarfReader *reader, Dwarf_Attribute attribute, Dwarf_Half form)
{
	char *text = NULL;

	if ((form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup) && !reader->has_supplement)
		return NULL;
	return ok(reader, dwarf_formstring(attribute, &text, &reader->error)) && *text ? text : NULL;
}

/* libdwarf 20210528 knows only the size of DWARF 5's references into a supplement. */
static DieValue read_supplement_reference(const DieCursor *cursor, Dwarf_Attribute attribute,
                                          size_t size)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Off offset = 0;
	if (!ok(reader, dwarf_attr_offset(cursor->die, attribute, &offset, &reader->error)))
		return (DieValue){ VALUE_ABSENT, 0 };
	ByteReader value =
	    byte_reader_from(byte_reader_of(reader->sections->bytes[SECTION_INFO]), offset);

	return (DieValue){ VALUE_IN_SUPPLEMENT, byte_reader_fixed(&value, size) };
}

static DieValue read_value(const DieCursor *cursor, Dwarf_Attribute attribute, Dwarf_Half form)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Error *error = &reader->error;
	ValueKind kind = VALUE_NUMBER;
	Dwarf_Unsigned number = 0;
	Dwarf_Signed constant = 0;
	Dwarf_Bool flag = 0;
	int result = DW_DLV_NO_ENTRY;

	if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		return read_supplement_reference(cursor, attribute, form == DW_FORM_ref_sup4 ? 4 : 8);
	if (form == DW_FORM_addr) {
		kind = VALUE_ADDRESS;
		result = dwarf_formaddr(attribute, &number, error);
	} else if (dwarf_addr_form_is_indexed(form)) {
		kind = VALUE_INDEX;
		result = dwarf_get_debug_addr_index(attribute, &number, error);
	} else if (form == DW_FORM_GNU_ref_alt) {
		kind = VALUE_IN_SUPPLEMENT;
		result = dwarf_global_formref(attribute, &number, error);
	} else if (form == DW_FORM_sec_offset ||
	           (form >= DW_FORM_ref_addr && form <= DW_FORM_ref_udata)) {
		result = dwarf_global_formref(attribute, &number, error);
	} else if (form == DW_FORM_flag || form == DW_FORM_flag_present) {
		result = dwarf_formflag(attribute, &flag, error);
		number = flag != 0;
	} else if (form == DW_FORM_sdata || form == DW_FORM_implicit_const) {
		result = dwarf_formsdata(attribute, &constant, error);
		number = (Dwarf_Unsigned)constant;
	} else if (form != DW_FORM_ref_sig8) {
		kind = form == DW_FORM_rnglistx ? VALUE_INDEX : VALUE_NUMBER;
		result = dwarf_formudata(attribute, &number, error);
	}
	return ok(reader, result) ? (DieValue){ kind, number } : (DieValue){ VALUE_ABSENT, 0 };
}

static const struct {
	Dwarf_Half attribute;
	bool is_string;
	size_t offset;
} fields[] = {
	{ DW_AT_name, true, offsetof(Die, name) },
	{ DW_AT_linkage_name, true, offsetof(Die, linkage_name) },
	{ DW_AT_MIPS_linkage_name, true, offsetof(Die, linkage_name) },
	{ DW_AT_comp_dir, true, offsetof(Die, comp_dir) },
	{ DW_AT_dwo_name, true, offsetof(Die, dwo_name) },
	{ DW_AT_GNU_dwo_name, true, offsetof(Die, dwo_name) },
	{ DW_AT_low_pc, false, offsetof(Die, low_pc) },
	{ DW_AT_high_pc, false, offsetof(Die, high_pc) },
	{ DW_AT_ranges, false, offsetof(Die, ranges) },
	{ DW_AT_abstract_origin, false, offsetof(Die, origin) },
	{ DW_AT_specification, false, offsetof(Die, origin) },
	{ DW_AT_call_origin, false, offsetof(Die, origin) },
	{ DW_AT_call_return_pc, false, offsetof(Die, return_pc) },
	{ DW_AT_decl_file, false, offsetof(Die, decl_file) },
	{ DW_AT_decl_line, false, offsetof(Die, decl_line) },
	{ DW_AT_call_file, false, offsetof(Die, call_file) },
	{ DW_AT_call_line, false, offsetof(Die, call_line) },
	{ DW_AT_external, false, offsetof(Die, external) },
	{ DW_AT_artificial, false, offsetof(Die, artificial) },
	{ DW_AT_type, false, offsetof(Die, type) },
	{ DW_AT_language, false, offsetof(Die, language) },
	{ DW_AT_stmt_list, false, offsetof(Die, stmt_list) },
	{ DW_AT_addr_base, false, offsetof(Die, addr_base) },
	{ DW_AT_GNU_addr_base, false, offsetof(Die, addr_base) },
	{ DW_AT_rnglists_base, false, offsetof(Die, rnglists_base) },
	{ DW_AT_GNU_ranges_base, false, offsetof(Die, split_ranges_base) },
	{ DW_AT_GNU_dwo_id, false, offsetof(Die, dwo_id) },
};

static void read_attribute(const DieCursor *cursor, Dwarf_Attribute attribute, Die *die)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Half name = 0, form = 0;

	ok(reader, dwarf_whatattr(attribute, &name, &reader->error));
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		if (fields[i].attribute != name ||
		    !ok(reader, dwarf_whatform(attribute, &form, &reader->error)))
			continue;
		void *field = (char *)die + fields[i].offset;
		if (fields[i].is_string)
			*(const char **)field = read_string(reader, attribute, form);
		else
			*(DieValue *)field = read_value(cursor, attribute, form);
	}
}

static bool read_position(const DieCursor *cursor, uint64_t *offset, unsigned *tag)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Off found_offset = 0;
	Dwarf_Half found_tag = 0;
	bool found = ok(reader, dwarf_dieoffset(cursor->die, &found_offset, &reader->error)) &&
	             ok(reader, dwarf_tag(cursor->die, &found_tag, &reader->error));

	*offset = found_offset;
	*tag = found_tag;
	return found;
}

bool die_cursor_has(const DieCursor *cursor, uint16_t attribute)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Bool found = 0;

	return ok(reader, dwarf_hasattr(cursor->die, attribute, &found, &reader->error)) && found;
}

bool die_cursor_has_code(const DieCursor *cursor)
{
	return die_cursor_has(cursor, DW_AT_low_pc) || die_cursor_has(cursor, DW_AT_ranges);
}

void die_cursor_read(const DieCursor *cursor, Die *die)
{
	DwarfReader *reader = cursor->reader;
	Dwarf_Attribute *attributes = NULL;
	Dwarf_Signed count = 0;

	*die = (Die){ 0 };
	if (!read_position(cursor, &die->offset, &die->tag) ||
	    !ok(reader, dwarf_attrlist(cursor->die, &attributes, &count, &reader->error)))
		return;
	for (Dwarf_Signed i = 0; i < count; i++) {
		read_attribute(cursor, attributes[i], die);
		dwarf_dealloc_attribute(attributes[i]);
	}
	dwarf_dealloc(reader->debug, attributes, DW_DLA_LIST);
}

bool dwarf_reader_next_unit(DwarfReader *reader, UnitHeader *unit)
{
	Dwarf_Half version = 0, address_size = 0, offset_size = 0, extension_size = 0, type = 0;
	Dwarf_Unsigned length = 0, abbreviations = 0, type_offset = 0, end = 0;
	Dwarf_Sig8 id = { 0 };
	DieCursor root = { reader, NULL };

	if (!ok(reader, dwarf_next_cu_header_d(reader->debug, true, &length, &version, &abbreviations,
	                                       &address_size, &offset_size, &extension_size, &id,
	                                       &type_offset, &end, &type, &reader->error)) ||
	    end <= reader->next_unit)
		return false;
	*unit = (UnitHeader){ reader->next_unit, end, version, offset_size, { 0 } };
	reader->next_unit = end;
	if (!ok(reader, dwarf_siblingof_b(reader->debug, NULL, true, &root.die, &reader->error)))
		return true;
	die_cursor_read(&root, &unit->root);
	dwarf_dealloc_die(root.die);
	if (version >= 5 && (type == DW_UT_skeleton || type == DW_UT_split_compile)) {
		unit->root.dwo_id.kind = VALUE_NUMBER;
		memcpy(&unit->root.dwo_id.number, &id, sizeof id);
	}
	return true;
}

static Dwarf_Die die_at(DwarfReader *reader, uint64_t offset)
{
	Dwarf_Die die = NULL;

	return ok(reader, dwarf_offdie_b(reader->debug, offset, true, &die, &reader->error)) ? die
	                                                                                     : NULL;
}

bool dwarf_reader_entry(DwarfReader *reader, uint64_t offset, Die *die)
{
	DieCursor cursor = { reader, die_at(reader, offset) };
	if (!cursor.die)
		return false;

	die_cursor_read(&cursor, die);
	dwarf_dealloc_die(cursor.die);
	return true;
}

typedef struct {
	DwarfReader *reader;
	DieVisitor *visit;
	void *context;
	uint64_t last_offset; /* a damaged sibling link must not lead back */
} DieWalk;

static void walk_children(DieWalk *walk, Dwarf_Die parent, unsigned depth)
{
	DwarfReader *reader = walk->reader;
	DieCursor cursor = { reader, NULL };
	bool more = ok(reader, dwarf_child(parent, &cursor.die, &reader->error));

	while (more) {
		Dwarf_Die next = NULL;
		uint64_t offset = 0;
		unsigned tag = 0;

		more = read_position(&cursor, &offset, &tag) && offset > walk->last_offset &&
		       depth < WALK_MAX_DEPTH;
		if (more) {
			walk->last_offset = offset;
			if (walk->visit(&cursor, offset, tag, depth, walk->context))
				walk_children(walk, cursor.die, depth + 1);
			more = ok(reader,
			          dwarf_siblingof_b(reader->debug, cursor.die, true, &next, &reader->error));
		} else {
			reader->failures++;
		}
		dwarf_dealloc_die(cursor.die);
		cursor.die = next;
	}
}

void dwarf_reader_walk(DwarfReader *reader, uint64_t offset, DieVisitor *visit, void *context)
{
	DieWalk walk = { reader, visit, context, offset };
	Dwarf_Die top = die_at(reader, offset);
	if (!top)
		return;

	walk_children(&walk, top, 0);
	dwarf_dealloc_die(top);
}

/* Once one file of a table has an MD5 all must, so an assembler gives zeros to those without. */
static char *format_md5(const Dwarf_Form_Data16 *digest)
{
	if (!digest || memcmp(digest, &(Dwarf_Form_Data16){ 0 }, sizeof *digest) == 0)
		return NULL;
	return byte_reader_hexadecimal(byte_reader_over(digest, sizeof *digest));
}

/* Directory 0 is the compilation directory, which the caller knows. */
static LineFile read_file(DwarfReader *reader, Dwarf_Line_Context table, Dwarf_Signed number)
{
	const char *name = NULL, *directory = "";
	Dwarf_Unsigned directory_number = 0, time = 0, size = 0;
	Dwarf_Form_Data16 *digest = NULL;

	if (!ok(reader, dwarf_srclines_files_data_b(table, number, &name, &directory_number, &time,
	                                            &size, &digest, &reader->error)) ||
	    !name)
		return (LineFile){ 0 };
	if (directory_number != 0 && !g_path_is_absolute(name) &&
	    !ok(reader, dwarf_srclines_include_dir_data(table, (Dwarf_Signed)directory_number,
	                                                &directory, &reader->error)))
		return (LineFile){ 0 };
	return (LineFile){ g_build_filename(directory, name, NULL), format_md5(digest) };
}

static void read_files(DwarfReader *reader, Dwarf_Line_Context table, GArray *files)
{
	Dwarf_Signed first = 0, count = 0, end = 0;
	if (!ok(reader, dwarf_srclines_files_indexes(table, &first, &count, &end, &reader->error)))
		return;

	for (Dwarf_Signed number = 0; number < end; number++) {
		LineFile file = number < first ? (LineFile){ 0 } : read_file(reader, table, number);
		g_array_append_val(files, file);
	}
}

static void read_rows(DwarfReader *reader, Dwarf_Line_Context table, GArray *rows)
{
	Dwarf_Line *lines = NULL;
	Dwarf_Signed count = 0;
	Dwarf_Error *error = &reader->error;

	if (!ok(reader, dwarf_srclines_from_linecontext(table, &lines, &count, error)))
		return;
	for (Dwarf_Signed i = 0; i < count; i++) {
		Dwarf_Unsigned address = 0, file = 0, line = 0, column = 0;
		if (!ok(reader, dwarf_lineaddr(lines[i], &address, error)) ||
		    !ok(reader, dwarf_line_srcfileno(lines[i], &file, error)) ||
		    !ok(reader, dwarf_lineno(lines[i], &line, error)) ||
		    !ok(reader, dwarf_lineoff_b(lines[i], &column, error)))
			return;
		LineRow row = { address, (uint32_t)file, line & INT32_MAX, false, (uint32_t)column };
		g_array_append_val(rows, row);
	}
}

void dwarf_reader_lines(DwarfReader *reader, uint64_t root_offset, GArray *rows, GArray *files)
{
	Dwarf_Die root = die_at(reader, root_offset);
	Dwarf_Line_Context table = NULL;
	Dwarf_Unsigned version = 0;
	Dwarf_Small table_count = 0;
	if (!root)
		return;

	if (ok(reader, dwarf_srclines_b(root, &version, &table_count, &table, &reader->error))) {
		read_files(reader, table, files);
		read_rows(reader, table, rows);
		dwarf_srclines_dealloc_b(table);
	}
	dwarf_dealloc_die(root);
}
