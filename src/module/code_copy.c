#include "module/code_copy.h"

#include <zlib.h>

#include "arch/registers.h"
#include "os/memory.h"

enum {
	GRAIN_BYTES = 16, /* functions are aligned to this, so a rewritten one differs from its start */
	PAGES_IN_TURN = 4,
	PAGES_AT_ONCE = 16,
};

CodeCopy code_copy_new(CodeMapping range)
{
	uint64_t count = (range.end - 1) / PAGE_BYTES - range.start / PAGE_BYTES + 1;
	CodeCopy copy = { range, g_new(CopyPage, count), count, 0 };

	for (uint64_t i = 0; i < count; i++)
		copy.pages[i] = (CopyPage){ 0, PAGE_BYTES, .is_due = true };
	return copy;
}

CodeCopy code_copy_duplicate(const CodeCopy *copy)
{
	CodeCopy duplicate = *copy;

	duplicate.pages = g_memdup2(copy->pages, copy->page_count * sizeof *copy->pages);
	return duplicate;
}

void code_copy_clear(CodeCopy *copy)
{
	g_clear_pointer(&copy->pages, g_free);
}

/* The address of an offset from the start of a page, kept within the range. */
static uint64_t address_in(const CodeCopy *copy, uint64_t page, uint64_t offset)
{
	uint64_t address = (copy->range.start / PAGE_BYTES + page) * PAGE_BYTES + offset;

	return CLAMP(address, copy->range.start, copy->range.end);
}

void code_copy_mark(CodeCopy *copy, uint64_t address)
{
	if (address >= copy->range.start && address < copy->range.end)
		copy->pages[address / PAGE_BYTES - copy->range.start / PAGE_BYTES].is_due = true;
}

static uint32_t checksum_of_head(const uint8_t *head)
{
	return (uint32_t)crc32(0, head, COPY_MATCH_MIN_BYTES);
}

/* `size` bytes, which start `offset` into their page. */
static CopyPage compare_page(const uint8_t *memory, const uint8_t *file, size_t offset, size_t size)
{
	CopyPage page = { .head = size == PAGE_BYTES ? checksum_of_head(file) : 0 };
	size_t from = 0, to = size;

	if (memcmp(memory, file, size) == 0)
		return page;
	page.is_blank = memory[0] == 0 && memcmp(memory, memory + 1, size - 1) == 0;
	while (!page.is_blank && memory[from] == file[from])
		from++;
	while (!page.is_blank && memory[to - 1] == file[to - 1])
		to--;
	from = (offset + from) / GRAIN_BYTES * GRAIN_BYTES;
	to = (offset + to + GRAIN_BYTES - 1) / GRAIN_BYTES * GRAIN_BYTES;
	page.differs_from = (uint16_t)(from < offset + COPY_MATCH_MIN_BYTES ? 0 : from);
	page.differs_to = (uint16_t)(to + COPY_MATCH_MIN_BYTES > offset + size ? PAGE_BYTES : to);
	return page;
}

/* A page that cannot be read, as when the process has just ended, stays as it was last seen. One
 * that has changed may be half written, so it stays due. */
static bool compare_pages(CodeCopy *copy, uint64_t first, uint64_t count, pid_t tid,
                          const GPtrArray *areas)
{
	uint64_t start = address_in(copy, first, 0), size = address_in(copy, first + count, 0) - start;
	g_autoptr(GBytes) stored =
	    elf_file_image(copy->range.module->elf, start - copy->range.bias, size);
	g_autofree uint8_t *memory = g_malloc(size);
	bool has_changed = false;

	if (!stored || g_bytes_get_size(stored) != size || !memory_read_all(tid, start, memory, size))
		return false;
	const uint8_t *file = g_bytes_get_data(stored, NULL);

	areas_undo_patches(areas, start, memory, size);
	for (uint64_t i = first; i < first + count; i++) {
		uint64_t at = address_in(copy, i, 0);
		CopyPage was = copy->pages[i];
		CopyPage now = compare_page(memory + (at - start), file + (at - start), at % PAGE_BYTES,
		                            address_in(copy, i + 1, 0) - at);
		bool is_new = now.differs_from != was.differs_from || now.differs_to != was.differs_to ||
		              now.is_blank != was.is_blank;

		now.is_due = is_new && now.differs_to > 0;
		copy->pages[i] = now;
		has_changed |= is_new;
	}
	return has_changed;
}

bool code_copy_compare(CodeCopy *copy, pid_t tid, const GPtrArray *areas)
{
	bool has_changed = false;

	for (int i = 0; i < PAGES_IN_TURN; i++)
		copy->pages[copy->next_in_turn++ % copy->page_count].is_due = true;
	for (uint64_t first = 0, end = 0; first < copy->page_count; first = end = MAX(end, first + 1)) {
		while (end < MIN(copy->page_count, first + PAGES_AT_ONCE) &&
		       (copy->pages[end].is_due || copy->pages[end].is_blank))
			end++;
		if (end > first)
			has_changed |= compare_pages(copy, first, end - first, tid, areas);
	}
	return has_changed;
}

/* Joins it to the last piece where it can, unless that comes before `first`. */
static void append_piece(GArray *pieces, guint first, CopyPiece piece, uint64_t start, uint64_t end)
{
	CopyPiece *last =
	    pieces->len > first ? &g_array_index(pieces, CopyPiece, pieces->len - 1) : NULL;

	piece.code.start = start;
	piece.code.end = end;
	if (last && last->code.end == start && last->is_blank == piece.is_blank)
		last->code.end = end;
	else if (start < end)
		g_array_append_val(pieces, piece);
}

void code_copy_list_pieces(const CodeCopy *copy, GArray *pieces)
{
	const CopyPiece same = { copy->range, false }, blank = { copy->range, true };
	guint first = pieces->len;

	for (uint64_t i = 0; i < copy->page_count; i++) {
		const CopyPage *page = &copy->pages[i];
		uint64_t from = address_in(copy, i, page->differs_from);
		uint64_t to = address_in(copy, i, page->differs_to);

		append_piece(pieces, first, same, address_in(copy, i, 0), from);
		if (page->is_blank)
			append_piece(pieces, first, blank, from, to);
		append_piece(pieces, first, same, to, address_in(copy, i + 1, 0));
	}
}

uint64_t code_copy_find_page(const CodeCopy *copy, const uint8_t *head)
{
	uint32_t wanted = checksum_of_head(head);
	uint64_t found = 0, count = 0;

	for (uint64_t i = 0; i < copy->page_count; i++) {
		if (copy->pages[i].head == wanted) {
			found = address_in(copy, i, 0);
			count++;
		}
	}
	return count == 1 && found % PAGE_BYTES == 0 ? found : 0;
}
