#include "export/gzip.h"

#include <glib.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8, CHUNK_BYTES = 1 << 14 };

struct Gzip {
	FILE *out;
	z_stream stream;
};

/* With GLib's allocator zlib cannot fail: out of memory, the program aborts, as elsewhere. */
static void *allocate(void *data G_GNUC_UNUSED, unsigned count, unsigned size)
{
	return g_malloc_n(count, size);
}

static void release(void *data G_GNUC_UNUSED, void *memory)
{
	g_free(memory);
}

Gzip *gzip_open(FILE *out)
{
	Gzip *gzip = g_new(Gzip, 1);

	*gzip = (Gzip){ out, { .zalloc = allocate, .zfree = release } };
	deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
	             MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	return gzip;
}

static void drain(Gzip *gzip, int flush)
{
	unsigned char chunk[CHUNK_BYTES];

	do {
		gzip->stream.next_out = chunk;
		gzip->stream.avail_out = sizeof chunk;
		deflate(&gzip->stream, flush);
		fwrite(chunk, 1, sizeof chunk - gzip->stream.avail_out, gzip->out);
	} while (gzip->stream.avail_out == 0);
	gzip->stream.next_out = NULL;
}

void gzip_write(Gzip *gzip, const void *bytes, size_t size)
{
	gzip->stream.next_in = bytes;
	gzip->stream.avail_in = (unsigned)size;
	drain(gzip, Z_NO_FLUSH);
}

void gzip_close(Gzip *gzip)
{
	drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	g_free(gzip);
}
