/* The language runtimes of one process. It can have several, as Python that calls Julia does. */
#pragma once

#include "lang/base/language.h"

/* NULL stands for a process that has none. Only for the tracer's thread. */
typedef struct Runtimes Runtimes;

/* Opens and closes runtimes to match a new reading of the mappings. */
void runtimes_update(Runtimes **runtimes, const RuntimeHost *host);
void runtimes_free(Runtimes *runtimes);

/* Whether samples are on their way that will have the process's memory read for their names. */
bool runtimes_need_memory(const Runtimes *runtimes);

/* As the operations of language.h, from the first runtime that has an answer. */
GlobalLock runtimes_find_awaited_lock(const Runtimes *runtimes, pid_t tid, uint64_t futex);
uint64_t runtimes_find_held_lock(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer);
char *runtimes_name_thread(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer);
bool runtimes_switch_stacks(const Runtimes *runtimes); /* whether any has `find_stacks` */
bool runtimes_find_stacks(const Runtimes *runtimes, const StillThread *thread,
                          ThreadStacks *stacks);
bool runtimes_need_stops(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer);
void runtimes_prepare(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer);

/* These ask each runtime in turn; see Language. The name is never freed. */
const char *runtimes_name_type(const Runtimes *runtimes, pid_t tid, uint64_t type);
TaskLayout runtimes_find_task_layout(const Runtimes *runtimes, pid_t tid, const Maps *maps);
bool runtimes_have_safepoint(const Runtimes *runtimes, pid_t tid, const Maps *maps,
                             uint64_t address);

/* For probes, on any thread: the compiler that a module is a part of, or NULL; a reader of the
 * first compiler that a process has, or NULL; and the `probe_refusal` of a module's runtime, or
 * NULL. */
const Compiler *runtimes_find_compiler(const Module *module, CompilerPart *part);
void *runtimes_open_compiler(const Maps *maps, const Compiler **compiler);
const char *runtimes_probe_refusal(Module *module);

/* The reader of the first runtime that has tasks, and the state to give it; or NULL. */
const TaskReader *runtimes_task_reader(const Runtimes *runtimes, void **state);

/* What the runtimes add to one sample. It keeps them open, and may pass to another thread. */
typedef struct RuntimeSample RuntimeSample;

/* `thread` is NULL for a sample whose thread has run on. NULL if the process has no runtime. */
RuntimeSample *runtimes_capture(const Runtimes *runtimes, const StillThread *thread);
void runtime_sample_free(RuntimeSample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuntimeSample, runtime_sample_free)

/* For allocations: what the agent should go by, which is zeros if it is to copy no frames; and the
 * sample of a thread whose frames it has copied. `copy` may be empty. */
CopyGuide runtimes_guide_copies(const Runtimes *runtimes, pid_t tid);
RuntimeSample *runtimes_read_copy(const Runtimes *runtimes, pid_t tid, ByteReader copy);

/* Once, on the tracer's thread: as Language.finish_capture. `sample` may be NULL. */
void runtime_sample_finish(RuntimeSample *sample);

/* Gives the sample's unwound chain its language frames. `sample` may be NULL. */
void runtime_sample_weave(const RuntimeSample *sample, CallChain *chain);

/* After that, an exiting process need not wait for the sample. `sample` may be NULL. */
void runtime_sample_end_reading(RuntimeSample *sample);

/* The place that a sample of compiled code gets, once it is woven. The process must be there. Any
 * thread may call this. `sample` may be NULL. */
CodeAddress runtime_sample_name_code(const RuntimeSample *sample, CodeAddress place);

/* As Language.name_wait. `sample` may be NULL. */
const char *runtime_sample_name_wait(const RuntimeSample *sample, const CallChain *chain);

/* Gives a woven chain the frame [gc] if it is in a garbage collector. `sample` may be NULL. */
void runtime_sample_mark_gc(const RuntimeSample *sample, CallChain *chain, bool is_asleep);

/* Goes through the runtimes' garbage collectors, from a `next` of 0. NULL after the last. */
Gc *runtimes_next_gc(const Runtimes *runtimes, size_t *next);
