/* Turns a batch's event samples and resident sizes into rows of a profile. */
#pragma once

#include "record/stack_table.h"
#include "sample/capture/capture.h"

/* All zeros at first. The log lasts from one file of a recording to the next. */
typedef struct {
	int64_t resident_bytes;
	bool file_has_resident; /* to be cleared for each new profile */
} EventLog;

/* `ids` has an entry for each capture. Times count from `origin_ns`. */
void event_log_add(EventLog *log, Profile *profile, const CaptureBatch *batch, const StackIds *ids,
                   int64_t origin_ns);
