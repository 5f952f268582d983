#include "module/image.h"

#include <string.h>

#include "module/address_search.h"

enum { BLOCK_BYTES = 64 << 10 };

typedef struct {
	uint64_t start, size;
	uint8_t *bytes;   /* only the blocks that are read take memory */
	uint8_t *is_read; /* for each block, and 0 after the last */
} Segment;

static void segment_clear(void *data)
{
	Segment *segment = data;

	g_free(segment->bytes);
	g_free(segment->is_read);
}

static Image *image_new_empty(const ElfFile *file)
{
	Image *image = g_new(Image, 1);

	*image = (Image){ file, g_array_new(FALSE, FALSE, sizeof(Segment)), false };
	g_array_set_clear_func(image->segments, segment_clear);
	return image;
}

Image *image_new(const ElfFile *file)
{
	Image *image = image_new_empty(file);
	uint64_t file_size = (uint64_t)file->identity.st_size;

	for (const Elf64_Phdr *header = file->segments; header < file->segments + file->segment_count;
	     header++) {
		uint64_t size = header->p_filesz;
		if (header->p_type != PT_LOAD || size == 0 || header->p_offset > file_size ||
		    size > file_size - header->p_offset)
			continue;
		Segment segment = { header->p_vaddr, size, NULL, g_malloc0(size / BLOCK_BYTES + 2) };

		g_array_append_val(image->segments, segment);
	}
	g_array_sort(image->segments, address_search_compare);
	return image;
}

Image *image_take_bytes(uint64_t address, uint8_t *bytes, uint64_t size)
{
	Image *image = image_new_empty(NULL);
	Segment segment = { address, size, bytes, g_malloc0(size / BLOCK_BYTES + 2) };

	memset(segment.is_read, 1, size / BLOCK_BYTES + 1);
	g_array_append_val(image->segments, segment);
	return image;
}

void image_free(Image *image)
{
	if (!image)
		return;
	g_array_unref(image->segments);
	g_free(image);
}

static Segment *find_segment(const Image *image, uint64_t address)
{
	Segment *segment = address_search_last(image->segments, address);

	return segment && address - segment->start < segment->size ? segment : NULL;
}

bool image_covers(const Image *image, uint64_t address)
{
	return find_segment(image, address);
}

bool image_has_read(const Image *image, uint64_t address)
{
	const Segment *segment = find_segment(image, address);

	return segment && segment->is_read[(address - segment->start) / BLOCK_BYTES];
}

static GBytes *read_exactly(Image *image, uint64_t address, uint64_t size)
{
	g_autoptr(GBytes) bytes = elf_file_image(image->file, address, size);
	bool is_whole = bytes && g_bytes_get_size(bytes) == size;

	image->has_failed |= !is_whole;
	return is_whole ? g_steal_pointer(&bytes) : NULL;
}

static bool read_block(Image *image, Segment *segment, uint64_t block)
{
	uint64_t offset = block * BLOCK_BYTES, size = MIN(BLOCK_BYTES, segment->size - offset);
	g_autoptr(GBytes) bytes = read_exactly(image, segment->start + offset, size);

	if (!segment->bytes)
		segment->bytes = g_try_malloc(segment->size);
	image->has_failed |= !segment->bytes;
	if (!bytes || !segment->bytes)
		return false;
	memcpy(segment->bytes + offset, g_bytes_get_data(bytes, NULL), size);
	segment->is_read[block] = 1;
	return true;
}

Code image_read(Image *image, uint64_t address, uint64_t size)
{
	Segment *segment = size ? find_segment(image, address) : NULL;
	if (!segment)
		return (Code){ NULL, 0, address };
	uint64_t offset = address - segment->start;

	size = MIN(size, segment->size - offset);
	for (uint64_t block = offset / BLOCK_BYTES; block * BLOCK_BYTES < offset + size; block++)
		if (!segment->is_read[block] && !read_block(image, segment, block))
			return (Code){ NULL, 0, address };
	return (Code){ segment->bytes + offset, size, address };
}

Code image_read_on(Image *image, uint64_t address, uint64_t size)
{
	Code code = image_read(image, address, size);
	if (code.size == 0)
		return code;
	const Segment *segment = find_segment(image, address);
	uint64_t offset = address - segment->start, block = offset / BLOCK_BYTES;
	uint64_t end = (block + strlen((const char *)segment->is_read + block)) * BLOCK_BYTES;

	code.size = MIN(end, segment->size) - offset;
	return code;
}

void image_stream(Image *image, uint64_t address, uint64_t size, size_t record_bytes,
                  void (*visit)(void *context, Code piece), void *context)
{
	const Segment *segment = find_segment(image, address);
	uint64_t most = BLOCK_BYTES / record_bytes * record_bytes;

	size = segment ? MIN(size, segment->size - (address - segment->start)) : 0;
	for (uint64_t done = 0; done < size; done += most) {
		g_autoptr(GBytes) piece = read_exactly(image, address + done, MIN(most, size - done));
		if (!piece)
			return;
		visit(context, code_over(piece, address + done));
	}
}
