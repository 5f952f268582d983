/* Tasks are a runtime's own threads, as Julia has. Several take turns on one thread, and each may
 * move to another in the middle of a call. So a task with open timed calls borrows a slot to keep
 * them in, with timers of its own, and gives it back when the last of them ends.
 *
 * A call that an exception leaves never ends. So a task's key has a hash of its stack's address
 * above its own, and once it has given up that stack, another task may take its slot. */
#include "agent/call.h"

enum { ADDRESS_BITS = 47 };

static uint64_t stack_of(const HookCall *call, uint64_t task)
{
	return read_word(task + (uint64_t)call->table->tasks.low_at);
}

static uint64_t key_of(uint64_t task, uint64_t stack)
{
	return stack ? task | (stack / TARGET_PAGE_BYTES << 1 | 1) << ADDRESS_BITS : task;
}

/* A thread's first task can begin a little above its nominal stack. One that runs far from it only
 * saves its frames there, and the place can change. */
uint64_t task_key(const HookCall *call)
{
	uint64_t task = running_task(call), stack = task ? stack_of(call, task) : 0;
	uint64_t size = stack ? read_word(task + (uint64_t)call->table->tasks.size_at) : 0;

	return call->sp - stack < 2 * size ? key_of(task, stack) : task;
}

/* The runtime may have freed the task, but keeps such memory mapped. */
static bool has_ended(const HookCall *call, uint64_t key)
{
	uint64_t task = key % (UINT64_C(1) << ADDRESS_BITS);

	return key != task && key != key_of(task, stack_of(call, task));
}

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
		uint64_t holder = slot->task;

		if ((!holder || has_ended(call, holder)) &&
		    atomic_compare_exchange_strong(&slot->task, &holder, task)) {
			slot->depth = 0;
			return call->thread->last_task_slot = slot;
		}
	}
	return NULL;
}
