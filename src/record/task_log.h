/* Enters what was sampled of a process's tasks, such as goroutines, in a profile. */
#pragma once

#include "record/stack_table.h"
#include "sample/capture/capture.h"

/* For a CAPTURE_TASKS of `process`. The profile's times count from `origin_ns`. */
void task_log_add(StackTable *table, const Capture *capture, uint32_t process, int64_t origin_ns);
