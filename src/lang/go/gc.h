/* Go's garbage collector. */
#pragma once

#include "lang/base/gc.h"
#include "lang/go/program.h"

extern const GcOperations go_gc_operations;

enum { GO_GC_RING_LENGTH = 256 };

/* When the latest collections ended, by CLOCK_MONOTONIC, the oldest first. */
typedef struct {
	int64_t ends_ns[GO_GC_RING_LENGTH];
	uint32_t count;
	bool is_whole;
} GoGcHistory;

void go_gc_read_history(GoGcHistory *history, const GoProgram *program, pid_t tid);

/* A time by which a wait had begun, from what the collector noted in its goroutine; or 0. */
int64_t go_gc_bound_wait(const GoGcHistory *history, int64_t noted_ns);
