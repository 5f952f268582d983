/* Gives the calls in captures, and the mutexes that they hold, their entries in a profile. */
#pragma once

#include "record/stack_table.h"
#include "sample/capture/capture.h"

/* Sets the `wait` and `holds` of a sample that has its thread. `table` and `maps` are those of
 * its stack. */
void wait_table_fill(const StackTable *table, const Capture *capture, const MapsSpan *maps,
                     ProfileSample *sample);
