#include "record/collector.h"

#include <sys/eventfd.h>

#include "os/clock.h"
#include "os/scheduling.h"
#include "profile/file/writer.h"
#include "record/rotation.h"

enum { IDLE_BELOW_PERCENT = 20 };

struct Collector {
	const RecordOptions *options;
	char *command;
	int wake_fd;
	GThread *thread;
	GAsyncQueue *queue; /* CaptureBatch; the collector itself marks the end */
	atomic_size_t queued_bytes;
	SymbolizerThread *symbolizer_thread;
	ProfileBuilder *builder;

	GMutex lock;
	Profile *profile;
	uint32_t generation;
	ProfileWriter *writer; /* NULL if nothing is saved */
	Destination *numbers;  /* the claim on the names of a rotation, or NULL */
	bool has_saved;
	int64_t origin_ns;  /* of the recording; 0 until its first batch */
	bool at_checkpoint; /* the last batch was complete */
	_Atomic int64_t recorded_ns, running_samples;
	int64_t cpu_ns, runnable_ns;
	GError *error;
	atomic_bool failed, has_news, is_deferred;
};

static void fail_if(Collector *collector, bool failed)
{
	if (failed) {
		collector->failed = true;
		eventfd_write(collector->wake_fd, 1);
	}
}

static bool may_save(const Collector *collector)
{
	return collector->writer && !collector->is_deferred && !collector->failed;
}

static void save(Collector *collector)
{
	const RecordOptions *options = collector->options;
	if (!may_save(collector))
		return;
	bool saved = profile_writer_save(collector->writer, collector->profile, !options->keep_samples,
	                                 &collector->error) &&
	             (collector->has_saved || rotation_set_earlier_aside(options, &collector->error));

	collector->has_saved = true;
	fail_if(collector, !saved);
}

static bool claim_file(Collector *collector, GError **error)
{
	g_autofree char *path = rotation_path(collector->options, collector->generation);

	collector->writer = path ? profile_writer_new(path, error) : NULL;
	return !path || collector->writer;
}

static void begin_file(Collector *collector)
{
	const RecordOptions *options = collector->options;
	g_autofree char *mode =
	    g_strconcat(options->unwind_live ? "live" : "snapshot",
	                options->stop_all ? ", stop-all" : "", options->kernel ? ", kernel" : "", NULL);
	Profile *profile = profile_new();

	profile->command = profile_string(profile, collector->command);
	profile->mode = profile_string(profile, mode);
	profile->counters.interval_ns = options->interval_ns;
	profile->counters.started_us = g_get_real_time();
	profile->counters.has_gc = !options->native;
	profile->counters.tracks |= options->events.tracks;
	profile_free(collector->profile);
	collector->profile = profile;
	builder_begin(collector->builder, profile);
	save(collector);
}

/* Called and returns with the lock held, but lends it to the symbolizer thread in between. */
static void end_file(Collector *collector)
{
	builder_end(collector->builder);
	save(collector); /* naming can take long, and we may be killed meanwhile */
	g_mutex_unlock(&collector->lock);
	symbolizer_thread_finish(collector->symbolizer_thread);
	g_mutex_lock(&collector->lock);
	builder_advise(collector->builder);
	collector->profile->counters.finished = 1;
	save(collector);
}

static void start_clock(Collector *collector, const CaptureBatch *batch)
{
	ProfileCounters *counters = &collector->profile->counters;
	int64_t start_ns = batch->end_ns - batch->counters.duration_ns;

	if (collector->origin_ns == 0)
		collector->origin_ns = start_ns;
	counters->offset_ns = start_ns - collector->origin_ns;
	counters->started_us = g_get_real_time() - (clock_now() - start_ns) / MICROSECOND;
	builder_set_origin(collector->builder, start_ns);
}

/* Files end at complete batches, which come at whole fractions of the period, a little late. */
static bool is_time_to_rotate(const Collector *collector)
{
	int64_t period = collector->options->rotate_ns;

	return period > 0 && !collector->is_deferred && collector->at_checkpoint &&
	       collector->profile->counters.duration_ns > 0 &&
	       collector->recorded_ns >= period * (collector->generation + 1);
}

static void rotate(Collector *collector)
{
	end_file(collector);
	if (collector->failed)
		return;
	collector->generation++;
	profile_writer_free(collector->writer);
	fail_if(collector, !claim_file(collector, &collector->error));
	begin_file(collector);
}

static void add_batch(Collector *collector, CaptureBatch *batch)
{
	builder_unwind(collector->builder, batch);
	g_mutex_lock(&collector->lock);
	if (batch->counters.duration_ns > 0 && is_time_to_rotate(collector))
		rotate(collector);
	if (collector->profile->counters.duration_ns == 0 && batch->counters.duration_ns > 0)
		start_clock(collector, batch);
	builder_add(collector->builder, batch);
	for (guint i = 0; i < batch->captures->len; i++) {
		const Observation *seen = &g_array_index(batch->captures, Capture, i).observation;

		collector->cpu_ns += seen->used.cpu_ns;
		collector->runnable_ns += seen->used.queued_ns;
		collector->running_samples += seen->kind == OBSERVED_RUNNING ? seen->count : 0;
	}
	collector->recorded_ns += batch->counters.duration_ns;
	collector->at_checkpoint = batch->is_checkpoint;
	if (batch->is_checkpoint || !collector->has_saved)
		save(collector);
	g_mutex_unlock(&collector->lock);
	if (batch->is_checkpoint)
		collector->has_news = true;
}

static void *collector_run(void *data)
{
	Collector *collector = data;

	scheduling_make_background();
	for (void *item = NULL; (item = g_async_queue_pop(collector->queue)) != collector;) {
		CaptureBatch *batch = item;
		if (!collector->failed)
			add_batch(collector, batch);
		collector->queued_bytes -= batch->bytes;
		capture_batch_free(batch);
	}
	return NULL;
}

Collector *collector_new(const RecordOptions *options, ModuleSet *modules, const char *command,
                         int wake_fd)
{
	Collector *collector = g_new0(Collector, 1);

	collector->options = options;
	collector->command = g_strdup(command);
	collector->wake_fd = wake_fd;
	collector->queue = g_async_queue_new_full((GDestroyNotify)capture_batch_free);
	g_mutex_init(&collector->lock);
	collector->symbolizer_thread = symbolizer_thread_new(options, &collector->lock);
	collector->builder = builder_new(options, modules, collector->symbolizer_thread);
	return collector;
}

bool collector_claim(Collector *collector, GError **error)
{
	return claim_file(collector, error) &&
	       (!collector->writer || rotation_claim(collector->options, &collector->numbers, error));
}

bool collector_open(Collector *collector, GError **error)
{
	begin_file(collector);
	if (collector->failed) {
		g_propagate_error(error, g_steal_pointer(&collector->error));
		return false;
	}
	collector->thread = g_thread_new("collector", collector_run, collector);
	return true;
}

static void release_files(Collector *collector)
{
	g_clear_pointer(&collector->writer, profile_writer_free);
	g_clear_pointer(&collector->numbers, destination_free);
}

void collector_free(Collector *collector)
{
	if (!collector)
		return;
	symbolizer_thread_free(collector->symbolizer_thread);
	builder_free(collector->builder);
	release_files(collector);
	profile_free(collector->profile);
	g_async_queue_unref(collector->queue);
	g_mutex_clear(&collector->lock);
	g_free(collector->command);
	g_free(collector);
}

void collector_defer_saving(Collector *collector, bool is_deferred)
{
	collector->is_deferred = is_deferred;
}

void collector_push(Collector *collector, CaptureBatch *batch)
{
	collector->queued_bytes += batch->bytes;
	g_async_queue_push(collector->queue, batch);
}

size_t collector_backlog(const Collector *collector)
{
	return collector->queued_bytes;
}

CollectorTally collector_tally(const Collector *collector)
{
	return (CollectorTally){ collector->recorded_ns, collector->running_samples };
}

bool collector_has_failed(const Collector *collector)
{
	return collector->failed;
}

void collector_note(Collector *collector, const char *note, bool is_unmatched)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&collector->lock);

	collector->profile->counters.unmatched |= is_unmatched;
	if (note)
		profile_add_note(collector->profile, note);
}

bool collector_finish(Collector *collector, const char *ending, const char *idle_note,
                      GError **error)
{
	g_async_queue_push(collector->queue, collector);
	g_thread_join(collector->thread);

	g_mutex_lock(&collector->lock);
	Profile *profile = collector->profile;
	profile->ending = profile_string(profile, ending);
	/* A target that waits for a CPU is not idle. */
	if (idle_note && collector->cpu_ns < (collector->recorded_ns - collector->runnable_ns) / 100 *
	                                         IDLE_BELOW_PERCENT)
		profile_add_note(profile, idle_note);
	if (collector->recorded_ns == 0 && (collector->options->paused || collector->options->delay_ns))
		profile_add_note(profile, collector->options->paused
		                              ? "Nothing was collected: the recording was never resumed."
		                              : "Nothing was collected: the target ended during --delay.");
	if (collector->options->threads && profile->threads->len == 0 && profile->counters.ticks > 0)
		profile_add_note(profile, "No thread matched --thread; `cgattach dump -p PID` lists them.");
	end_file(collector);
	release_files(collector);
	g_mutex_unlock(&collector->lock);

	if (collector->failed)
		g_propagate_error(error, g_steal_pointer(&collector->error));
	return !collector->failed;
}

bool collector_take_news(Collector *collector)
{
	return atomic_exchange(&collector->has_news, false);
}

const Profile *collector_lock(Collector *collector, uint32_t *generation)
{
	g_mutex_lock(&collector->lock);
	*generation = collector->generation;
	return collector->profile;
}

void collector_unlock(Collector *collector)
{
	g_mutex_unlock(&collector->lock);
}

char *collector_path(Collector *collector)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&collector->lock);

	return rotation_path(collector->options, collector->generation);
}
