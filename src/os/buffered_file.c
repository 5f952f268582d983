#include "os/buffered_file.h"

#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/memory.h"

enum { STREAMS_MOST = 256, BUFFER_MAX_BYTES = 16 << 20, WINDOW_BYTES = 16 << 10 };

/* A copy of the file's bytes from `offset` on. */
typedef struct {
	uint64_t offset;
	GByteArray *bytes;
} Extract;

struct BufferedFile {
	int fd;
	pid_t writer;
	uint64_t streams;
	uint64_t written;  /* the size on disk */
	Extract unwritten; /* outlasts the writer, whose buffer is lost if a signal kills it */
	Extract window;    /* saves a system call for each small read */
};

/* What matters of a FILE. */
typedef struct {
	uint64_t next, lock;
	uint64_t buffer, buffered_bytes;
	int fd;
} Stream;

BufferedFile *buffered_file_new(int fd, pid_t writer, uint64_t streams)
{
	BufferedFile file = { fd, writer, streams, .unwritten.bytes = g_byte_array_new(),
		                  .window.bytes = g_byte_array_new() };

	return g_memdup2(&file, sizeof file);
}

void buffered_file_free(BufferedFile *file)
{
	if (!file)
		return;
	close(file->fd);
	g_byte_array_unref(file->unwritten.bytes);
	g_byte_array_unref(file->window.bytes);
	g_free(file);
}

static bool read_stream(const BufferedFile *file, uint64_t address, Stream *stream)
{
	struct _IO_FILE copy;
	if (!memory_read_all(file->writer, address, &copy, sizeof copy))
		return false;

	*stream =
	    (Stream){ (uintptr_t)copy._chain, (uintptr_t)copy._lock, (uintptr_t)copy._IO_write_base,
		          (uintptr_t)copy._IO_write_ptr - (uintptr_t)copy._IO_write_base, copy._fileno };
	return stream->buffered_bytes <= BUFFER_MAX_BYTES;
}

/* The address of the writer's FILE for this file, if that has unwritten bytes; else 0. */
static uint64_t find_stream(const BufferedFile *file, const struct stat *status, Stream *stream)
{
	uint64_t address = 0;
	struct statx other;

	if (!file->streams || !memory_read_all(file->writer, file->streams, &address, sizeof address))
		return 0;
	for (int i = 0; i < STREAMS_MOST && address && read_stream(file, address, stream); i++) {
		if (stream->buffered_bytes > 0 && procfs_fd_stat(file->writer, stream->fd, &other) &&
		    other.stx_ino == status->st_ino &&
		    makedev(other.stx_dev_major, other.stx_dev_minor) == status->st_dev)
			return address;
		address = stream->next;
	}
	return 0;
}

static bool is_unlocked(const BufferedFile *file, const Stream *stream)
{
	struct {
		int futex, depth;
		uint64_t owner;
	} lock;

	return memory_read_all(file->writer, stream->lock, &lock, sizeof lock) && lock.owner == 0;
}

/* A flush first writes the buffer and then empties it, all under the stream's lock. So if the lock
 * is seen free, and the file has one size before and after, the buffer continues the file. */
static bool copy_buffer(BufferedFile *file, uint64_t address, Stream *stream, off_t size)
{
	struct stat after;
	if (!is_unlocked(file, stream) || !read_stream(file, address, stream))
		return false;
	Extract *copy = &file->unwritten;
	bool has_grown = copy->offset == (uint64_t)size && copy->bytes->len <= stream->buffered_bytes;
	guint kept = has_grown ? copy->bytes->len : 0, added = (guint)stream->buffered_bytes - kept;
	g_autofree uint8_t *bytes = g_malloc(added);

	if (added > 0 && (!memory_read_all(file->writer, stream->buffer + kept, bytes, added) ||
	                  procfs_fd_position(file->writer, stream->fd) != size))
		return false;
	if (fstat(file->fd, &after) != 0 || after.st_size != size)
		return false;
	copy->offset = (uint64_t)size;
	g_byte_array_append(g_byte_array_set_size(copy->bytes, kept), bytes, added);
	return true;
}

bool buffered_file_refresh(BufferedFile *file, struct stat *status)
{
	Stream stream;

	*status = (struct stat){ 0 };
	fstat(file->fd, status);
	if ((uint64_t)status->st_size < file->written)
		g_byte_array_set_size(file->unwritten.bytes, 0);
	uint64_t address = find_stream(file, status, &stream);
	bool is_whole = !address || copy_buffer(file, address, &stream, status->st_size);

	fstat(file->fd, status); /* a buffer that was found empty may just have been written */
	file->written = (uint64_t)status->st_size;
	g_byte_array_set_size(file->window.bytes, 0);
	return is_whole;
}

uint64_t buffered_file_size(const BufferedFile *file)
{
	const Extract *copy = &file->unwritten;

	return MAX(file->written, copy->offset <= file->written ? copy->offset + copy->bytes->len : 0);
}

static bool read_extract(const Extract *extract, uint64_t offset, void *bytes, size_t size)
{
	uint64_t skipped = offset - extract->offset;

	if (skipped >= extract->bytes->len || size > extract->bytes->len - skipped)
		return false;
	memcpy(bytes, extract->bytes->data + skipped, size);
	return true;
}

static bool read_written(BufferedFile *file, uint64_t offset, void *bytes, size_t size)
{
	Extract *window = &file->window;
	if (size > WINDOW_BYTES)
		return pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
	if (read_extract(window, offset, bytes, size))
		return true;
	g_byte_array_set_size(window->bytes, WINDOW_BYTES);
	ssize_t count = pread(file->fd, window->bytes->data, WINDOW_BYTES, (off_t)offset);

	window->offset = offset;
	g_byte_array_set_size(window->bytes, (guint)MAX(count, 0));
	return read_extract(window, offset, bytes, size);
}

bool buffered_file_read(BufferedFile *file, uint64_t offset, void *bytes, size_t size)
{
	size_t on_disk = offset < file->written ? MIN(size, file->written - offset) : 0;

	return (on_disk == 0 || read_written(file, offset, bytes, on_disk)) &&
	       (on_disk == size || read_extract(&file->unwritten, offset + on_disk,
	                                        (uint8_t *)bytes + on_disk, size - on_disk));
}
