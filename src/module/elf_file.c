#include "module/elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "arch/elf.h"
#include "module/byte_reader.h"

enum { COMPRESSED_WITH_ZSTD = 2, NOTES_MAX_BYTES = 1 << 16, SYMBOLS_MAX_BYTES = 16 << 20 };
enum { ZLIB_RATIO_MAX = 1032, ZSTD_RATIO_MAX = 32768 }; /* no stream can expand by more */
#define SECTION_MAX_BYTES (UINT64_C(8) << 30)

static GBytes *read_range(const ElfFile *file, uint64_t offset, uint64_t size)
{
	uint64_t file_size = (uint64_t)file->identity.st_size;
	if (size == 0 || offset > file_size || size > file_size - offset)
		return NULL;
	if (file->bytes)
		return g_bytes_new_from_bytes(file->bytes, offset, size);
	g_autofree uint8_t *bytes = g_try_malloc(size);
	uint64_t done = 0;

	while (bytes && done < size) {
		ssize_t count = pread(file->fd, bytes + done, size - done, (off_t)(offset + done));
		if (count <= 0)
			break;
		done += (uint64_t)count;
	}
	if (done < size || elf_file_changed(file))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static char *find_build_id(const ElfFile *file, uint64_t offset, uint64_t size)
{
	g_autoptr(GBytes) bytes = read_range(file, offset, MIN(size, NOTES_MAX_BYTES));
	ByteReader notes = byte_reader_of(bytes);

	while (byte_reader_left(&notes) >= sizeof(Elf64_Nhdr)) {
		uint64_t name_size = byte_reader_fixed(&notes, 4), id_size = byte_reader_fixed(&notes, 4);
		uint64_t type = byte_reader_fixed(&notes, 4);
		ByteReader name = byte_reader_take(&notes, (name_size + 3) & ~UINT64_C(3));
		ByteReader id = byte_reader_take(&notes, id_size);
		if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == 4 && id_size >= 2 &&
		    memcmp(name.at, "GNU", 4) == 0)
			return byte_reader_hexadecimal(id);
		byte_reader_take(&notes, -id_size & 3);
	}
	return NULL;
}

static void read_segments(ElfFile *file, Elf *elf)
{
	size_t count = 0;
	if (elf_getphdrnum(elf, &count) != 0)
		return;

	file->segments = g_new0(Elf64_Phdr, count);
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &file->segments[i]); i++)
		file->segment_count++;
}

static void read_sections(ElfFile *file, Elf *elf)
{
	size_t count = 0, names = 0;
	if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0)
		return;

	file->sections = g_new0(ElfSection, count);
	for (size_t i = 0; i < count; i++) {
		ElfSection *section = &file->sections[i];
		if (!gelf_getshdr(elf_getscn(elf, i), &section->header))
			return;
		const char *name = elf_strptr(elf, names, section->header.sh_name);
		section->name = g_strdup(name ? name : "");
		file->section_count++;
	}
}

static bool read_headers(ElfFile *file)
{
	Elf64_Ehdr header;

	elf_version(EV_CURRENT);
	ByteReader bytes = byte_reader_of(file->bytes);
	Elf *elf = file->bytes ? elf_memory((char *)(uintptr_t)bytes.at, byte_reader_left(&bytes))
	                       : elf_begin(file->fd, ELF_C_READ, NULL);
	bool native = elf && gelf_getclass(elf) == ELFCLASS64 && gelf_getehdr(elf, &header) &&
	              header.e_machine == ELF_MACHINE;
	if (native) {
		file->type = header.e_type;
		file->entry = header.e_entry;
		read_segments(file, elf);
		read_sections(file, elf);
	}
	elf_end(elf);
	return native;
}

ElfFile *elf_file_adopt(int fd)
{
	if (fd < 0)
		return NULL;
	g_autoptr(ElfFile) file = g_new0(ElfFile, 1);

	file->fd = fd;
	if (fstat(fd, &file->identity) != 0 || !S_ISREG(file->identity.st_mode) || !read_headers(file))
		return NULL;
	for (size_t i = 0; i < file->section_count && !file->build_id; i++) {
		const Elf64_Shdr *section = &file->sections[i].header;
		if (section->sh_type == SHT_NOTE)
			file->build_id = find_build_id(file, section->sh_offset, section->sh_size);
	}
	for (size_t i = 0; i < file->segment_count && !file->build_id; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_NOTE)
			file->build_id = find_build_id(file, segment->p_offset, segment->p_filesz);
	}
	return g_steal_pointer(&file);
}

ElfFile *elf_file_open(const char *path)
{
	/* Paths come from the target. Opening a device or a FIFO can block, or act. */
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return NULL;
	return elf_file_adopt(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

ElfFile *elf_file_from_bytes(const void *bytes, size_t size)
{
	int fd = memfd_create("elf", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size) {
		close(fd);
		return NULL;
	}
	return elf_file_adopt(fd);
}

ElfFile *elf_file_in_memory(GBytes *bytes)
{
	g_autoptr(ElfFile) file = g_new0(ElfFile, 1);

	*file = (ElfFile){ -1, bytes, .identity.st_size = (off_t)g_bytes_get_size(bytes) };
	return read_headers(file) ? g_steal_pointer(&file) : NULL;
}

void elf_file_free(ElfFile *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->section_count; i++)
		g_free(file->sections[i].name);
	g_free(file->sections);
	g_free(file->segments);
	g_free(file->build_id);
	g_bytes_unref(file->bytes);
	if (file->fd >= 0)
		close(file->fd);
	g_free(file);
}

bool elf_file_changed(const ElfFile *file)
{
	struct stat now;
	if (file->bytes)
		return false;

	return fstat(file->fd, &now) != 0 || now.st_size != file->identity.st_size ||
	       now.st_mtim.tv_sec != file->identity.st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != file->identity.st_mtim.tv_nsec;
}

const ElfSection *elf_file_section(const ElfFile *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const ElfSection *section = &file->sections[i];
		bool named = g_str_has_prefix(section->name, ".zdebug_")
		                 ? strcmp(section->name + 2, name + 1) == 0
		                 : strcmp(section->name, name) == 0;
		if (named && section->header.sh_type != SHT_NOBITS && section->header.sh_size > 0)
			return section;
	}
	return NULL;
}

static GBytes *decompress(ByteReader packed, uint64_t method, uint64_t size)
{
	uint64_t ratio = method == ELFCOMPRESS_ZLIB ? ZLIB_RATIO_MAX : ZSTD_RATIO_MAX;
	bool is_possible = size <= MIN(ratio * byte_reader_left(&packed), SECTION_MAX_BYTES);
	g_autofree uint8_t *bytes = is_possible ? g_try_malloc(size) : NULL;
	uLongf zlib_size = size;
	bool whole = false;

	if (bytes && method == ELFCOMPRESS_ZLIB)
		whole = uncompress(bytes, &zlib_size, packed.at, byte_reader_left(&packed)) == Z_OK &&
		        zlib_size == size;
	else if (bytes && method == COMPRESSED_WITH_ZSTD)
		whole = ZSTD_decompress(bytes, size, packed.at, byte_reader_left(&packed)) == size;
	return whole ? g_bytes_new_take(g_steal_pointer(&bytes), size) : NULL;
}

GBytes *elf_file_contents(const ElfFile *file, const ElfSection *section)
{
	if (!section || section->header.sh_type == SHT_NOBITS)
		return NULL;
	g_autoptr(GBytes) stored = read_range(file, section->header.sh_offset, section->header.sh_size);
	ByteReader reader = byte_reader_of(stored);

	if (section->header.sh_flags & SHF_COMPRESSED) {
		ByteReader header = byte_reader_take(&reader, sizeof(Elf64_Chdr));
		uint32_t method = (uint32_t)byte_reader_fixed(&header, 8);
		return decompress(reader, method, byte_reader_fixed(&header, 8));
	}
	if (g_str_has_prefix(section->name, ".zdebug_")) {
		byte_reader_take(&reader, strlen("ZLIB"));
		uint64_t size = GUINT64_FROM_BE(byte_reader_fixed(&reader, 8));
		return decompress(reader, ELFCOMPRESS_ZLIB, size);
	}
	return g_steal_pointer(&stored);
}

const Elf64_Phdr *elf_file_segment(const ElfFile *file, uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

const Elf64_Phdr *elf_file_segment_of_type(const ElfFile *file, uint32_t type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

GBytes *elf_file_image(const ElfFile *file, uint64_t address, uint64_t size)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address);
	if (!segment)
		return NULL;
	uint64_t into = address - segment->p_vaddr;

	return read_range(file, segment->p_offset + into, MIN(size, segment->p_filesz - into));
}

bool elf_file_search_symbols(const ElfFile *file, const char *table, ElfSymbolTest test,
                             void *context)
{
	const ElfSection *symbols = elf_file_section(file, table);
	if (!symbols || symbols->header.sh_link >= file->section_count ||
	    symbols->header.sh_size > SYMBOLS_MAX_BYTES)
		return false;
	g_autoptr(GBytes) entries = elf_file_contents(file, symbols);
	g_autoptr(GBytes) strings = elf_file_contents(file, &file->sections[symbols->header.sh_link]);
	ByteReader names = byte_reader_of(strings);

	while (names.end > names.at && names.end[-1] != '\0')
		names.end--;
	for (ByteReader rest = byte_reader_of(entries); byte_reader_left(&rest) >= sizeof(Elf64_Sym);) {
		Elf64_Sym symbol;
		memcpy(&symbol, byte_reader_take(&rest, sizeof symbol).at, sizeof symbol);
		if (symbol.st_name < byte_reader_left(&names) &&
		    test(context, (const char *)names.at + symbol.st_name, &symbol))
			return true;
	}
	return false;
}

typedef struct {
	const char *name;
	bool is_variable;
	Elf64_Sym found;
} SymbolQuery;

static bool is_definition(void *context, const char *name, const Elf64_Sym *symbol)
{
	SymbolQuery *query = context;

	query->found = *symbol;
	return (!query->is_variable || ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT) &&
	       symbol->st_shndx != SHN_UNDEF && strcmp(name, query->name) == 0;
}

static uint64_t find_in_table(const ElfFile *file, const char *table, SymbolQuery query)
{
	return elf_file_search_symbols(file, table, is_definition, &query) ? query.found.st_value : 0;
}

uint64_t elf_file_find_variable(const ElfFile *file, const char *name)
{
	SymbolQuery query = { name, .is_variable = true };
	uint64_t address = find_in_table(file, ".dynsym", query);

	return address ? address : find_in_table(file, ".symtab", query);
}

uint64_t elf_file_find_export(const ElfFile *file, const char *name)
{
	return find_in_table(file, ".dynsym", (SymbolQuery){ name, .is_variable = false });
}

bool elf_file_exports(const ElfFile *file, const char *name)
{
	return elf_file_find_export(file, name) != 0;
}
