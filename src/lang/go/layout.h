/* Where the Go runtime of one program keeps its goroutines (g) and threads (m), and the fields of
 * those. The offsets come from the program's own descriptions of its types, which its collector
 * needs, so no version has to be known. */
#pragma once

#include "lang/go/program.h"
#include "os/memory.h"

typedef enum {
	G_STACK_LOW,
	G_STACK_TOP,
	G_THREAD,
	G_SP, /* these three are saved when it leaves its stack */
	G_PC,
	G_SELF,
	G_CALL_SP, /* these two when it enters a system call or C code */
	G_CALL_PC,
	G_STATUS,
	G_ID,
	G_WAIT_SINCE,
	G_WAIT_REASON,
	G_RUNS, /* counts the times that it has stopped running, in one byte */
	G_CREATOR_PC,
	G_START_PC,
	M_SYSTEM_G,
	M_TID,
	M_SIGNAL_G,
	M_CURRENT_G,
	M_NEXT,
	M_VDSO_SP,
	GO_FIELD_COUNT,
} GoField;

typedef struct {
	uint64_t items, length, capacity;
} GoSlice;

enum { GO_RECORD_MAX_BYTES = 2048 };

/* A copy of a g or an m. */
typedef struct {
	uint8_t bytes[GO_RECORD_MAX_BYTES];
} GoRecord;

typedef struct {
	bool has_offsets;
	uint32_t offsets[GO_FIELD_COUNT];
	uint32_t g_bytes, m_bytes; /* as many as hold those fields */
	uint64_t threads;          /* the address of allm, */
	uint64_t goroutines;       /* of allgs, */
	uint64_t wait_reasons;     /* and of waitReasonStrings, or 0 */
} GoLayout;

/* Reads the memory of thread `tid`. False until the runtime has started. `layout` must be zeroed
 * before the first try. */
bool go_layout_find(GoLayout *layout, const GoProgram *program, pid_t tid);

uint64_t go_field(const GoLayout *layout, const GoRecord *record, GoField field);

/* The runtime's text for a G_WAIT_REASON; NULL if there is none. Free it. */
char *go_read_wait_reason(const GoLayout *layout, pid_t tid, uint64_t reason);

static inline bool go_read_g(const GoLayout *layout, pid_t tid, uint64_t address, GoRecord *g)
{
	return address && memory_read_all(tid, address, g, layout->g_bytes);
}

static inline bool go_read_m(const GoLayout *layout, pid_t tid, uint64_t address, GoRecord *m)
{
	return address && memory_read_all(tid, address, m, layout->m_bytes);
}
