/* Which generated function held an address, and when. JIT compilers free and move their code, so an
 * address alone names nothing. */
#pragma once

#include "module/jitdump/jitdump_reader.h"

/* One stay of a function at an address. */
typedef struct {
	uint64_t start, end;
	int64_t since_ns, until_ns;
	uint64_t index;
	JitdumpReader *reader;
	JitdumpOffsets offsets;
	JitFunction *function; /* owned; NULL until a sample needs it */
} JitTenure;

typedef struct JitHistory JitHistory;

JitHistory *jit_history_new(void);
void jit_history_free(JitHistory *history);

/* Applies an event of `reader`, which came about between the two times. In between, an address
 * that changed hands belongs to no function. */
void jit_history_apply(JitHistory *history, JitdumpReader *reader, const JitdumpEvent *event,
                       int64_t earliest_ns, int64_t latest_ns);

/* NULL if no function is known. Valid until the next event. Of the functions that are gone, only
 * the latest 16,384 are remembered. */
JitTenure *jit_history_find(const JitHistory *history, uint64_t address, int64_t time_ns);

/* Whether functions were left out, because 2 million others were in place. */
bool jit_history_has_overflowed(const JitHistory *history);
