#include "sample/capture/cpu_times.h"

/* A process's times are finer, but under --thread only some threads count. */
static bool goes_by_thread(const Sampler *sampler)
{
	return sampler->options->wants_thread;
}

static CpuTimes take_gain(CpuTimes *counted, CpuTimes now)
{
	CpuTimes gain = { MAX(now.user_ns - counted->user_ns, 0),
		              MAX(now.system_ns - counted->system_ns, 0) };

	*counted = now;
	return gain;
}

static CpuTimes read_gain(SampledThread *thread)
{
	ThreadStat stat;
	CpuTimes times;

	if (!goes_by_thread(thread->sampler))
		return procfs_process_times(thread->tracee->process->pid, &times)
		           ? take_gain(&thread->process->counted_times, times)
		           : (CpuTimes){ 0 };
	return procfs_stat(&thread->tracee->files, &stat)
	           ? take_gain(&thread->counted_times, stat.times)
	           : (CpuTimes){ 0 };
}

/* Each process is read through its first thread. */
void cpu_times_skip(SampledThread *thread)
{
	if (goes_by_thread(thread->sampler) || !thread->tracee->process_link.prev)
		read_gain(thread);
}

static void collect(SampledThread *thread)
{
	CpuTimes *cpu_times = &thread->sampler->batch->cpu_times;
	CpuTimes gain = read_gain(thread);

	if (thread->wanted && thread->process->is_sampled) {
		cpu_times->user_ns += gain.user_ns;
		cpu_times->system_ns += gain.system_ns;
	}
}

void cpu_times_collect(Sampler *sampler)
{
	const GQueue *queues[] = { &sampler->active, &sampler->light };
	GHashTableIter iterator;
	void *process = NULL;

	/* A dormant thread's times wait until it wakes or ends. */
	for (size_t i = 0; i < G_N_ELEMENTS(queues) && goes_by_thread(sampler); i++)
		for (const GList *link = queues[i]->head; link; link = link->next)
			collect(link->data);
	g_hash_table_iter_init(&iterator, sampler->set->processes);
	while (!goes_by_thread(sampler) && g_hash_table_iter_next(&iterator, NULL, &process))
		collect(thread_at(((const Process *)process)->tracees.head));
}

/* The /proc files of a thread that an exec has replaced show another thread. */
void cpu_times_collect_last(SampledThread *thread, TraceeFate fate)
{
	if (goes_by_thread(thread->sampler) ? fate != FATE_REPLACED
	                                    : thread->tracee->process->tracees.length == 1)
		collect(thread);
}
