/* Reads the records of one jitdump file as it grows. perf's jitdump-specification.txt has the
 * format. */
#pragma once

#include "module/jitdump/jit_function.h"
#include "module/jitdump_files.h"

typedef struct JitdumpReader JitdumpReader;

/* Where a function's records start in the file; 0 for one that it lacks. */
typedef struct {
	uint64_t load, lines, unwinding;
} JitdumpOffsets;

typedef enum {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_PARTIAL, /* a record that is not whole yet, and so only frees its addresses */
	JITDUMP_RESTART, /* the file was begun anew, and all earlier offsets are void */
} JitdumpEventKind;

typedef struct {
	JitdumpEventKind kind;
	int64_t time_ns; /* of CLOCK_MONOTONIC; 0 if the writer has some other clock */
	uint64_t start, end;
	uint64_t index;     /* the writer's number for the function */
	uint64_t old_start; /* of a move */
	JitdumpOffsets offsets;
} JitdumpEvent;

/* `file` must outlive the reader. */
JitdumpReader *jitdump_reader_new(BufferedFile *file, JitdumpWriter writer);
void jitdump_reader_free(JitdumpReader *reader);

/* Reports what is new in the file, as of that file's last refresh. */
typedef void JitdumpListener(void *context, const JitdumpEvent *event);
void jitdump_reader_read(JitdumpReader *reader, JitdumpListener *listen, void *context);

/* The function of an earlier load, which now lies from `start` to `end`. NULL if it is damaged. */
JitFunction *jitdump_reader_function(JitdumpReader *reader, JitdumpOffsets offsets, uint64_t start,
                                     uint64_t end);

/* Whether it has met bytes that are no record. It goes on at the next load after those. */
bool jitdump_reader_is_damaged(const JitdumpReader *reader);
