/* Enters allocations in a profile, and follows each block until it is freed. */
#pragma once

#include "probe/read/readings.h"
#include "record/stack_table.h"

typedef struct HeapLog HeapLog;

HeapLog *heap_log_new(const HeapOptions *options);
void heap_log_free(HeapLog *log);

/* Directs what follows to a new profile. Blocks from before are unknown there. */
void heap_log_begin(HeapLog *log, Profile *profile);

/* `ids` are those of the batch's captures. The profile's times count from `origin_ns`. */
void heap_log_add(HeapLog *log, const Readings *readings, const StackIds *ids, int64_t origin_ns);

/* Enters the blocks whose types never came. */
void heap_log_end(HeapLog *log);

/* Brings the profile's heap sites up to date. */
void heap_log_publish(HeapLog *log);
