#include "record/thread_table.h"

#define NO_ID UINT32_MAX

static void thread_free(void *data)
{
	RecordedThread *thread = data;

	g_free(thread->name);
	g_free(thread->given_name);
	g_free(thread->process_name);
	g_free(thread->command);
	g_array_unref(thread->tick_stack.levels);
	g_array_unref(thread->other_stack.levels);
	maps_span_clear(&thread->maps);
	g_free(thread);
}

ThreadTable thread_table_init(void)
{
	return (ThreadTable){ NULL, g_hash_table_new_full(NULL, NULL, NULL, thread_free),
		                  g_ptr_array_new_with_free_func(thread_free) };
}

void thread_table_clear(ThreadTable *table)
{
	g_hash_table_unref(table->by_tid);
	g_ptr_array_unref(table->retired);
}

static void forget_ids(void *tid G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	RecordedThread *thread = value;

	thread->id = NO_ID;
	thread->tick_stack.interned = thread->other_stack.interned = 0;
	account_forget_samples(&thread->account);
}

void thread_table_begin(ThreadTable *table, Profile *profile)
{
	table->profile = profile;
	g_hash_table_foreach(table->by_tid, forget_ids, NULL);
}

static void publish_names(Profile *profile, const RecordedThread *thread)
{
	ProfileThread *entry = profile_thread(profile, thread->id);
	ProfileProcess *process = profile_process(profile, entry->process);
	const char *name = profile_string(profile, thread->given_name ?: thread->name);
	const char *kernel_name = profile_string(profile, thread->given_name ? thread->name : "");
	const char *process_name = profile_string(profile, thread->process_name);
	const char *command = profile_string(profile, thread->command);

	if (entry->name != name || entry->kernel_name != kernel_name || process->name != process_name ||
	    process->command != command)
		profile->revision++;
	entry->name = name;
	entry->kernel_name = kernel_name;
	process->name = process_name;
	process->command = command;
}

uint32_t thread_table_id(ThreadTable *table, RecordedThread *thread)
{
	Profile *profile = table->profile;
	if (thread->id != NO_ID)
		return thread->id;
	Key key = { { (uint32_t)thread->pid, thread->process_start_ticks } };
	uint32_t process = profile_id_for(profile, TABLE_PROCESSES, key);

	if (process == profile->processes->len)
		profile_add_process(profile, thread->pid, thread->process_name, thread->command);
	thread->id = profile_add_thread(profile, process, thread->tid, thread->name);
	publish_names(profile, thread);
	return thread->id;
}

uint32_t thread_table_id_of_tid(ThreadTable *table, pid_t tid)
{
	RecordedThread *thread = g_hash_table_lookup(table->by_tid, GINT_TO_POINTER(tid));

	for (guint i = 0; !thread && i < table->retired->len; i++)
		thread = ((RecordedThread *)table->retired->pdata[i])->tid == tid ? table->retired->pdata[i]
		                                                                  : NULL;
	return thread && thread->name ? thread_table_id(table, thread) : NO_THREAD;
}

void thread_table_retire(ThreadTable *table, RecordedThread *thread)
{
	g_hash_table_steal(table->by_tid, GINT_TO_POINTER(thread->tid));
	g_ptr_array_add(table->retired, thread);
}

RecordedThread *thread_table_get(ThreadTable *table, const Capture *capture)
{
	const TracedThread *traced = capture->thread;
	RecordedThread *thread = g_hash_table_lookup(table->by_tid, GINT_TO_POINTER(traced->tid));

	/* Its id may have passed to another thread during a pause. */
	if (thread && capture->kind == CAPTURE_NAME && thread->name &&
	    thread->start_ticks != capture->start_ticks) {
		thread_table_retire(table, thread);
		thread = NULL;
	}
	if (!thread) {
		thread = g_new0(RecordedThread, 1);
		thread->tid = traced->tid;
		thread->id = NO_ID;
		thread->tick_stack.levels = g_array_new(FALSE, FALSE, sizeof(StackLevel));
		thread->other_stack.levels = g_array_new(FALSE, FALSE, sizeof(StackLevel));
		g_hash_table_insert(table->by_tid, GINT_TO_POINTER(traced->tid), thread);
	}
	return thread;
}

static void replace(char **text, const char *with)
{
	g_free(*text);
	*text = g_strdup(with);
}

void thread_table_set_names(ThreadTable *table, RecordedThread *thread, const Capture *capture)
{
	thread->pid = capture->thread->pid;
	thread->start_ticks = capture->start_ticks;
	thread->process_start_ticks = capture->process_start_ticks;
	replace(&thread->name, capture->name);
	replace(&thread->given_name, capture->given_name);
	replace(&thread->process_name, capture->process_name);
	replace(&thread->command, capture->command);
	if (thread->id != NO_ID)
		publish_names(table->profile, thread);
}
