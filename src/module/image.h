/* A file's loadable segments by link-time address, read as they are needed. Most of a large program
 * is never looked at, and memory for a copy of it costs more time than anything else. The file is
 * not mapped, since it can be cut short at any moment. */
#pragma once

#include "arch/code.h"
#include "module/elf_file.h"

typedef struct {
	const ElfFile *file;
	GArray *segments; /* private; by start */
	bool has_failed;  /* some reading has failed, as it does once the file has changed */
} Image;

/* The file must outlive the image. */
Image *image_new(const ElfFile *file);

/* An image of no file, with one segment. It takes over `bytes`. */
Image *image_take_bytes(uint64_t address, uint8_t *bytes, uint64_t size);
void image_free(Image *image);

/* Whether the file has a byte for this address, and whether that has been read. */
bool image_covers(const Image *image, uint64_t address);
bool image_has_read(const Image *image, uint64_t address);

/* `size` bytes, or as many as their segment has; empty if they cannot be read. The bytes last as
 * long as the image. */
Code image_read(Image *image, uint64_t address, uint64_t size);

/* The same, and also all that follows them and has been read before. */
Code image_read_on(Image *image, uint64_t address, uint64_t size);

/* Visits a range of bytes in pieces, and keeps none. No piece splits a record of `record_bytes`. */
void image_stream(Image *image, uint64_t address, uint64_t size, size_t record_bytes,
                  void (*visit)(void *context, Code piece), void *context);
