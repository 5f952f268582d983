#include "module/jitdump/jitdump_reader.h"

#include "os/clock.h"

#define V8_RESERVED UINT32_C(0xdeadbeef)

enum { MAGIC = 0x4a695444, FLAG_OTHER_CLOCK = 1 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES, RECORD_CLOSE, RECORD_UNWINDING };
enum { RECORD_KINDS_MOST = 64, RECORD_MAX_BYTES = 64 << 20, WAITING_LINES_MOST = 1 << 16 };

typedef struct {
	uint32_t magic, version, size, machine, reserved, pid;
	uint64_t timestamp, flags;
} FileHeader;

typedef struct {
	uint32_t kind, size;
	uint64_t timestamp;
} RecordHeader;

/* The start of any record. */
typedef struct {
	RecordHeader header;
	union {
		struct {
			uint32_t pid, tid;
			uint64_t vma, address, size, index;
		} load;
		struct {
			uint32_t pid, tid;
			uint64_t vma, old_address, address, size, index;
		} move;
		struct {
			uint64_t address, count, first_address;
		} lines;
	};
} Record;

/* What is known of the file since its header. */
typedef struct {
	FileHeader header;
	bool is_timed;              /* a record has had a time of the process's life */
	uint64_t unwinding;         /* the offset of the record that waits for the next load */
	uint64_t lowest_first_line; /* the least distance from a function to its first line */
} Progress;

struct JitdumpReader {
	BufferedFile *file;
	JitdumpWriter writer;
	Progress progress;
	GHashTable *lines; /* a function's address to the offset of the record that waits for it */
	uint64_t next;     /* the offset of the next record */
	uint64_t searched; /* if that is none, there is no load before this offset either */
	uint64_t last;     /* while the record here has `last_header`, the file has only grown */
	RecordHeader last_header;
	bool is_damaged;
};

JitdumpReader *jitdump_reader_new(BufferedFile *file, JitdumpWriter writer)
{
	JitdumpReader reader = { file, writer, .lines = g_hash_table_new(NULL, NULL) };

	return g_memdup2(&reader, sizeof reader);
}

void jitdump_reader_free(JitdumpReader *reader)
{
	if (!reader)
		return;
	g_hash_table_unref(reader->lines);
	g_free(reader);
}

bool jitdump_reader_is_damaged(const JitdumpReader *reader)
{
	return reader->is_damaged;
}

static uint64_t bytes_from(const JitdumpReader *reader, uint64_t offset)
{
	uint64_t size = buffered_file_size(reader->file);

	return size - MIN(offset, size);
}

/* Returns how many bytes of the record the file has. The rest of `record` is zeros. */
static size_t read_record(JitdumpReader *reader, uint64_t offset, Record *record)
{
	size_t size = MIN(sizeof *record, bytes_from(reader, offset));

	memset(record, 0, sizeof *record);
	return buffered_file_read(reader->file, offset, record, size) ? size : 0;
}

static int64_t time_of(const JitdumpReader *reader, const Record *record)
{
	int64_t time_ns = (int64_t)record->header.timestamp;
	bool is_ours = !(reader->progress.header.flags & FLAG_OTHER_CLOCK) &&
	               time_ns >= reader->writer.start_ns && time_ns <= clock_now();

	return is_ours ? time_ns : 0;
}

static size_t least_size(const Record *record)
{
	return sizeof record->header + (record->header.kind == RECORD_LOAD   ? sizeof record->load
	                                : record->header.kind == RECORD_MOVE ? sizeof record->move
	                                                                     : 0);
}

/* A record without a time, after some that had one, is none, or is left from an earlier process of
 * this id. Only loads need a time at all. */
static bool is_plausible(const JitdumpReader *reader, const Record *record)
{
	const RecordHeader *header = &record->header;

	return header->kind < RECORD_KINDS_MOST && header->size >= least_size(record) &&
	       header->size <= RECORD_MAX_BYTES &&
	       (!reader->progress.is_timed || time_of(reader, record) ||
	        (header->kind != RECORD_LOAD && header->timestamp == 0));
}

/* Moves on from bytes that are no record to the next load, if the file has one yet. That may lie
 * within the last record, if its size was wrong. V8's often is for lines, which costs no name. */
static bool skip_damage(JitdumpReader *reader)
{
	Record record;

	reader->is_damaged |= reader->last_header.kind != RECORD_LINES;
	for (reader->searched = MAX(reader->searched, reader->last + 1);
	     read_record(reader, reader->searched, &record) == sizeof record; reader->searched++) {
		if (record.header.kind == RECORD_LOAD &&
		    record.load.pid == (uint32_t)reader->writer.own_pid && is_plausible(reader, &record)) {
			reader->is_damaged |=
			    !g_hash_table_contains(reader->lines, GSIZE_TO_POINTER(record.load.address));
			reader->next = reader->searched;
			reader->progress.unwinding = 0;
			return true;
		}
	}
	return false;
}

static void pass(JitdumpReader *reader, const RecordHeader *header, uint64_t size)
{
	reader->last = reader->next;
	reader->last_header = *header;
	reader->next += size;
}

/* A second header starts a new dump: a child that has flushed its copy of the writer's buffer
 * leaves one, and so does a process that appends to the file of an earlier one. */
static bool take_file_header(JitdumpReader *reader, const Record *record)
{
	FileHeader header;

	memcpy(&header, record, sizeof header);
	if (header.magic != MAGIC || header.size < sizeof header) {
		reader->is_damaged |= header.magic != 0;
		return false;
	}
	reader->progress = (Progress){ header, .lowest_first_line = UINT64_MAX };
	g_hash_table_remove_all(reader->lines);
	pass(reader, &record->header, header.size);
	return true;
}

static void note_lines(JitdumpReader *reader, const Record *record)
{
	uint64_t *lowest = &reader->progress.lowest_first_line;
	if (record->header.size < sizeof record->header + sizeof record->lines || !record->lines.count)
		return;

	*lowest = MIN(*lowest, record->lines.first_address - record->lines.address);
	if (g_hash_table_size(reader->lines) == WAITING_LINES_MOST)
		g_hash_table_remove_all(reader->lines);
	g_hash_table_insert(reader->lines, GSIZE_TO_POINTER(record->lines.address),
	                    GSIZE_TO_POINTER(reader->next));
}

/* Describes a load or a move. False if it is of no code, or if a child wrote it through a
 * descriptor that it inherited. */
static bool describe(const JitdumpReader *reader, const Record *record, JitdumpEvent *event)
{
	bool is_move = record->header.kind == RECORD_MOVE;
	uint64_t start = is_move ? record->move.address : record->load.address;

	*event = (JitdumpEvent){
		.kind = is_move ? JITDUMP_MOVE : JITDUMP_LOAD,
		.time_ns = time_of(reader, record),
		.start = start,
		.end = start + (is_move ? record->move.size : record->load.size),
		.index = is_move ? record->move.index : record->load.index,
		.old_start = is_move ? record->move.old_address : 0,
	};
	return event->start < event->end &&
	       (record->load.pid == (uint32_t)reader->writer.own_pid || record->load.pid == 0);
}

/* Takes in the whole record at `next`. For a load, returns where the function's records are. */
static JitdumpOffsets take_record(JitdumpReader *reader, const Record *record)
{
	JitdumpOffsets offsets = { 0 };
	void *lines = NULL;

	if (record->header.kind == RECORD_LOAD) {
		g_hash_table_steal_extended(reader->lines, GSIZE_TO_POINTER(record->load.address), NULL,
		                            &lines);
		offsets =
		    (JitdumpOffsets){ reader->next, GPOINTER_TO_SIZE(lines), reader->progress.unwinding };
		reader->progress.unwinding = 0;
		reader->progress.is_timed |= time_of(reader, record) != 0;
	} else if (record->header.kind == RECORD_LINES) {
		note_lines(reader, record);
	} else if (record->header.kind == RECORD_UNWINDING) {
		reader->progress.unwinding = reader->next;
	}
	pass(reader, &record->header, record->header.size);
	return offsets;
}

static bool was_rewritten(JitdumpReader *reader)
{
	RecordHeader header;

	return reader->next > 0 &&
	       (!buffered_file_read(reader->file, reader->last, &header, sizeof header) ||
	        memcmp(&header, &reader->last_header, sizeof header) != 0);
}

/* A writer may size the file first, and fill it later. */
static bool is_unwritten(const Record *record)
{
	static const uint8_t zeros[sizeof *record];

	return memcmp((const uint8_t *)record, zeros, sizeof zeros) == 0;
}

/* Takes in the record at `next`, or moves past damage. False if there is nothing more for now. */
static bool advance(JitdumpReader *reader, JitdumpListener *listen, void *context)
{
	Record record;
	JitdumpEvent event = { .kind = JITDUMP_RESTART };
	size_t size = read_record(reader, reader->next, &record);

	if (reader->next == 0 || record.header.kind == MAGIC) {
		if (size < sizeof(FileHeader) || !take_file_header(reader, &record))
			return false;
		listen(context, &event);
		return true;
	}
	if (size < least_size(&record) || is_unwritten(&record))
		return false;
	if (!is_plausible(reader, &record))
		return skip_damage(reader);
	bool is_whole = record.header.size <= bytes_from(reader, reader->next);
	bool is_event = record.header.kind <= RECORD_MOVE && describe(reader, &record, &event);

	if (is_whole)
		event.offsets = take_record(reader, &record);
	else
		event.kind = JITDUMP_PARTIAL;
	if (is_event)
		listen(context, &event);
	return is_whole;
}

void jitdump_reader_read(JitdumpReader *reader, JitdumpListener *listen, void *context)
{
	if (was_rewritten(reader)) {
		reader->next = reader->searched = 0;
		reader->is_damaged = false;
		listen(context, &(JitdumpEvent){ .kind = JITDUMP_RESTART });
	}
	while (advance(reader, listen, context))
		continue;
}

/* The record at `offset` without its header, or NULL. An `end` other than 0 overrides its size. */
static GBytes *read_body(JitdumpReader *reader, uint64_t offset, uint32_t kind, uint64_t end)
{
	RecordHeader header;
	if (offset == 0 || !buffered_file_read(reader->file, offset, &header, sizeof header) ||
	    header.kind != kind)
		return NULL;
	size_t size = (end ? end - offset : header.size) - sizeof header;
	if (size == 0 || size > RECORD_MAX_BYTES)
		return NULL;
	g_autofree void *body = g_malloc(size);

	return buffered_file_read(reader->file, offset + sizeof header, body, size)
	           ? g_bytes_new_take(g_steal_pointer(&body), size)
	           : NULL;
}

static bool is_from_v8(const Progress *progress)
{
	return progress->header.reserved == V8_RESERVED;
}

/* `perf inject` puts each function after an ELF header, and once forgot that for the lines. V8 and
 * LLVM make up for it, so that no function of theirs has a line before that header's size. */
static uint64_t line_bias(const Progress *progress)
{
	bool is_biased = is_from_v8(progress) ? progress->lowest_first_line >= sizeof(Elf64_Ehdr)
	                                      : progress->lowest_first_line == sizeof(Elf64_Ehdr);

	return is_biased ? sizeof(Elf64_Ehdr) : 0;
}

JitFunction *jitdump_reader_function(JitdumpReader *reader, JitdumpOffsets offsets, uint64_t start,
                                     uint64_t end)
{
	g_autoptr(GBytes) load = read_body(reader, offsets.load, RECORD_LOAD, 0);
	g_autoptr(GBytes) lines = read_body(reader, offsets.lines, RECORD_LINES,
	                                    is_from_v8(&reader->progress) ? offsets.load : 0);
	g_autoptr(GBytes) unwinding = read_body(reader, offsets.unwinding, RECORD_UNWINDING, 0);

	return jit_function_parse(&(JitRecords){
	    start, end, byte_reader_of(load), byte_reader_of(lines), byte_reader_of(unwinding),
	    line_bias(&reader->progress), is_from_v8(&reader->progress) });
}
