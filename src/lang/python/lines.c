#include "lang/python/lines.h"

#include "module/byte_reader.h"

/* 3.9: pairs of an advance in the bytecode, and the advance in lines that takes effect there. */
static int64_t advance_by_starts(ByteReader table, int64_t offset)
{
	int64_t lines = 0;

	while (byte_reader_left(&table) >= 2 && (offset -= (int64_t)byte_reader_fixed(&table, 1)) >= 0)
		lines += (int8_t)byte_reader_fixed(&table, 1);
	return lines;
}

/* 3.10: pairs of the size of a range, and the advance to its line. */
static int64_t advance_by_ranges(ByteReader table, int64_t offset)
{
	int64_t lines = 0;

	while (byte_reader_left(&table) >= 2 && offset >= 0) {
		offset -= (int64_t)byte_reader_fixed(&table, 1);
		uint64_t advance = byte_reader_fixed(&table, 1);
		lines += (int8_t)advance == INT8_MIN ? 0 : (int8_t)advance; /* that means no line */
	}
	return lines;
}

/* Six bits in each byte, the lowest first. The lowest of all is the sign. */
static int64_t read_signed(ByteReader *table)
{
	enum { BITS = 6, MORE = 1 << BITS };
	uint64_t value = 0, byte = MORE;

	for (int shift = 0; (byte & MORE) && shift < 32; shift += BITS) {
		byte = byte_reader_fixed(table, 1);
		value |= (byte & (MORE - 1)) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: only the first byte of an entry has its top bit set. That byte also holds the entry's
 * form, and for how many two-byte units it stands. */
static int64_t advance_by_locations(ByteReader table, int64_t offset)
{
	enum { FORM_SAME_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG, STARTS_ENTRY = 0x80 };
	int64_t lines = 0;

	while (byte_reader_left(&table) > 0 && offset >= 0) {
		int byte = (int)byte_reader_fixed(&table, 1), form = byte >> 3 & 0xf;
		if (!(byte & STARTS_ENTRY))
			continue;

		offset -= 2L * ((byte & 7) + 1);
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			lines += read_signed(&table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			lines += form - FORM_SAME_LINE;
	}
	return lines;
}

uint32_t py_lines_find(int minor, GBytes *table, uint32_t first_line, int32_t offset)
{
	ByteReader bytes = byte_reader_of(table);
	int64_t line = first_line + (minor == 9    ? advance_by_starts(bytes, offset)
	                             : minor == 10 ? advance_by_ranges(bytes, offset)
	                                           : advance_by_locations(bytes, offset));

	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
