/* The source that samples the waits of a runtime's own tasks, such as goroutines, without a stop.
 */
#include "sample/capture/batcher.h"
#include "sample/sources/table.h"
#include "sample/sources/task_survey.h"

#define ROUND_PERIOD (10 * MILLISECOND) /* on average */
#define FLUSH_PERIOD (250 * MILLISECOND)
#define STARTS_WITHIN (500 * MILLISECOND)
#define SLICE_MOST (400 * MICROSECOND) /* a thread that stops meanwhile has to wait for us */

/* The share of the time that each queue may take, over all processes. */
static const double shares[TASK_QUEUE_COUNT] = {
	[TASKS_UNSEEN] = 0.12,   [TASKS_NEW] = 0.04,     [TASKS_ACTIVE] = 0.015,
	[TASKS_DORMANT] = 0.005, [TASKS_CROWDED] = 0.01,
};

typedef struct {
	GQueue processes; /* those that have a survey */
	int64_t last_ns, next_ns;
} Rounds;

typedef struct {
	TaskSurvey *survey; /* NULL until the process is found to have tasks */
	const TaskReader *reader;
	void *runtime; /* its state */
	int64_t credits_ns[TASK_QUEUE_COUNT];
	int64_t found_ns, flushed_ns;
} ProcessTasks;

#define STATE(sampler) ((Rounds *)(sampler)->source_states[SOURCE_TASKS])
#define PROCESS_STATE(process) ((ProcessTasks *)(process)->source_states[SOURCE_TASKS])

/* A task belongs to no thread, so a choice of threads leaves it out. */
static bool tasks_is_enabled(const SampleOptions *options)
{
	return !options->wants_thread;
}

/* A leader that has exited shows no memory. */
static SampledThread *newest_thread(const SampledProcess *process)
{
	return thread_at(process->process->tracees.tail);
}

static int64_t now_within(const Sampler *sampler)
{
	return MIN(clock_now(), sampler->end_ns);
}

/* A runtime may only have yet to start. Its process then has one thread, unless it is a library. */
static void count(SampledProcess *process)
{
	const SampledThread *thread = newest_thread(process);
	const Sampler *sampler = thread->sampler;
	const ProcessTasks *tasks = PROCESS_STATE(process);
	const char *trouble = NULL;
	uint32_t slots = tasks->reader->count_slots(tasks->runtime, thread->tracee->tid, &trouble);

	task_survey_count(tasks->survey, slots, sampler->schedule.origin_ns, now_within(sampler));
	if (trouble && process->process->tracees.length > 1 &&
	    (sampler->options->once || clock_now() - tasks->found_ns > STARTS_WITHIN))
		batcher_warn(sampler, trouble);
}

/* False if the queue had none to visit. */
static bool visit_some(SampledProcess *process, TaskQueue queue, int64_t round_ns)
{
	const SampledThread *thread = newest_thread(process);
	const Sampler *sampler = thread->sampler;
	const ProcessTasks *tasks = PROCESS_STATE(process);
	TaskReading readings[TASK_READINGS_MOST];
	size_t taken = task_survey_take(tasks->survey, queue, round_ns, readings);

	tasks->reader->read(tasks->runtime, thread->tracee->tid, sampler->options->once, readings,
	                    taken);
	task_survey_give(tasks->survey, readings, taken, now_within(sampler));
	return taken > 0;
}

/* A runtime knows its threads by their ids in its own namespace. 0 if there is no such thread. */
static pid_t outer_tid(const SampledProcess *process, pid_t own_tid)
{
	for (const GList *link = process->process->tracees.head; link && own_tid; link = link->next)
		if (tracee_own_tid(link->data) == own_tid)
			return ((const Tracee *)link->data)->tid;
	return 0;
}

static void flush(const SampledProcess *process)
{
	GArray *samples = task_survey_flush(PROCESS_STATE(process)->survey);

	PROCESS_STATE(process)->flushed_ns = clock_now();
	for (guint i = 0; samples && i < samples->len; i++) {
		TaskSample *sample = &g_array_index(samples, TaskSample, i);
		sample->tid = outer_tid(process, sample->tid);
	}
	if (samples)
		batcher_add_event_stack(newest_thread(process),
		                        (Capture){ CAPTURE_TASKS, .tasks = samples,
		                                   .chain_maps.before = maps_ref(process->maps) });
}

static void end_survey(const SampledProcess *process, int64_t end_ns)
{
	Sampler *sampler = newest_thread(process)->sampler;
	ProcessTasks *tasks = PROCESS_STATE(process);
	if (!tasks->survey)
		return;

	if (task_survey_queued(tasks->survey, TASKS_UNSEEN) > 0)
		batcher_warn(sampler, "A process ended before all of its goroutines had been read, so "
		                      "their waits are understated.");
	task_survey_extend(tasks->survey, end_ns);
	flush(process);
	g_clear_pointer(&tasks->survey, task_survey_free);
	tasks->runtime = NULL;
	g_queue_remove(&STATE(sampler)->processes, process);
}

static void run_round(SampledProcess *process, double share_ns)
{
	ProcessTasks *tasks = PROCESS_STATE(process);
	int64_t round_ns = clock_now();

	count(process);
	for (TaskQueue queue = 0; queue < TASK_QUEUE_COUNT; queue++) {
		int64_t *credit_ns = &tasks->credits_ns[queue];
		int64_t end_ns =
		    clock_now() + MIN(*credit_ns + (int64_t)(shares[queue] * share_ns), SLICE_MOST);

		while (clock_now() < end_ns && visit_some(process, queue, round_ns))
			continue;
		*credit_ns = MAX(end_ns - clock_now(), -SLICE_MOST);
	}
	if (round_ns - tasks->flushed_ns >= FLUSH_PERIOD)
		flush(process);
}

static void tasks_poll(Sampler *sampler)
{
	Rounds *rounds = STATE(sampler);
	int64_t now_ns = clock_now();
	if (sampler->options->once || now_ns < rounds->next_ns)
		return;
	double passed_ns = (double)(now_ns - MAX(rounds->last_ns, sampler->schedule.origin_ns));

	rounds->last_ns = now_ns;
	rounds->next_ns = now_ns + (int64_t)(ROUND_PERIOD * g_random_double_range(0.5, 1.5));
	for (const GList *link = rounds->processes.head; link; link = link->next) {
		run_round(link->data, passed_ns / rounds->processes.length);
		if (task_survey_queued(PROCESS_STATE((SampledProcess *)link->data)->survey, TASKS_UNSEEN))
			rounds->next_ns = now_ns;
	}
}

static void tasks_maps_read(Sampler *sampler, SampledProcess *process)
{
	ProcessTasks *tasks = PROCESS_STATE(process);
	void *runtime = NULL;
	const TaskReader *reader = runtimes_task_reader(process->runtimes, &runtime);
	if (runtime == tasks->runtime)
		return;

	end_survey(process, STATE(sampler)->last_ns);
	if (!reader || !process->is_sampled || sampler->end_ns != NEVER)
		return;
	*tasks = (ProcessTasks){ task_survey_new(clock_now(), sampler->options->once), reader, runtime,
		                     .found_ns = clock_now() };
	g_queue_push_tail(&STATE(sampler)->processes, process);
}

static void tasks_drain_process(const SampledProcess *process, bool is_exec)
{
	if (is_exec)
		end_survey(process, STATE(newest_thread(process)->sampler)->last_ns);
}

static void tasks_remove_thread(SampledThread *thread)
{
	if (thread->tracee->process->tracees.length == 1)
		end_survey(thread->process, STATE(thread->sampler)->last_ns);
}

/* Handling a stop can remove any process from the list. */
static void tasks_finish(Sampler *sampler)
{
	GQueue *processes = &STATE(sampler)->processes;

	for (const GList *link = processes->head; link && sampler->started; link = link->next)
		count(link->data);
	while (processes->head) {
		if (visit_some(processes->head->data, TASKS_UNSEEN, NEVER))
			sampler_service_stops(sampler);
		else
			end_survey(processes->head->data, sampler->end_ns);
	}
}

const SampleSource tasks_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(Rounds), [PER_PROCESS] = sizeof(ProcessTasks) },
	.is_enabled = tasks_is_enabled,
	.finish = tasks_finish,
	.poll = tasks_poll,
	.drain_process = tasks_drain_process,
	.maps_read = tasks_maps_read,
	.remove_thread = tasks_remove_thread,
};
