#include "symbols/dwarf/inline_scan.h"

#include <dwarf.h>

#include "module/byte_reader.h"

enum { ADDRESS_BYTES = 8, CODES_MAX = 1 << 20, VARIES = -1 };

/* The tag and attributes that entries with one abbreviation code share. */
typedef struct {
	guint first, count; /* its part of `fields` */
	int64_t size;       /* the bytes that all its attributes take, or VARIES */
	bool is_call;
	bool defined;
} Abbreviation;

typedef struct {
	uint64_t attribute, form;
} AttributeSpec;

typedef struct {
	const CompileUnit *unit;
	GArray *by_code;
	GArray *fields;
	ByteReader abbreviations; /* those that are yet to be read */
} InlineScan;

static int form_size(const UnitHeader *header, uint64_t form)
{
	/* One more than the size, so that 0 is left for the other forms. */
	static const uint8_t sizes[] = {
		[DW_FORM_flag_present] = 1,
		[DW_FORM_implicit_const] = 1,
		[DW_FORM_data1] = 2,
		[DW_FORM_ref1] = 2,
		[DW_FORM_strx1] = 2,
		[DW_FORM_addrx1] = 2,
		[DW_FORM_flag] = 2,
		[DW_FORM_data2] = 3,
		[DW_FORM_ref2] = 3,
		[DW_FORM_strx2] = 3,
		[DW_FORM_addrx2] = 3,
		[DW_FORM_strx3] = 4,
		[DW_FORM_addrx3] = 4,
		[DW_FORM_data4] = 5,
		[DW_FORM_ref4] = 5,
		[DW_FORM_strx4] = 5,
		[DW_FORM_addrx4] = 5,
		[DW_FORM_ref_sup4] = 5,
		[DW_FORM_data8] = 9,
		[DW_FORM_ref8] = 9,
		[DW_FORM_ref_sig8] = 9,
		[DW_FORM_ref_sup8] = 9,
		[DW_FORM_addr] = ADDRESS_BYTES + 1,
		[DW_FORM_data16] = 17,
	};

	switch (form) {
	case DW_FORM_ref_addr:
		return header->version <= 2 ? ADDRESS_BYTES : (int)header->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return (int)header->offset_size;
	default:
		return form < G_N_ELEMENTS(sizes) ? sizes[form] - 1 : VARIES;
	}
}

/* Skips an attribute. Returns its value if that is a number of up to 64 bits, and otherwise 0. */
static uint64_t take_field(const UnitHeader *header, ByteReader *entries, uint64_t form)
{
	int size = form_size(header, form);
	uint64_t skipped = 0;

	switch (form) {
	case DW_FORM_udata:
	case DW_FORM_sdata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return byte_reader_leb(entries, false);
	case DW_FORM_string:
		skipped = strnlen((const char *)entries->at, byte_reader_left(entries)) + 1;
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		skipped = byte_reader_leb(entries, false);
		break;
	case DW_FORM_block1:
		skipped = byte_reader_fixed(entries, 1);
		break;
	case DW_FORM_block2:
	case DW_FORM_block4:
		skipped = byte_reader_fixed(entries, form == DW_FORM_block2 ? 2 : 4);
		break;
	default:
		if (size != VARIES && size <= (int)sizeof(uint64_t))
			return byte_reader_fixed(entries, (size_t)size);
		skipped = size == VARIES ? UINT64_MAX : (uint64_t)size;
	}
	byte_reader_take(entries, skipped);
	return 0;
}

/* False at the end of the table. */
static bool read_abbreviation(InlineScan *scan)
{
	ByteReader *table = &scan->abbreviations;
	uint64_t code = byte_reader_leb(table, false);
	if (code == 0 || code >= CODES_MAX)
		return false;
	Abbreviation abbreviation = { .first = scan->fields->len, .defined = true };

	abbreviation.is_call = byte_reader_leb(table, false) == DW_TAG_inlined_subroutine;
	byte_reader_take(table, 1); /* whether it has children: they simply follow */
	for (;; abbreviation.count++) {
		AttributeSpec field = { .attribute = byte_reader_leb(table, false) };
		field.form = byte_reader_leb(table, false);
		if (field.form == 0)
			break;
		if (field.form == DW_FORM_implicit_const)
			byte_reader_leb(table, true);
		int size = form_size(&scan->unit->header, field.form);
		abbreviation.size =
		    size == VARIES || abbreviation.size == VARIES ? VARIES : abbreviation.size + size;
		g_array_append_val(scan->fields, field);
	}
	if (code >= scan->by_code->len)
		g_array_set_size(scan->by_code, (guint)code + 1);
	g_array_index(scan->by_code, Abbreviation, code) = abbreviation;
	return !table->overrun;
}

/* Units can share a large table, so it is read only as far as needed. */
static const Abbreviation *find_abbreviation(InlineScan *scan, uint64_t code)
{
	while (code >= scan->by_code->len || !g_array_index(scan->by_code, Abbreviation, code).defined)
		if (!read_abbreviation(scan))
			return NULL;
	return &g_array_index(scan->by_code, Abbreviation, code);
}

static DieRef follow(const CompileUnit *unit, uint64_t form, uint64_t number)
{
	if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		return compile_unit_follow(unit, (DieValue){ VALUE_IN_SUPPLEMENT, number });
	if (form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata)
		return compile_unit_follow(unit, (DieValue){ VALUE_NUMBER, unit->header.start + number });
	return compile_unit_follow(
	    unit, (DieValue){ form == DW_FORM_ref_addr ? VALUE_NUMBER : VALUE_ABSENT, number });
}

static void take_entry(const InlineScan *scan, const Abbreviation *abbreviation,
                       ByteReader *entries, GArray *origins)
{
	for (guint i = 0; i < abbreviation->count; i++) {
		AttributeSpec field = g_array_index(scan->fields, AttributeSpec, abbreviation->first + i);
		if (field.form == DW_FORM_indirect)
			field.form = byte_reader_leb(entries, false);
		uint64_t number = take_field(&scan->unit->header, entries, field.form);
		if (!abbreviation->is_call || field.attribute != DW_AT_abstract_origin || entries->overrun)
			continue;
		DieRef origin = follow(scan->unit, field.form, number);
		if (origin.unit)
			g_array_append_val(origins, origin);
	}
}

/* Returns the unit's entries, and finds its abbreviations. */
static ByteReader open_unit(InlineScan *scan)
{
	const UnitHeader *header = &scan->unit->header;
	const Sections *sections = &scan->unit->list->sections;
	ByteReader info = byte_reader_of(sections->bytes[SECTION_INFO]);
	ByteReader entries = byte_reader_from(info, header->root.offset);
	size_t offset_size = 0;

	byte_reader_take(&info, header->start);
	ByteReader start = byte_reader_record(&info, &offset_size);
	byte_reader_take(&start, header->version >= 5 ? 4 : 2); /* the version; a type and a size */
	scan->abbreviations = byte_reader_of(sections->bytes[SECTION_ABBREV]);
	byte_reader_take(&scan->abbreviations, byte_reader_fixed(&start, offset_size));
	return byte_reader_take(&entries, header->root.offset ? header->end - header->root.offset : 0);
}

void inline_scan_unit(const CompileUnit *unit, GArray *origins)
{
	g_autoptr(GArray) by_code = g_array_new(FALSE, TRUE, sizeof(Abbreviation));
	g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(AttributeSpec));
	InlineScan scan = { unit, by_code, .fields = fields };

	for (ByteReader entries = open_unit(&scan); byte_reader_left(&entries) > 0;) {
		uint64_t code = byte_reader_leb(&entries, false);
		if (code == 0) /* it ends a list of children */
			continue;
		const Abbreviation *abbreviation = find_abbreviation(&scan, code);
		if (!abbreviation)
			return;
		if (abbreviation->is_call || abbreviation->size == VARIES)
			take_entry(&scan, abbreviation, &entries, origins);
		else
			byte_reader_take(&entries, (uint64_t)abbreviation->size);
	}
}
