#include "probe/growth.h"

#include "module/memory.h"
#include "probe/policy.h"

/* 0 if it cannot be read. */
static uint64_t get(const Residence *residence, const Session *session, size_t offset)
{
	uint64_t value = 0;

	memory_read(hooks_any_thread(session, residence->pid), residence->where.table + offset, &value,
	            sizeof value);
	return value;
}

static void set(const Residence *residence, const Session *session, size_t offset, uint64_t value)
{
	residence_set_in_table(residence, hooks_any_thread(session, residence->pid), offset, value);
}

/* A child of vfork runs the probes in its parent's memory, while the parent cannot be stopped to
 * map more. Waiting for the parent would hold up both. Returns whether that is so now. */
static bool put_off_for_vfork(Residence *residence, const Session *session)
{
	bool waits = hooks_waits_for_vfork(session, residence->pid);

	if (waits != residence->is_put_off)
		set(residence, session, offsetof(ThreadTable, is_put_off), waits);
	return residence->is_put_off = waits;
}

static bool is_new_size(const Residence *residence, uint64_t size)
{
	return size > residence->view.size &&
	       !(residence->size_refused && size >= residence->size_refused);
}

/* Counts stay exact without more room. The browser may have asked for times after the settings. */
static bool needs_room(const Residence *residence, const BoardSettings *settings)
{
	for (uint32_t i = 0; !settings->needs_room && i < residence->placed->len; i++) {
		const GPtrArray *probes = g_array_index(residence->placed, Placed, i).plan->probes;
		for (uint32_t k = 0; k < probes->len; k++)
			if (((const Probe *)probes->pdata[k])->planned & TASK_TIME)
				return true;
	}
	return settings->needs_room;
}

static void reserve(Residence *residence, const Space *space)
{
	uint64_t size = policy_choose_reserve(hold_caller(space->hold)->tid);

	while (!residence_make_room(residence, space, size))
		size /= 2;
	ledger_fit_rings(residence->ledger, residence->view.size);
}

void growth_answer(Residence *residence, Session *session, const BoardSettings *settings)
{
	uint64_t size = get(residence, session, offsetof(ThreadTable, size_wanted));
	uint64_t filter = get(residence, session, offsetof(ThreadTable, filter));
	bool grows = is_new_size(residence, size);
	bool may_reserve = filter && needs_room(residence, settings);

	if (!(grows || may_reserve) || put_off_for_vfork(residence, session))
		return;
	g_autoptr(Hold) hold = hooks_hold(session, residence->pid, HOLD_RUNNERS);
	Space space;
	bool is_open = hold_gather(hold, NULL) && space_open(&space, hold, false, NULL);

	if (is_open && may_reserve && !space_may_alias_under(&space, filter))
		reserve(residence, &space);
	if (!grows || (is_open && residence_make_room(residence, &space, size)) ||
	    put_off_for_vfork(residence, session))
		return;
	residence->size_refused = size;
	set(residence, session, offsetof(ThreadTable, size_refused), size);
}

void growth_resume(Residence *residence, const Session *session)
{
	if (residence->is_put_off)
		put_off_for_vfork(residence, session);
}
