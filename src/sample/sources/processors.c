#include "sample/sources/processors.h"

#include <sched.h>

#include "os/clock.h"

#define LEAD_MOST (100 * MICROSECOND)
#define SPACING_LEAST (30 * MICROSECOND)
#define LOSSES_MOST 0.85

enum { AVERAGED_TICKS = 32, ARMED_MOST = 7 };

static void processor_free(void *data)
{
	Processor *processor = data;

	if (processor)
		preempt_thread_free(processor->thread);
	g_free(processor);
}

Processors processors_init(void)
{
	return (Processors){ g_ptr_array_new_with_free_func(processor_free),
		                 .spacing_ns = SPACING_LEAST };
}

void processors_clear(Processors *processors)
{
	g_clear_pointer(&processors->by_number, g_ptr_array_unref);
}

Processor *processors_at(Processors *processors, int number)
{
	GPtrArray *all = processors->by_number;

	if ((guint)number >= all->len)
		g_ptr_array_set_size(all, number + 1);
	if (!all->pdata[number])
		all->pdata[number] = g_memdup2(&(Processor){ .number = number }, sizeof(Processor));
	return all->pdata[number];
}

bool processors_want(Processors *processors, int number, int64_t until_ns)
{
	Processor *processor = processors_at(processors, number);
	bool was_wanted = clock_now() < processor->wanted_until_ns;

	processor->wanted_until_ns = MAX(processor->wanted_until_ns, until_ns);
	return was_wanted;
}

void processors_aim(Processors *processors, int64_t tick_ns)
{
	processors->next_due_ns = tick_ns + processors->lead_ns;
}

static bool wants_preempt_thread(const Processor *processor)
{
	return clock_now() < processor->wanted_until_ns && processor->number != sched_getcpu();
}

static void arm(Processors *processors, Processor *processor, bool wanted)
{
	if (!processor->thread)
		processor->thread = preempt_thread_new(processor->number);
	processor->is_armed = wanted && preempt_thread_can_run(processor->thread);
	preempt_thread_arm(processor->thread, processor->is_armed ? processors->next_due_ns : NEVER);
	processors->next_due_ns += processor->is_armed ? processors->spacing_ns : 0;
}

void processors_arm(Processors *processors, bool searches)
{
	GPtrArray *all = processors->by_number;
	guint wanted = 0, place = 0;

	for (guint i = 0; i < all->len; i++)
		wanted += all->pdata[i] && wants_preempt_thread(all->pdata[i]);
	processors->wanted = wanted;
	guint first = wanted > ARMED_MOST ? g_random_int() % wanted : 0;

	for (guint i = 0; i < all->len; i++) {
		Processor *processor = all->pdata[i];
		if (!processor)
			continue;
		bool is_taken = wants_preempt_thread(processor) &&
		                (first + place++) % MAX(wanted, 1) < ARMED_MOST && searches;
		if (is_taken != processor->is_armed)
			arm(processors, processor, is_taken);
	}
}

double processors_taken_share(const Processors *processors)
{
	return (double)ARMED_MOST / MAX(processors->wanted, ARMED_MOST);
}

void processors_cancel(Processors *processors)
{
	for (guint i = 0; i < processors->by_number->len; i++)
		if (processors->by_number->pdata[i])
			((Processor *)processors->by_number->pdata[i])->is_armed = false;
}

/* The first preempt thread is to get its CPU just when the tracer gets its own, since threads soon
 * wait for those on a CPU that we occupy. So the lead follows the median difference. */
void processors_align(Processors *processors, const Preemption *own, const Preemption *other)
{
	if (other->woke_ns != 0)
		processors->lead_ns += own->woke_ns > other->woke_ns ? MICROSECOND : -MICROSECOND;
	processors->lead_ns = CLAMP(processors->lead_ns, 0, LEAD_MOST);
}

/* The spacing follows the time within which four searches in five are over. */
void processors_space(Processors *processors, int64_t search_ns)
{
	processors->spacing_ns += search_ns > processors->spacing_ns ? 4 * MICROSECOND : -MICROSECOND;
	processors->spacing_ns = MAX(processors->spacing_ns, SPACING_LEAST);
}

bool processor_is_out_of_reach(const Processor *processor)
{
	return (processor->thread && !preempt_thread_can_run(processor->thread)) ||
	       processor->losses > LOSSES_MOST;
}

double fairness_share(Fairness fairness)
{
	return fairness.lost_ns > 0 ? fairness.fair_ns / (fairness.fair_ns + fairness.lost_ns) : 1;
}

static void note_fairness(Fairness *fairness, bool is_fair, int64_t weight_ns)
{
	fairness->fair_ns += (is_fair ? (double)weight_ns : 0) - fairness->fair_ns / AVERAGED_TICKS;
	fairness->lost_ns += (is_fair ? 0 : (double)weight_ns) - fairness->lost_ns / AVERAGED_TICKS;
}

void processors_release(Processors *processors, Processor *processor, bool was_fair,
                        int64_t weight_ns, bool again)
{
	if (processor->is_armed)
		arm(processors, processor,
		    again && processors->wanted <= ARMED_MOST && wants_preempt_thread(processor));
	processor->losses += (!was_fair - processor->losses) / AVERAGED_TICKS;
	note_fairness(&processor->fairness, was_fair, weight_ns);
	if (!processor_is_out_of_reach(processor))
		note_fairness(&processors->fairness, was_fair, weight_ns);
}
