/* The interface of a source of samples. A source chooses threads to sample (observe.h), or adds
 * captures of its own to the batch (batcher.h). sources/table.h lists the sources, in the order in
 * which the sampler calls them. Every operation is optional, and runs on the tracer's thread.
 * A step that is peculiar to one source is no operation, but a function in that source's header. */
#pragma once

#include "ptrace/tracee.h"
#include "sample/capture/options.h"
#include "sample/capture/preemption.h"

typedef struct Sampler Sampler;
typedef struct SampledProcess SampledProcess;
typedef struct SampledThread SampledThread;

typedef enum { PER_SAMPLER, PER_PROCESS, PER_THREAD, STATE_SCOPE_COUNT } StateScope;

typedef struct {
	/* The sampler gives the source this much zeroed memory, in each owner's `source_states`. */
	size_t state_bytes[STATE_SCOPE_COUNT];

	/* From the start of a tracer to its end. Only an enabled source gets the others. */
	bool (*is_enabled)(const SampleOptions *options);
	bool (*create)(Sampler *sampler, GError **error);
	void (*prepare)(Sampler *sampler); /* slow work: after attaching, and as sampling starts */
	void (*stop)(Sampler *sampler);    /* no more ticks follow */
	void (*finish)(Sampler *sampler);  /* the last chance to ask for samples */
	void (*destroy)(Sampler *sampler); /* in reverse order, and also after a failed `create` */

	/* A tick, in this order. `pace` may lower the schedule's stride or raise its least_slots.
	 * `tick` interrupts running threads; `own` is the tracer's wake-up: its CPU, due time and
	 * actual time. `poll` is for work that can wait until those threads run again. */
	void (*pace)(Sampler *sampler);
	void (*tick)(Sampler *sampler, const Preemption *own);
	void (*poll)(Sampler *sampler);

	int64_t (*service)(Sampler *sampler); /* at each wake-up; returns its next deadline, or NEVER */
	/* Empties the process's rings before its mappings are replaced. */
	void (*drain_process)(const SampledProcess *process, bool is_exec);
	/* After each reading of a process's mappings, and so of its runtimes. */
	void (*maps_read)(Sampler *sampler, SampledProcess *process);

	void (*begin_thread)(SampledThread *thread); /* as it is added, and again as sampling starts */
	void (*wanted_changed)(SampledThread *thread);
	void (*before_exit)(SampledThread *thread); /* if it stops then, while it has its memory */
	void (*remove_thread)(SampledThread *thread);

	/* Each ptrace stop. The thread waits for the first two, so they must be brief. */
	void (*at_stop)(SampledThread *thread);
	void (*before_resume)(SampledThread *thread);
	void (*after_stop)(SampledThread *thread, bool was_sample);
} SampleSource;

/* Calls an operation of each enabled source that has it. */
#define SOURCES_CALL(sampler, operation, ...)                                                      \
	do {                                                                                           \
		for (const SampleSource **source = (sampler)->sources; *source; source++)                  \
			if ((*source)->operation)                                                              \
				(*source)->operation(__VA_ARGS__);                                                 \
	} while (0)
