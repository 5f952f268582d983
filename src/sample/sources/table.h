/* The sources of samples, in the order in which the sampler calls them. To add one, define its
 * SampleSource in a file of this folder and give it a line here. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Each line has the source's index in every `source_states`, and its SampleSource. */
#define SOURCE_TABLE(ENTRY)                                                                        \
	ENTRY(SOURCE_KERNEL_TIMER, kernel_timer_source)                                                \
	ENTRY(SOURCE_PERF_SESSION, perf_session_source)                                                \
	ENTRY(SOURCE_ON_CPU, on_cpu_source)                                                            \
	ENTRY(SOURCE_INTERRUPT, interrupt_source)                                                      \
	ENTRY(SOURCE_OFF_CPU, off_cpu_source)                                                          \
	ENTRY(SOURCE_TASKS, tasks_source)                                                              \
	ENTRY(SOURCE_RESIDENT, resident_source)                                                        \
	ENTRY(SOURCE_GC_COUNTERS, gc_counters_source)

#define SOURCE_INDEX(index, source) index,
enum { SOURCE_TABLE(SOURCE_INDEX) SOURCE_COUNT };

#define SOURCE_DECLARATION(index, source) extern const SampleSource source;
SOURCE_TABLE(SOURCE_DECLARATION)
