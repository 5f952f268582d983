/* The thread between the tracer and the disk. It builds the profile, saves it at each checkpoint,
 * and begins a new one where the recording rotates. */
#pragma once

#include "record/builder.h"
#include "record/options.h"

typedef struct Collector Collector;

/* Batches may be pushed at once, but wait until collector_open. The collector signals the eventfd
 * `wake_fd` if it fails, and `options` must outlive it. */
Collector *collector_new(const RecordOptions *options, ModuleSet *modules, const char *command,
                         int wake_fd);
void collector_free(Collector *collector);

/* Keeps other recordings from the output, or says why it cannot be written. It displaces nothing,
 * and must come before collector_open. */
bool collector_claim(Collector *collector, GError **error);
bool collector_open(Collector *collector, GError **error);

/* While saving is deferred, a recording that is refused displaces no file. Deferring must begin
 * before collector_open. This takes no lock. */
void collector_defer_saving(Collector *collector, bool is_deferred);

/* Takes the batch. Never blocks, so the tracer must pause while the collector is behind. */
void collector_push(Collector *collector, CaptureBatch *batch);
size_t collector_backlog(const Collector *collector); /* in bytes */

/* Of the whole recording so far. Reading it takes no lock. */
typedef struct {
	int64_t recorded_ns, running_samples;
} CollectorTally;
CollectorTally collector_tally(const Collector *collector);

bool collector_has_failed(const Collector *collector);

/* Adds a note, unless it is NULL. `is_unmatched` marks the profile as ending with a probe's pattern
 * that matched nothing. */
void collector_note(Collector *collector, const char *note, bool is_unmatched);

/* Works off the queue, and completes the profile with how the target ended (or NULL).
 * `idle_note` (or NULL) is added if the target used next to no CPU. */
bool collector_finish(Collector *collector, const char *ending, const char *idle_note,
                      GError **error);

/* Whether the profile has gained samples since this was last asked. */
bool collector_take_news(Collector *collector);

/* The current profile, and how many came before it. */
const Profile *collector_lock(Collector *collector, uint32_t *generation);
void collector_unlock(Collector *collector);

/* The current profile's file. */
char *collector_path(Collector *collector);
