/* The columns of processes and threads, and of what a thread ran or waited in. */
#include <math.h>

#include "profile/contents.h"
#include "table/columns/code_columns.h"
#include "table/waits.h"
#include "text/text.h"

enum { PID, TID };

static double id_number(const Cell *cell)
{
	if (cell->row->thread == NO_THREAD)
		return NAN;
	return cell->arg == PID ? profile_process(cell->profile, cell->row->process)->pid
	                        : profile_thread(cell->profile, cell->row->thread)->tid;
}

static char *id_text(const Cell *cell)
{
	if (cell->row->thread == NO_THREAD)
		return NULL;
	return profile_has(cell->profile, HAS_IDS) ? g_strdup_printf("%.0f", id_number(cell))
	                                           : g_strdup("-");
}

static char *process_name(const Cell *cell)
{
	return text_printable(profile_process(cell->profile, cell->row->process)->name);
}

static char *command(const Cell *cell)
{
	return text_printable(profile_process(cell->profile, cell->row->process)->command);
}

static char *thread_name(const Cell *cell)
{
	uint32_t thread = cell->row->thread;

	return thread == NO_THREAD ? NULL : text_printable(profile_thread(cell->profile, thread)->name);
}

static double state_time(const Cell *cell)
{
	return cell->row->state_ns[cell->arg] / 1e9;
}

static char *state(const Cell *cell)
{
	const Row *row = cell->row;

	return row->kind == ROW_HOLDER && row_lacks_site(row) ? NULL : g_strdup(state_name(row->state));
}

static const ProfileWait *wait_of(const Cell *cell)
{
	return profile_wait(cell->profile, cell->row->wait);
}

/* An object's row sums all the calls on that object, so it names none. */
static char *call(const Cell *cell)
{
	const ProfileWait *wait = wait_of(cell);

	return cell->row->kind == ROW_WAIT_OBJECT && *wait->object ? NULL : text_printable(wait->call);
}

static char *call_name(const Cell *cell)
{
	static const char *const outside_calls[STATE_COUNT] = { "(in no call)", "(waiting for a CPU)",
		                                                    "(unknown)" };

	return cell->row->wait == NO_WAIT ? g_strdup(outside_calls[cell->row->state]) : call(cell);
}

static char *object(const Cell *cell)
{
	return text_printable(profile_wait_name(wait_of(cell)));
}

/* "cache_lock"; without an object, the call. */
static char *object_name(const Cell *cell)
{
	const ProfileWait *wait = wait_of(cell);
	if (!*wait->object)
		return call_name(cell);
	g_autofree char *name = object(cell);

	if (wait->pid && cell->profile->processes->len > 1)
		return g_strdup_printf("%s (pid %d)", name, wait->pid);
	return g_steal_pointer(&name);
}

static char *handle(const Cell *cell)
{
	return text_printable(wait_of(cell)->object);
}

static char *kind(const Cell *cell)
{
	return g_strdup(wait_kind(cell->profile, cell->row));
}

/* "read on /etc/hosts", "running" */
static char *activity(const Cell *cell)
{
	const Row *row = cell->row;
	if (row->state == STATE_RUNNING && row->wait == NO_WAIT)
		return g_strdup(row_lacks_site(row) ? "" : "running");
	g_autofree char *verb = call_name(cell);
	g_autofree char *name = *wait_of(cell)->object ? object_name(cell) : NULL;
	const char *prefix = row->state == STATE_RUNNING ? "running in " : "";
	WaitRole role = row->state == STATE_BLOCKED ? wait_of(cell)->role : ROLE_UNKNOWN;

	if (name && (role == ROLE_GIL || role == ROLE_SYNC)) /* the name says what it is */
		return g_steal_pointer(&name);
	if (name && role != ROLE_UNKNOWN)
		return g_strjoin(" ", wait_kind(cell->profile, row), name, NULL);
	return g_strconcat(prefix, verb, name ? " on " : NULL, name, NULL);
}

static char *mutex(const Cell *cell)
{
	return text_printable(profile_wait_name(profile_wait(cell->profile, cell->row->mutex)));
}

/* A holder's site and activity; in the row of a mutex, its name. */
static char *holder_name(const Cell *cell)
{
	if (cell->row->kind != ROW_HOLDER)
		return object_name(cell);
	g_autofree char *where = cell_site(cell), *what = activity(cell);

	return g_strconcat(cell->row->depth ? "  " : "", where, *what ? ": " : "", what, NULL);
}

const Column thread_columns[] = {
	{ COLUMN_PID, "pid", "PID", CELL_INTEGER, id_number, id_text, .arg = PID },
	{ COLUMN_PROCESS, "process", "Process", .text = process_name },
	{ COLUMN_COMMAND, "command", "Command", .text = command },
	{ COLUMN_THREADS, "threads", "Threads", ROW_INTEGER(thread_count) },
	{ COLUMN_TID, "tid", "TID", CELL_INTEGER, id_number, id_text, .arg = TID },
	{ COLUMN_NAME, "name", "Thread", .text = thread_name },
	{ COLUMN_RUNNING, "running_s", "Running", CELL_SECONDS, state_time, .arg = STATE_RUNNING },
	{ COLUMN_RUNNABLE, "runnable_s", "Runnable", CELL_SECONDS, state_time, .arg = STATE_RUNNABLE },
	{ COLUMN_BLOCKED, "blocked_s", "Blocked", CELL_SECONDS, state_time, .arg = STATE_BLOCKED },
	{ COLUMN_STATE, "state", "State", .text = state },
	{ COLUMN_CALL, "call", "Call", .text = call },
	{ COLUMN_WAIT_NAME, NULL, "Call", .text = call_name },
	{ COLUMN_OBJECT, "object", "Object", .text = object },
	{ COLUMN_OBJECT_NAME, NULL, "Object", .text = object_name },
	{ COLUMN_HANDLE, "handle", "Handle", .text = handle },
	{ COLUMN_KIND, "kind", "Kind", .text = kind },
	{ COLUMN_ACTIVITY, NULL, "Call and object", .text = activity },
	{ COLUMN_MUTEX, "mutex", "Mutex", .text = mutex },
	{ COLUMN_HOLDER_NAME, NULL, "Mutex, and what its holder was doing", .text = holder_name },
	{ 0 },
};
