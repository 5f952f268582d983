/* Gives the calls in captures, and the mutexes that they hold, their entries in a profile. */
#pragma once

#include "record/stack_table.h"
#include "sample/capture/capture.h"

/* What a language runtime calls the wait of a capture that has a chain, or NULL. */
const char *wait_table_name(const Capture *capture);

/* Sets the `wait` and `holds` of a sample that has its thread. `table`, `maps` and `name` are those
 * of its stack. */
void wait_table_fill(const StackTable *table, const Capture *capture, const MapsSpan *maps,
                     const char *name, ProfileSample *sample);

/* The wait of a task of `process`, or NO_WAIT. */
uint32_t wait_table_task_id(const StackTable *table, uint32_t process, const MapsSpan *maps,
                            const TaskPlace *place);
