#include "lang/python/code.h"

#include <limits.h>

#include "lang/python/objects.h"
#include "os/memory.h"

enum {
	CACHE_MOST = 1 << 16,
	HEADER_MOST_BYTES = 256,
	TEXT_CHECKED_BYTES = 256, /* of each text, its last */
	ALWAYS_CHECKED = 4, /* the innermost code objects have their texts checked in each sample, */
	CHECK_PERIOD = 32,  /* and the others in one of this many */
};

typedef enum { TEXT_NAME, TEXT_FILE, TEXT_LINES, TEXT_COUNT } Text;

/* The fields of a code object that never change. */
typedef struct {
	uint64_t type, length, constants, texts[TEXT_COUNT];
	uint32_t first_line, version;
} Identity;

/* Without a version, all of an Identity can recur, as the allocator reuses the texts' addresses
 * too. Only their contents then tell the code objects apart. */
typedef struct {
	PyCode *code;
	Identity identity;
	PySpan spans[TEXT_COUNT];
	GByteArray *texts; /* the contents of those, joined */
	bool was_reused;   /* the address has held another code object */
} Entry;

struct PyCodeCache {
	GHashTable *entries; /* by address */
	uint64_t code_type;  /* 0 until one code object has been read */
	guint samples;
	GArray *ranges;      /* struct iovec: what the sample at hand checks, */
	GByteArray *fetched; /* and what is there now */
};

PyCode *py_code_new(const PyLayout *layout, PyCodeUse use, uint32_t first_line, uint64_t length)
{
	PyCode code = { use.address, .first_line = first_line, .bytecode_size = 2 * length,
		            .globals = use.globals, .is_qualified = !layout->frame.globals };

	return g_atomic_rc_box_dup(sizeof code, &code);
}

static void code_clear(void *data)
{
	PyCode *code = data;

	g_free(code->name);
	g_free(code->file);
	g_bytes_unref(code->lines);
	g_clear_pointer(&code->numbers, g_hash_table_unref);
}

void py_code_unref(PyCode *code)
{
	if (code)
		g_atomic_rc_box_release_full(code, code_clear);
}

static void entry_free(void *data)
{
	Entry *entry = data;

	py_code_unref(entry->code);
	g_byte_array_unref(entry->texts);
	g_free(entry);
}

PyCodeCache *py_code_cache_new(void)
{
	PyCodeCache cache = { g_hash_table_new_full(NULL, NULL, NULL, entry_free),
		                  .ranges = g_array_new(FALSE, FALSE, sizeof(struct iovec)),
		                  .fetched = g_byte_array_new() };

	return g_memdup2(&cache, sizeof cache);
}

void py_code_cache_free(PyCodeCache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->entries);
	g_array_unref(cache->ranges);
	g_byte_array_unref(cache->fetched);
	g_free(cache);
}

/* The table of lines is the last field of an Identity in every version. */
static uint32_t header_bytes(const PyLayout *layout)
{
	return MIN(layout->code.lines + WORD_BYTES, HEADER_MOST_BYTES);
}

static Identity identify(const PyLayout *layout, const uint8_t *bytes)
{
	ByteReader header = byte_reader_over(bytes, header_bytes(layout));

	return (Identity){
		py_field(header, layout->object.type, WORD_BYTES),
		py_field(header, layout->object.length, WORD_BYTES),
		py_field(header, layout->code.constants, WORD_BYTES),
		{ py_field(header, layout->code.name, WORD_BYTES),
		  py_field(header, layout->code.file, WORD_BYTES),
		  py_field(header, layout->code.lines, WORD_BYTES) },
		(uint32_t)py_field(header, layout->code.first_line, sizeof(uint32_t)),
		layout->code.version ? (uint32_t)py_field(header, layout->code.version, sizeof(uint32_t))
		                     : 0,
	};
}

static bool copy_texts(Entry *entry, PyReader *reader)
{
	const uint64_t *texts = entry->identity.texts;
	PyCode *code = entry->code;

	code->name = py_read_string(reader, texts[TEXT_NAME], &entry->spans[TEXT_NAME]);
	code->file = py_read_string(reader, texts[TEXT_FILE], &entry->spans[TEXT_FILE]);
	code->lines = py_read_bytes(reader, texts[TEXT_LINES], &entry->spans[TEXT_LINES]);
	if (!code->name || !code->file || !code->lines)
		return false;
	for (PySpan *span = entry->spans; span < entry->spans + TEXT_COUNT; span++) {
		uint8_t contents[TEXT_CHECKED_BYTES];
		uint32_t size = MIN(span->size, TEXT_CHECKED_BYTES);

		*span = (PySpan){ span->address + span->size - size, size };
		if (!py_read(reader, span->address, contents, size))
			return false;
		g_byte_array_append(entry->texts, contents, size);
	}
	return true;
}

static Entry *add_entry(PyCodeCache *cache, PyReader *reader, PyCodeUse use)
{
	const PyLayout *layout = reader->layout;
	uint8_t header[HEADER_MOST_BYTES];
	if (!py_read(reader, use.address, header, header_bytes(layout)))
		return NULL;
	Identity identity = identify(layout, header);
	if (identity.type != cache->code_type && !py_type_is_named(reader, identity.type, "code"))
		return NULL;
	Entry *entry = g_new(Entry, 1);

	cache->code_type = identity.type;
	*entry = (Entry){ py_code_new(layout, use, identity.first_line, identity.length), identity,
		              .texts = g_byte_array_new() };
	if (!copy_texts(entry, reader)) {
		entry_free(entry);
		return NULL;
	}
	entry->was_reused = !g_hash_table_insert(cache->entries, GSIZE_TO_POINTER(use.address), entry);
	return entry;
}

/* Each range that is read costs the stopped thread some 0.2 µs. Code that comes and goes is mostly
 * innermost, so the texts of a deep stack's other code are checked in turn. */
static bool needs_text_check(const PyCodeCache *cache, const Entry *entry, guint rank)
{
	return entry->identity.version == 0 && (rank < ALWAYS_CHECKED || entry->was_reused ||
	                                        (rank + cache->samples) % CHECK_PERIOD == 0);
}

static size_t add_range(PyCodeCache *cache, PySpan span)
{
	g_array_append_vals(cache->ranges,
	                    &(struct iovec){ (void *)(uintptr_t)span.address, span.size }, 1);
	return span.size;
}

/* Leaves in `fetched` the header, and perhaps the texts, of each entry that is not NULL. That ends
 * early at a range that has been unmapped. */
static void fetch_evidence(PyCodeCache *cache, const PyReader *reader, Entry **entries, guint count)
{
	size_t size = 0, done = 0;

	g_array_set_size(cache->ranges, 0);
	for (guint i = 0; i < count; i++) {
		if (!entries[i])
			continue;
		size +=
		    add_range(cache, (PySpan){ entries[i]->code->address, header_bytes(reader->layout) });
		for (Text text = 0; text < TEXT_COUNT && needs_text_check(cache, entries[i], i); text++)
			size += add_range(cache, entries[i]->spans[text]);
	}
	g_byte_array_set_size(cache->fetched, (guint)size);
	for (guint first = 0; first < cache->ranges->len; first += IOV_MAX) {
		const struct iovec *ranges = &g_array_index(cache->ranges, struct iovec, first);
		guint part = MIN(cache->ranges->len - first, IOV_MAX);
		struct iovec local = { cache->fetched->data + done, 0 };

		for (guint i = 0; i < part; i++)
			local.iov_len += ranges[i].iov_len;
		if (process_vm_readv(reader->tid, &local, 1, ranges, part, 0) != (ssize_t)local.iov_len)
			break;
		done += local.iov_len;
	}
	g_byte_array_set_size(cache->fetched, (guint)done);
}

/* Takes the entry's part of `evidence`. */
static bool is_current(const Entry *entry, const PyLayout *layout, bool checks_texts,
                       ByteReader *evidence)
{
	size_t header = header_bytes(layout), texts = checks_texts ? entry->texts->len : 0;
	ByteReader own = byte_reader_take(evidence, header + texts);
	if (byte_reader_left(&own) != header + texts)
		return false;
	Identity identity = identify(layout, own.at);

	return memcmp(&identity, &entry->identity, sizeof identity) == 0 &&
	       memcmp(own.at + header, entry->texts->data, texts) == 0;
}

GPtrArray *py_code_cache_get(PyCodeCache *cache, PyReader *reader, const GArray *uses)
{
	g_autoptr(GPtrArray) codes = g_ptr_array_new_full(uses->len, (GDestroyNotify)py_code_unref);
	g_autofree Entry **entries = g_new(Entry *, uses->len);

	if (g_hash_table_size(cache->entries) >= CACHE_MOST)
		g_hash_table_remove_all(cache->entries);
	cache->samples++;
	for (guint i = 0; i < uses->len; i++)
		entries[i] = g_hash_table_lookup(
		    cache->entries, GSIZE_TO_POINTER(g_array_index(uses, PyCodeUse, i).address));
	fetch_evidence(cache, reader, entries, uses->len);
	ByteReader evidence = byte_reader_over(cache->fetched->data, cache->fetched->len);

	for (guint i = 0; i < uses->len; i++) {
		const Entry *entry = entries[i];

		if (!entry ||
		    !is_current(entry, reader->layout, needs_text_check(cache, entry, i), &evidence))
			entry = add_entry(cache, reader, g_array_index(uses, PyCodeUse, i));
		if (!entry)
			return NULL;
		g_ptr_array_add(codes, g_atomic_rc_box_acquire(entry->code));
	}
	return g_steal_pointer(&codes);
}
