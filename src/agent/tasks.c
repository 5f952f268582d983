/* Tasks are a runtime's own threads, as Julia has. Several take turns on one thread, and each may
 * move to another in the middle of a call. So a task with open timed calls borrows a slot to keep
 * them in, with timers of its own, and gives it back when the last of them ends. */
#include "agent/call.h"

/* A task that is done with its slot leaves it to the next one of the same bucket. */
static ThreadSlot *_Atomic *bucket_of(const HookCall *call, uint64_t task)
{
	return call->table->task_slots[((uint32_t)task * KEY_FACTOR >> 16) % TASK_BUCKETS];
}

ThreadSlot *task_find_slot(const HookCall *call, uint64_t task)
{
	ThreadSlot *_Atomic *bucket = bucket_of(call, task);
	ThreadSlot *slot = call->thread->last_task_slot;

	if (slot && slot->task == task)
		return slot;
	for (int i = 0; i < TASKS_PER_BUCKET && (slot = bucket[i]); i++)
		if (slot->task == task)
			return call->thread->last_task_slot = slot;
	return NULL;
}

ThreadSlot *task_borrow_slot(HookCall *call, uint64_t task)
{
	ThreadSlot *_Atomic *bucket = bucket_of(call, task);
	ThreadSlot *added = NULL;

	for (int i = 0; i < TASKS_PER_BUCKET; i++) {
		ThreadSlot *slot = bucket[i];

		if (!slot) {
			added = added ? added : shm_writer_add_block(call, BLOCK_OTHER, 0, sizeof *added);
			if (!added)
				return NULL;
			added->task = task;
			call->table->has_task_slots = true;
			if (atomic_compare_exchange_strong(&bucket[i], &slot, added))
				return call->thread->last_task_slot = added;
		}
		if (!slot->task && atomic_compare_exchange_strong(&slot->task, &(uint64_t){ 0 }, task))
			return call->thread->last_task_slot = slot;
	}
	return NULL;
}
