/* Reads goroutines while their process runs. */
#pragma once

#include "lang/go/gc.h"
#include "lang/go/layout.h"
#include "lang/go/parked.h"

typedef struct {
	const GoProgram *program;
	const GoLayout *layout;
	GArray *addresses; /* of each g, as uint64_t: a copy of allgs, which only grows */
	ParkedWalker walker;
	GByteArray *stacks;
	GoGcHistory *collections; /* NULL until all goroutines are wanted */
	struct {
		const char *text; /* interned; NULL until it is read */
		bool is_recorded;
	} reasons[UINT8_MAX + 1];
} Goroutines;

/* Both arguments must outlive it. */
void goroutines_init(Goroutines *goroutines, const GoProgram *program, const GoLayout *layout);
void goroutines_clear(Goroutines *goroutines);

/* As the operations of a TaskReader. */
uint32_t goroutines_count(Goroutines *goroutines, pid_t tid);
void goroutines_read(Goroutines *goroutines, pid_t tid, bool wants_all, TaskReading *readings,
                     size_t count);
