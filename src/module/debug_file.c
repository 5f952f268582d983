#include "module/debug_file.h"

#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#ifdef HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#endif

#include "module/byte_reader.h"
#include "os/procfs.h"

enum { CHUNK_BYTES = 1 << 16, MINI_MAX_BYTES = 256 << 20 };
static const char system_directory[] = "/usr/lib/debug";

/* One search: candidates are tried in order until one is accepted. */
typedef struct {
	const DebugSearch *search;
	DebugFileCheck *accept;
	void *context;
	DebugFile found;
} DebugAttempt;

static void try_descriptor(DebugAttempt *attempt, int fd, const char *path)
{
	if (fd < 0)
		return;
	g_autoptr(ElfFile) file = elf_file_adopt(fd);

	if (file && stat_is_same_file(&file->identity, &attempt->search->module->elf->identity))
		return;
	if (file && attempt->accept(file, attempt->context)) {
		attempt->found.elf = g_steal_pointer(&file);
		attempt->found.path = g_strdup(path);
	} else if (!attempt->found.rejected) {
		attempt->found.rejected = g_strdup(path);
	}
}

/* The parts of the path end with NULL. */
G_GNUC_NULL_TERMINATED static void try_path(DebugAttempt *attempt, const char *first, ...)
{
	const Module *module = attempt->search->module, ours = { .root_fd = -1 };
	va_list parts;

	va_start(parts, first);
	g_autofree char *path = g_build_filename_valist(first, &parts);
	va_end(parts);
	if (!attempt->found.elf && module->root_fd >= 0)
		try_descriptor(attempt, module_open_path(module, path), path);
	if (!attempt->found.elf)
		try_descriptor(attempt, module_open_path(&ours, path), path);
}

static void try_build_id(DebugAttempt *attempt, const char *id)
{
	if (!id)
		return;
	g_autofree char *name = g_strdup_printf(".build-id/%.2s/%s.debug", id, id + 2);

	for (const char *const *user = attempt->search->directories; user && *user; user++)
		try_path(attempt, *user, name, NULL);
	try_path(attempt, system_directory, name, NULL);
}

/* Tries `name` beside the module and in the debug directories, as gdb does. */
static void try_name(DebugAttempt *attempt, const char *name)
{
	g_autofree char *home = g_path_get_dirname(attempt->search->module->path);

	try_path(attempt, home, name, NULL);
	try_path(attempt, home, ".debug", name, NULL);
	for (const char *const *user = attempt->search->directories; user && *user; user++) {
		try_path(attempt, *user, home, name, NULL);
		try_path(attempt, *user, name, NULL);
	}
	try_path(attempt, system_directory, home, name, NULL);
	try_path(attempt, system_directory, name, NULL);
}

#ifdef HAVE_DEBUGINFOD
/* The client brings some thirty libraries with it, so it is loaded only when it is wanted. */
static int download(const char *id, char **path)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
	if (!library)
		return -1;
	typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	typeof(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");
	typeof(debuginfod_end) *end = dlsym(library, "debuginfod_end");
	debuginfod_client *client = begin && find && end ? begin() : NULL;
	int fd = -1;

	if (client) {
		fd = find(client, (const unsigned char *)id, 0, path);
		end(client);
	}
	dlclose(library);
	return fd;
}
#endif

static void try_servers(G_GNUC_UNUSED DebugAttempt *attempt, G_GNUC_UNUSED const char *id)
{
#ifdef HAVE_DEBUGINFOD
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (attempt->found.elf || !attempt->search->download || !id || !servers || !*servers)
		return;
	g_autofree char *path = NULL;
	int fd = download(id, &path);

	try_descriptor(attempt, fd, path);
#endif
}

/* What a debug file must match to be accepted. */
typedef struct {
	const char *build_id;
	bool has_checksum;
	uint32_t checksum;
} DebugIdentity;

static uint32_t file_checksum(const ElfFile *file)
{
	g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
	uLong checksum = 0;
	ssize_t count = 0;

	for (off_t at = 0; (count = pread(file->fd, chunk, CHUNK_BYTES, at)) > 0; at += count)
		checksum = crc32(checksum, chunk, (uInt)count);
	return (uint32_t)checksum;
}

static bool has_identity(const ElfFile *file, void *context)
{
	const DebugIdentity *identity = context;

	if (!elf_file_section(file, ".debug_info") && !elf_file_section(file, ".symtab"))
		return false;
	if (identity->build_id && file->build_id)
		return strcmp(identity->build_id, file->build_id) == 0;
	return identity->has_checksum && file_checksum(file) == identity->checksum;
}

/* NULL unless a string that is not empty comes next. */
static const char *take_string(ByteReader *reader)
{
	size_t length = strnlen((const char *)reader->at, byte_reader_left(reader));
	ByteReader text = byte_reader_take(reader, length + 1);

	return text.overrun || length == 0 ? NULL : (const char *)text.at;
}

DebugFile debug_file_find(const DebugSearch *search)
{
	const ElfFile *elf = search->module->elf;
	g_autoptr(GBytes) link = elf_file_contents(elf, elf_file_section(elf, ".gnu_debuglink"));
	ByteReader reader = byte_reader_of(link);
	const char *name = take_string(&reader);
	DebugIdentity identity = { .build_id = elf->build_id };
	DebugAttempt attempt = { search, has_identity, &identity, { 0 } };

	try_build_id(&attempt, elf->build_id);
	if (name) {
		byte_reader_take(&reader, -(strlen(name) + 1) & 3);
		identity.checksum = (uint32_t)byte_reader_fixed(&reader, 4);
		identity.has_checksum = !reader.overrun;
		try_name(&attempt, name);
	}
	try_servers(&attempt, elf->build_id);
	return attempt.found;
}

void debug_file_clear(DebugFile *file)
{
	elf_file_free(file->elf);
	g_free(file->path);
	g_free(file->rejected);
	*file = (DebugFile){ 0 };
}

/* The id of the supplement that `file` refers to, or NULL. In DWARF 5's form the supplement has
 * the same section, with the same id and no name. */
static char *read_supplement_link(const ElfFile *file, char **name)
{
	const ElfSection *gnu = elf_file_section(file, ".gnu_debugaltlink");
	g_autoptr(GBytes) link =
	    elf_file_contents(file, gnu ? gnu : elf_file_section(file, ".debug_sup"));
	ByteReader reader =
	    byte_reader_from(byte_reader_of(link), gnu ? 0 : 3); /* a version and a flag */

	*name = g_strdup(take_string(&reader));
	ByteReader id = gnu ? reader : byte_reader_take(&reader, byte_reader_leb(&reader, false));
	return byte_reader_left(&id) >= 2 ? byte_reader_hexadecimal(id) : NULL;
}

static bool is_supplement(const ElfFile *file, void *wanted_id)
{
	g_autofree char *name = NULL;
	g_autofree char *id = read_supplement_link(file, &name);

	return !name && g_strcmp0(id ? id : file->build_id, wanted_id) == 0;
}

/* The directory that a file is really in: build-id paths are often symbolic links. */
static char *real_directory(const ElfFile *file)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
	g_autofree char *path = g_file_read_link(link, NULL);

	return g_path_get_dirname(path ? path : "/");
}

ElfFile *debug_file_find_supplement(const DebugSearch *search, const ElfFile *file,
                                    const char *path, bool *wanted)
{
	g_autofree char *name = NULL;
	g_autofree char *id = read_supplement_link(file, &name);

	*wanted = name != NULL;
	if (!name || !id)
		return NULL;
	g_autofree char *base = g_path_get_basename(name);
	g_autofree char *home = g_path_get_dirname(path);
	g_autofree char *real_home = real_directory(file);
	DebugAttempt attempt = { search, is_supplement, id, { 0 } };

	try_path(&attempt, g_path_is_absolute(name) ? "/" : home, name, NULL);
	try_path(&attempt, real_home, name, NULL);
	/* A debug package that was unpacked somewhere else still names the system's directory. */
	if (g_str_has_prefix(name, system_directory))
		for (const char *const *other = search->directories; other && *other; other++)
			try_path(&attempt, *other, name + strlen(system_directory), NULL);
	try_build_id(&attempt, id);
	try_name(&attempt, base);
	try_servers(&attempt, id);
	ElfFile *supplement = g_steal_pointer(&attempt.found.elf);
	debug_file_clear(&attempt.found);
	return supplement;
}

ElfFile *debug_file_unpack_mini(const ElfFile *file)
{
	g_autoptr(GBytes) packed = elf_file_contents(file, elf_file_section(file, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	if (!packed || lzma_stream_decoder(&stream, MINI_MAX_BYTES, 0) != LZMA_OK)
		return NULL;
	g_autoptr(GByteArray) image = g_byte_array_new();
	lzma_ret result = LZMA_OK;

	stream.next_in = g_bytes_get_data(packed, &stream.avail_in);
	while (result == LZMA_OK && stream.total_out < MINI_MAX_BYTES) {
		g_byte_array_set_size(image, (guint)stream.total_out + CHUNK_BYTES);
		stream.next_out = image->data + stream.total_out;
		stream.avail_out = CHUNK_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
	}
	size_t size = stream.total_out;
	lzma_end(&stream);
	return result == LZMA_STREAM_END ? elf_file_from_bytes(image->data, size) : NULL;
}

void debug_file_try_split(const DebugSearch *search, const char *path, DebugFileCheck *accept,
                          void *context)
{
	g_autofree char *base = g_path_get_basename(path);
	g_autofree char *home = g_path_get_dirname(search->module->path);
	g_autofree char *beside = g_build_filename(home, base, NULL);
	DebugAttempt attempt = { search, accept, context, { 0 } };

	if (strcmp(path, beside) != 0)
		try_path(&attempt, path, NULL);
	if (!g_path_is_absolute(path))
		try_path(&attempt, home, path, NULL);
	try_name(&attempt, base);
	debug_file_clear(&attempt.found);
}
