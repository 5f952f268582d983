/* The collector's record of each thread, and the ids of threads and processes in a profile. */
#pragma once

#include "record/stack_table.h"
#include "sample/accounting.h"
#include "sample/capture/capture.h"

typedef struct {
	pid_t pid, tid;
	uint64_t start_ticks, process_start_ticks;
	char *name, *given_name, *process_name, *command;
	uint32_t id;                        /* use thread_table_id */
	StackCache tick_stack, other_stack; /* for the stacks that ticks take, and for all others */
	MapsSpan maps;                      /* of its last stack from a tick */
	const char *wait_name;              /* what a language runtime calls a wait there, or NULL */
	ThreadAccount account;
} RecordedThread;

typedef struct {
	Profile *profile;
	GHashTable *by_tid;
	GPtrArray *retired; /* threads that have ended; the owner empties this after each flush */
} ThreadTable;

ThreadTable thread_table_init(void);
void thread_table_clear(ThreadTable *table);

/* Directs what follows to a new profile. */
void thread_table_begin(ThreadTable *table, Profile *profile);

/* The thread of a capture, which is added if it is new. */
RecordedThread *thread_table_get(ThreadTable *table, const Capture *capture);
void thread_table_set_names(ThreadTable *table, RecordedThread *thread, const Capture *capture);
void thread_table_retire(ThreadTable *table, RecordedThread *thread);

/* These add the thread to the profile if need be. One that was never sampled has no name, and its
 * tid gives NO_THREAD. */
uint32_t thread_table_id(ThreadTable *table, RecordedThread *thread);
uint32_t thread_table_id_of_tid(ThreadTable *table, pid_t tid);
