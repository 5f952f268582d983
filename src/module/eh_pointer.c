#include "module/eh_pointer.h"

#include <elf.h>

uint64_t eh_pointer_read(ByteReader *reader, uint8_t encoding, uint64_t here)
{
	bool is_signed = encoding & POINTER_SIGNED;
	uint64_t value = 0;

	switch (encoding & POINTER_SIZE_MASK) {
	case POINTER_NATIVE:
	case POINTER_8_BYTES:
		value = byte_reader_fixed(reader, 8);
		break;
	case POINTER_4_BYTES:
		value = byte_reader_fixed(reader, 4);
		value = is_signed ? (uint64_t)(int32_t)value : value;
		break;
	case POINTER_2_BYTES:
		value = byte_reader_fixed(reader, 2);
		value = is_signed ? (uint64_t)(int16_t)value : value;
		break;
	case POINTER_LEB:
		value = byte_reader_leb(reader, is_signed);
		break;
	default:
		reader->overrun = true;
	}
	return value && (encoding & POINTER_BASE_MASK) == POINTER_FROM_HERE ? here + value : value;
}

/* In a file that can be loaded anywhere, an absolute address is left for the loader to fill in. */
bool eh_pointer_is_known(uint8_t encoding, uint16_t file_type)
{
	int base = encoding & ~POINTER_FORMAT_MASK;

	return base == POINTER_FROM_HERE || (base == 0 && file_type == ET_EXEC);
}
