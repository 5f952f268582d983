#include "lang/python/code.h"

#include <errno.h>

#include "lang/python/objects.h"
#include "os/memory_pieces.h"

enum {
	CACHE_MOST = 1 << 16,
	HEADER_MOST_BYTES = 256,
	TEXT_CHECKED_BYTES = 256, /* of each text, its last */
	NEW_CHECKS = 4,
	TRANSIENT_CHECKS = 256, /* for a module's body, or at an address that has held other code */
};

typedef enum { TEXT_NAME, TEXT_LINES, TEXT_FILE, TEXT_COUNT } Text;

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
	guint due_checks;  /* that it must pass while threads stand still, before it is settled */
} Entry;

/* The comparison of an entry with the target, for one use. */
typedef struct {
	PyCodeUse *use;
	Entry *entry; /* NULL if the address is new */
	Text texts;   /* how many of its texts are compared */
} Check;

struct PyCodeCache {
	GHashTable *entries; /* by address */
	uint64_t code_type;  /* 0 until one code object has been read */
	GArray *checks;      /* Check; those at hand, */
	GArray *pieces;      /* MemoryPiece: what they compare, */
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
	g_free(code->qualified_name);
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
		                  .checks = g_array_new(FALSE, FALSE, sizeof(Check)),
		                  .pieces = g_array_new(FALSE, FALSE, sizeof(MemoryPiece)),
		                  .fetched = g_byte_array_new() };

	return g_memdup2(&cache, sizeof cache);
}

void py_code_cache_free(PyCodeCache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->entries);
	g_array_unref(cache->checks);
	g_array_unref(cache->pieces);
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
		  py_field(header, layout->code.lines, WORD_BYTES),
		  py_field(header, layout->code.file, WORD_BYTES) },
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
	bool is_new = g_hash_table_insert(cache->entries, GSIZE_TO_POINTER(use.address), entry);

	entry->due_checks =
	    is_new && strcmp(entry->code->name, "<module>") != 0 ? NEW_CHECKS : TRANSIENT_CHECKS;
	return entry;
}

static bool is_settled(const Entry *entry)
{
	return entry && entry->due_checks == 0;
}

static bool share_file(const Entry *a, const Entry *b)
{
	return a && a->identity.texts[TEXT_FILE] == b->identity.texts[TEXT_FILE] &&
	       strcmp(a->code->file, b->code->file) == 0;
}

/* Each range that is read costs up to a microsecond. Once the thread runs, one failed check fails
 * the whole sample, so neighbours from one file need only one comparison of its name. */
static void list_checks(PyCodeCache *cache, GArray *uses, bool is_urgent)
{
	const Entry *compared = NULL; /* the last whose texts are */

	g_array_set_size(cache->checks, 0);
	for (guint rank = 0; rank < uses->len; rank++) {
		PyCodeUse *use = &g_array_index(uses, PyCodeUse, rank);
		Check check = { use, .entry = g_hash_table_lookup(cache->entries,
			                                              GSIZE_TO_POINTER(use->address)) };
		if (use->code || (is_urgent && is_settled(check.entry)))
			continue;

		if (check.entry && check.entry->identity.version == 0) {
			check.texts = !is_urgent && share_file(compared, check.entry) ? TEXT_FILE : TEXT_COUNT;
			compared = check.entry;
		}
		g_array_append_val(cache->checks, check);
	}
}

static size_t add_piece(PyCodeCache *cache, PySpan span)
{
	g_array_append_vals(cache->pieces, &(MemoryPiece){ span.address, .size = span.size }, 1);
	return span.size;
}

/* Leaves in `fetched` what the checks compare. That ends early at a range that has been unmapped.
 * False if the thread has exited. */
static bool fetch_evidence(PyCodeCache *cache, const PyReader *reader)
{
	size_t size = 0, done = 0;

	g_array_set_size(cache->pieces, 0);
	for (guint i = 0; i < cache->checks->len; i++) {
		const Check *check = &g_array_index(cache->checks, Check, i);
		if (!check->entry)
			continue;
		size += add_piece(cache, (PySpan){ check->use->address, header_bytes(reader->layout) });
		for (Text text = 0; text < check->texts; text++)
			size += add_piece(cache, check->entry->spans[text]);
	}
	g_byte_array_set_size(cache->fetched, (guint)size);
	MemoryPiece *pieces = (void *)cache->pieces->data;

	for (size_t i = 0, at = 0; i < cache->pieces->len; at += pieces[i++].size)
		pieces[i].buffer = cache->fetched->data + at;
	errno = 0;
	memory_read_pieces(reader->tid, pieces, cache->pieces->len);
	for (guint i = 0; i < cache->pieces->len && pieces[i].is_read; i++)
		done += pieces[i].size;
	g_byte_array_set_size(cache->fetched, (guint)done);
	return errno != ESRCH;
}

/* Takes the check's part of `evidence`. */
static bool passes(const Check *check, const PyLayout *layout, ByteReader *evidence)
{
	const Entry *entry = check->entry;
	size_t header = header_bytes(layout), texts = 0;

	for (Text text = 0; text < check->texts; text++)
		texts += entry->spans[text].size;
	ByteReader own = byte_reader_take(evidence, header + texts);
	if (byte_reader_left(&own) != header + texts)
		return false;
	Identity identity = identify(layout, own.at);

	return memcmp(&identity, &entry->identity, sizeof identity) == 0 &&
	       memcmp(own.at + header, entry->texts->data, texts) == 0;
}

/* Resolves the uses that pass. False if any does not. */
static bool run_checks(PyCodeCache *cache, PyReader *reader)
{
	Check *checks = (void *)cache->checks->data;
	bool has_exited = !fetch_evidence(cache, reader), all_pass = true;
	ByteReader evidence = byte_reader_over(cache->fetched->data, cache->fetched->len);

	for (guint i = 0; i < cache->checks->len; i++) {
		Entry *entry = checks[i].entry;

		if (entry &&
		    (has_exited ? is_settled(entry) : passes(&checks[i], reader->layout, &evidence))) {
			entry->due_checks -= entry->due_checks > 0;
			checks[i].use->code = g_atomic_rc_box_acquire(entry->code);
		} else if (entry) {
			entry->due_checks = TRANSIENT_CHECKS;
		}
		all_pass = all_pass && checks[i].use->code;
	}
	return all_pass;
}

/* Only while the thread stands still, which keeps its frames' code alive. */
static bool copy_unresolved(PyCodeCache *cache, PyReader *reader)
{
	for (guint i = 0; i < cache->checks->len; i++) {
		PyCodeUse *use = g_array_index(cache->checks, Check, i).use;
		if (use->code)
			continue;
		const Entry *entry = add_entry(cache, reader, *use);

		if (!entry)
			return false;
		use->code = g_atomic_rc_box_acquire(entry->code);
	}
	return true;
}

bool py_code_cache_resolve_urgent(PyCodeCache *cache, PyReader *reader, GArray *uses)
{
	if (g_hash_table_size(cache->entries) >= CACHE_MOST)
		g_hash_table_remove_all(cache->entries);
	list_checks(cache, uses, true);
	return cache->checks->len == 0 || run_checks(cache, reader) || copy_unresolved(cache, reader);
}

bool py_code_cache_resolve_rest(PyCodeCache *cache, PyReader *reader, GArray *uses)
{
	list_checks(cache, uses, false);
	return run_checks(cache, reader);
}
