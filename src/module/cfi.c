#include "module/cfi.h"

#include "module/address_search.h"
#include "module/eh_pointer.h"

typedef struct {
	ByteReader bytes;
	uint64_t address;
	bool is_eh_frame;
	GHashTable *commons; /* by offset */
} Section;

static uint64_t read_pointer(const Section *section, ByteReader *reader, uint8_t encoding)
{
	return eh_pointer_read(reader, encoding,
	                       section->address + (uint64_t)(reader->at - section->bytes.at));
}

static bool read_augmentation(const Section *section, ByteReader *record, const char *letters,
                              CfiCommon *common)
{
	if (letters[0] != 'z')
		return letters[0] == '\0';
	ByteReader data = byte_reader_take(record, byte_reader_leb(record, false));

	common->has_augmentation = true;
	for (const char *letter = letters + 1; *letter; letter++) {
		if (*letter == 'R')
			common->address_encoding = (uint8_t)byte_reader_fixed(&data, 1);
		else if (*letter == 'P')
			read_pointer(section, &data, (uint8_t)byte_reader_fixed(&data, 1));
		else if (*letter == 'L')
			common->lsda_encoding = (uint8_t)byte_reader_fixed(&data, 1);
		else if (*letter == 'S')
			common->signal_frame = true;
		else
			return false;
	}
	return !data.overrun;
}

static CfiCommon *read_common(const Section *section, uint64_t offset)
{
	ByteReader rest = byte_reader_from(section->bytes, offset);
	size_t offset_size = 0;
	CfiCommon common = { .lsda_encoding = POINTER_OMITTED };

	ByteReader record = byte_reader_record(&rest, &offset_size);
	byte_reader_take(&record, section->is_eh_frame ? 4 : offset_size);
	uint64_t version = byte_reader_fixed(&record, 1);
	const char *letters = (const char *)record.at;
	byte_reader_take(&record, strnlen(letters, byte_reader_left(&record)) + 1);
	if (version >= 4)
		byte_reader_take(&record, 2); /* address and segment sizes */
	common.code_alignment = byte_reader_leb(&record, false);
	common.data_alignment = (int64_t)byte_reader_leb(&record, true);
	common.return_column =
	    version == 1 ? byte_reader_fixed(&record, 1) : byte_reader_leb(&record, false);
	if (record.overrun || !read_augmentation(section, &record, letters, &common) || record.overrun)
		return NULL;
	common.instructions = record;
	return g_memdup2(&common, sizeof common);
}

static const CfiCommon *common_at(CfiIndex *index, const Section *section, uint64_t offset)
{
	CfiCommon *common = g_hash_table_lookup(section->commons, GSIZE_TO_POINTER(offset));

	if (!common) {
		common = read_common(section, offset);
		if (common) {
			g_hash_table_insert(section->commons, GSIZE_TO_POINTER(offset), common);
			g_ptr_array_add(index->commons, common);
		}
	}
	return common;
}

static uint64_t read_lsda(const CfiIndex *index, const Section *section, ByteReader data,
                          uint8_t encoding)
{
	if (encoding == POINTER_OMITTED)
		return 0;
	uint64_t lsda = read_pointer(section, &data, encoding);

	return eh_pointer_is_known(encoding, index->file_type) && !data.overrun ? lsda
	                                                                        : CFI_LSDA_UNKNOWN;
}

static void read_range(CfiIndex *index, const Section *section, ByteReader record,
                       size_t offset_size)
{
	uint64_t here = (uint64_t)(record.at - section->bytes.at);
	uint64_t link = byte_reader_fixed(&record, section->is_eh_frame ? 4 : offset_size);
	uint64_t common_mark = offset_size == 8 ? UINT64_MAX : UINT32_MAX;
	if (link == (section->is_eh_frame ? 0 : common_mark))
		return;
	const CfiCommon *common = common_at(index, section, section->is_eh_frame ? here - link : link);
	if (!common)
		return;

	CfiRange range = { .common = common };
	range.start = read_pointer(section, &record, common->address_encoding);
	range.end = range.start +
	            read_pointer(section, &record, common->address_encoding & POINTER_FORMAT_MASK);
	if (common->has_augmentation)
		range.lsda =
		    read_lsda(index, section, byte_reader_take(&record, byte_reader_leb(&record, false)),
		              common->lsda_encoding);
	range.instructions = record.at;
	range.instructions_size = byte_reader_left(&record);
	/* The linker points the records of discarded functions at 0. */
	if (record.overrun || range.start == 0 || range.start >= range.end)
		return;
	g_array_append_val(index->ranges, range);
	if (range.lsda)
		g_array_append_val(index->lsdas, range.lsda);
}

/* Takes over `bytes`, which may be NULL. */
static void read_section(CfiIndex *index, GBytes *bytes, uint64_t address, bool is_eh_frame)
{
	if (!bytes)
		return;
	g_autoptr(GHashTable) commons = g_hash_table_new(NULL, NULL);
	Section section = { byte_reader_of(bytes), address, is_eh_frame, commons };

	g_ptr_array_add(index->sections, bytes);
	for (ByteReader rest = section.bytes; byte_reader_left(&rest) > 0;) {
		size_t offset_size = 0;
		ByteReader record = byte_reader_record(&rest, &offset_size);
		if (byte_reader_left(&record) == 0)
			break;
		read_range(index, &section, record, offset_size);
	}
}

/* Without section headers, the second field of .eh_frame_hdr says where .eh_frame is. */
static void read_through_header(CfiIndex *index, const ElfFile *file)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(file, PT_GNU_EH_FRAME);
	if (!segment)
		return;
	g_autoptr(GBytes) bytes = elf_file_image(file, segment->p_vaddr, 12);
	ByteReader header = byte_reader_of(bytes);
	uint8_t encoding = (uint8_t)(byte_reader_fixed(&header, 4) >> 8);
	uint64_t address = eh_pointer_read(&header, encoding, segment->p_vaddr + 4);

	if (!header.overrun)
		read_section(index, elf_file_image(file, address, UINT64_MAX), address, true);
}

CfiIndex *cfi_index_new(const ElfFile *file, const ElfFile *debug_file)
{
	CfiIndex *index = g_new0(CfiIndex, 1);

	index->ranges = g_array_new(FALSE, FALSE, sizeof(CfiRange));
	index->lsdas = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	index->commons = g_ptr_array_new_with_free_func(g_free);
	index->sections = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	if (!file)
		return index;

	index->file_type = file->type;
	const ElfFile *owner =
	    debug_file && !elf_file_section(file, ".debug_frame") ? debug_file : file;
	read_section(index, elf_file_contents(owner, elf_file_section(owner, ".debug_frame")), 0,
	             false);
	const ElfSection *eh_frame = elf_file_section(file, ".eh_frame");
	if (eh_frame)
		read_section(index, elf_file_contents(file, eh_frame), eh_frame->header.sh_addr, true);
	else
		read_through_header(index, file);
	/* The sort is stable, so .eh_frame wins where both describe a function. */
	g_array_sort(index->ranges, address_search_compare);
	g_array_sort(index->lsdas, address_search_compare);
	return index;
}

CfiIndex *cfi_index_of_eh_frame(GBytes *bytes, uint64_t address)
{
	CfiIndex *index = cfi_index_new(NULL, NULL);

	read_section(index, bytes, address, true);
	g_array_sort(index->ranges, address_search_compare);
	return index;
}

void cfi_index_free(CfiIndex *index)
{
	if (!index)
		return;
	g_array_unref(index->ranges);
	g_array_unref(index->lsdas);
	g_ptr_array_unref(index->commons);
	g_ptr_array_unref(index->sections);
	g_free(index);
}

const CfiRange *cfi_index_at(const CfiIndex *index, size_t position)
{
	return position < index->ranges->len ? &g_array_index(index->ranges, CfiRange, position) : NULL;
}

const CfiRange *cfi_index_find(const CfiIndex *index, uint64_t address)
{
	return address_search_range(index->ranges, address);
}

uint64_t cfi_index_gap_start(const CfiIndex *index, uint64_t address)
{
	const CfiRange *range = address_search_last(index->ranges, address);

	return range ? range->end : 0;
}
