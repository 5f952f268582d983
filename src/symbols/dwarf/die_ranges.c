#include "symbols/dwarf/die_ranges.h"

#include <dwarf.h>

#include "module/byte_reader.h"
#include "symbols/base/range_map.h"

enum { ADDRESS_SIZE = 8, LIST_HEADER_AFTER_LENGTH = 8 };

typedef struct {
	const CompileUnit *unit;
	GArray *map;
	uint64_t value;
	uint64_t base;
	bool base_is_live;
} RangeDecoder;

static ByteReader section_at(const CompileUnit *unit, SectionKind kind, uint64_t offset)
{
	return byte_reader_from(byte_reader_of(unit->list->sections.bytes[kind]), offset);
}

static uint64_t indexed_address(const CompileUnit *unit, uint64_t index)
{
	const CompileUnit *skeleton = unit->skeleton;
	ByteReader entry = section_at(skeleton, SECTION_ADDR,
	                              skeleton->header.root.addr_base.number + index * ADDRESS_SIZE);

	return byte_reader_fixed(&entry, ADDRESS_SIZE);
}

uint64_t die_address(const CompileUnit *unit, DieValue value)
{
	return value.kind == VALUE_INDEX ? indexed_address(unit, value.number) : value.number;
}

/* Linkers move discarded code to 0, 1, -1 or -2, none of which is in a section of code. */
static void add(const RangeDecoder *decoder, uint64_t start, uint64_t end)
{
	if (range_map_find(decoder->unit->list->code, start))
		range_map_add(decoder->map, start, end, decoder->value);
}

/* Offsets from a discarded base could otherwise reach into live code. */
static void set_base(RangeDecoder *decoder, uint64_t base, bool zero_is_live)
{
	decoder->base = base;
	decoder->base_is_live =
	    (base == 0 && zero_is_live) || range_map_find(decoder->unit->list->code, base);
}

static void add_from_base(const RangeDecoder *decoder, uint64_t start, uint64_t end)
{
	if (decoder->base_is_live)
		add(decoder, decoder->base + start, decoder->base + end);
}

static void decode_dwarf4(RangeDecoder *decoder, uint64_t offset)
{
	const CompileUnit *unit = decoder->unit, *skeleton = unit->skeleton;
	uint64_t shift = unit == skeleton ? 0 : skeleton->header.root.split_ranges_base.number;
	ByteReader list = section_at(skeleton, SECTION_RANGES, offset + shift);

	for (;;) {
		uint64_t start = byte_reader_fixed(&list, ADDRESS_SIZE),
		         end = byte_reader_fixed(&list, ADDRESS_SIZE);
		if (list.overrun || (start == 0 && end == 0))
			return;
		if (start == UINT64_MAX)
			set_base(decoder, end, true); /* LLVM returns to absolute addresses this way */
		else
			add_from_base(decoder, start, end);
	}
}

static uint64_t take_address(const RangeDecoder *decoder, ByteReader *list, bool indexed)
{
	return indexed ? indexed_address(decoder->unit, byte_reader_leb(list, false))
	               : byte_reader_fixed(list, ADDRESS_SIZE);
}

static void decode_dwarf5(RangeDecoder *decoder, uint64_t offset)
{
	ByteReader list = section_at(decoder->unit, SECTION_RNGLISTS, offset);

	for (;;) {
		uint64_t kind = byte_reader_fixed(&list, 1), start = 0;
		bool indexed = kind < DW_RLE_offset_pair;
		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			set_base(decoder, take_address(decoder, &list, indexed), false);
			break;
		case DW_RLE_startx_endx:
		case DW_RLE_start_end:
			start = take_address(decoder, &list, indexed);
			add(decoder, start, take_address(decoder, &list, indexed));
			break;
		case DW_RLE_startx_length:
		case DW_RLE_start_length:
			start = take_address(decoder, &list, indexed);
			add(decoder, start, start + byte_reader_leb(&list, false));
			break;
		case DW_RLE_offset_pair:
			start = byte_reader_leb(&list, false);
			add_from_base(decoder, start, byte_reader_leb(&list, false));
			break;
		default:
			return;
		}
	}
}

static uint64_t list_offset(const CompileUnit *unit, DieValue ranges)
{
	if (ranges.kind != VALUE_INDEX)
		return ranges.number;
	size_t size = unit->header.offset_size == 8 ? 8 : 4;
	/* A split unit has its section to itself: the table of offsets follows the one header. */
	uint64_t base = unit->list->sections.split ? (size == 8 ? 12 : 4) + LIST_HEADER_AFTER_LENGTH
	                                           : unit->header.root.rnglists_base.number;
	ByteReader entry = section_at(unit, SECTION_RNGLISTS, base + ranges.number * size);

	return base + byte_reader_fixed(&entry, size);
}

void die_add_ranges(const CompileUnit *unit, const Die *die, GArray *map, uint64_t value)
{
	RangeDecoder decoder = { .unit = unit, .map = map, .value = value };

	if (die->ranges.kind != VALUE_ABSENT) {
		set_base(&decoder, die_address(unit, unit->skeleton->header.root.low_pc), true);
		if (unit->header.version >= 5)
			decode_dwarf5(&decoder, list_offset(unit, die->ranges));
		else
			decode_dwarf4(&decoder, die->ranges.number);
	} else if (die->low_pc.kind != VALUE_ABSENT) {
		uint64_t start = die_address(unit, die->low_pc), end = die_address(unit, die->high_pc);
		add(&decoder, start, die->high_pc.kind == VALUE_NUMBER ? start + end : end);
	}
}
