/* The encoded pointers of .eh_frame and of exception tables. */
#pragma once

#include "module/byte_reader.h"

/* An encoding has a format in its low bits, and above them what the value is relative to. */
enum {
	POINTER_NATIVE = 0x00,
	POINTER_LEB = 0x01,
	POINTER_2_BYTES = 0x02,
	POINTER_4_BYTES = 0x03,
	POINTER_8_BYTES = 0x04,
	POINTER_SIZE_MASK = 0x07,
	POINTER_SIGNED = 0x08,
	POINTER_FORMAT_MASK = 0x0f,
	POINTER_FROM_HERE = 0x10,
	POINTER_BASE_MASK = 0x70,
	POINTER_OMITTED = 0xff,
};

/* `here` is the address of the reader's next byte. A stored 0 is a null pointer in any encoding. */
uint64_t eh_pointer_read(ByteReader *reader, uint8_t encoding, uint64_t here);

/* Whether eh_pointer_read gives the link-time address, in a file of this ELF type. */
bool eh_pointer_is_known(uint8_t encoding, uint16_t file_type);
