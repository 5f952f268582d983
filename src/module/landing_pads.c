#include "module/landing_pads.h"

#include "module/address_search.h"
#include "module/eh_pointer.h"
#include "module/unwind_tables.h"

enum { HEADER_MAX_BYTES = 40, SITE_MIN_BYTES = 4 };

/* The list of call sites in an LSDA. */
typedef struct {
	uint64_t address, size;
	uint8_t encoding;
	uint64_t pad_base; /* LPStart */
} CallSiteTable;

static bool read_header(const ElfFile *file, const CfiRange *range, CallSiteTable *table)
{
	g_autoptr(GBytes) bytes = elf_file_image(file, range->lsda, HEADER_MAX_BYTES);
	ByteReader header = byte_reader_of(bytes);
	const uint8_t *first = header.at;
	uint8_t base_encoding = (uint8_t)byte_reader_fixed(&header, 1);

	table->pad_base = range->start;
	if (base_encoding != POINTER_OMITTED) {
		if (!eh_pointer_is_known(base_encoding, file->type))
			return false;
		table->pad_base = eh_pointer_read(&header, base_encoding, range->lsda + 1);
	}
	if (byte_reader_fixed(&header, 1) != POINTER_OMITTED)
		byte_reader_leb(&header, false); /* where the caught types are */
	table->encoding = (uint8_t)byte_reader_fixed(&header, 1);
	table->size = byte_reader_leb(&header, false);
	table->address = range->lsda + (uint64_t)(header.at - first);
	return !header.overrun && table->encoding <= POINTER_FORMAT_MASK;
}

static bool add_site(const ElfFile *file, const CfiRange *range, const CallSiteTable *table,
                     ByteReader *sites, GArray *guarded)
{
	uint64_t room = range->end - range->start;
	uint64_t offset = eh_pointer_read(sites, table->encoding, 0);
	uint64_t size = eh_pointer_read(sites, table->encoding, 0);
	uint64_t pad_offset = eh_pointer_read(sites, table->encoding, 0);
	uint64_t pad = table->pad_base + pad_offset;

	byte_reader_leb(sites, false); /* the action */
	/* The language's runtime defines the format, and only these checks tell that it is this one. */
	if (sites->overrun || offset > room || size > room - offset)
		return false;
	if (pad_offset == 0)
		return true;
	GuardedCode code = { range->start + offset, range->start + offset + size, pad };
	const Elf64_Phdr *segment = elf_file_segment(file, pad);

	g_array_append_val(guarded, code);
	return segment && (segment->p_flags & PF_X);
}

static bool add_pads_of(Module *module, const CfiRange *range, GArray *guarded)
{
	CallSiteTable table;
	if (range->lsda == CFI_LSDA_UNKNOWN || !read_header(module->elf, range, &table))
		return false;
	GArray *lsdas = module_cfi(module)->lsdas;
	size_t index = address_search_count(lsdas, range->lsda);
	uint64_t next = index < lsdas->len ? g_array_index(lsdas, uint64_t, index) : UINT64_MAX;
	if (next < table.address)
		return false;

	/* When clang splits a function, each part's table claims to reach to the end of the last
	 * part's. It really ends, but for padding, at the next one's header. */
	uint64_t size = MIN(table.size, next - table.address);
	size_t padding = size < table.size ? SITE_MIN_BYTES - 1 : 0;
	g_autoptr(GBytes) bytes = elf_file_image(module->elf, table.address, size);
	ByteReader sites = byte_reader_of(bytes);
	bool sure = byte_reader_left(&sites) == size;

	while (sure && byte_reader_left(&sites) > padding)
		sure = add_site(module->elf, range, &table, &sites, guarded);
	return sure;
}

bool landing_pads_add(Module *module, uint64_t start, uint64_t end, GArray *guarded)
{
	const CfiIndex *cfi = module_cfi(module);
	size_t at = address_search_count(cfi->ranges, start);
	bool sure = true;

	while (at > 0 && cfi_index_at(cfi, at - 1)->end > start)
		at--;
	for (; at < cfi->ranges->len && cfi_index_at(cfi, at)->start < end; at++)
		if (cfi_index_at(cfi, at)->lsda)
			sure &= add_pads_of(module, cfi_index_at(cfi, at), guarded);
	return sure;
}

GArray *landing_pads_guarded(Module *module)
{
	const CfiIndex *cfi = module_cfi(module);
	GArray *guarded = g_array_new(FALSE, FALSE, sizeof(GuardedCode));

	for (size_t at = 0; at < cfi->ranges->len; at++) {
		const CfiRange *range = cfi_index_at(cfi, at);
		guint sure = guarded->len;

		if (range->lsda && !add_pads_of(module, range, guarded))
			g_array_set_size(guarded, sure);
	}
	return guarded;
}
