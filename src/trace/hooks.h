/* How the probes work on the traced processes, between ticks: the hooks that the tracer calls, and
 * what those may ask of the session. All of it runs on the tracer's thread. */
#pragma once

#include "lang/runtimes.h"
#include "module/snapshot.h"
#include "ptrace/stop_world.h"

typedef struct Session Session;

typedef enum {
	PROCESS_EXEC,
	PROCESS_NEW_THREAD,    /* the first since hooks_watch_for_thread() */
	PROCESS_FORK,          /* a child that is to be sampled */
	PROCESS_UNWANTED_FORK, /* a child that is not, and must be detached */
} ProcessEvent;

typedef enum {
	END_OF_THREAD,
	END_OF_PROCESS,
	END_BY_EXEC, /* of the program, while its process goes on */
} ThreadEnd;

typedef struct TracerHooks {
	void *context;

	/* Before anything is traced, and once all is. Neither is called before a launch's exec. */
	bool (*prepare)(void *context, pid_t pid, GError **error);
	bool (*begin)(void *context, Session *session, pid_t pid, GError **error);

	/* The new program, thread or child has yet to run. Its process stays stopped until a StopWorld
	 * of it is freed. */
	void (*on_process_event)(void *context, Session *session, pid_t pid, ProcessEvent event);

	/* A thread has exited or called exec, and is still known. */
	void (*on_thread_exit)(void *context, Session *session, pid_t pid, uint64_t thread_pointer,
	                       ThreadEnd end);

	/* Returns when to call again at the latest. */
	int64_t (*service)(void *context, Session *session, int64_t now_ns);
	void (*finish)(void *context, Session *session);

	/* As TraceListener.own_fault. */
	size_t (*own_fault)(void *context, pid_t pid, pid_t tid, uint64_t pc);

	/* A gap in the sampling has just begun, or ended. */
	void (*gap)(void *context, bool begins);

	/* A process's main thread is about to exit, and still has its memory. It cannot be stopped. */
	void (*before_exit)(void *context, Session *session, pid_t pid);
} TracerHooks;

/* With hooks, sampling waits for this. */
void hooks_start_sampling(Session *session);
void hooks_end_tracing(Session *session);
void hooks_watch_for_thread(Session *session, pid_t pid);

/* Leaves a gap out of the recording, as a pause is. The gap lasts until sampling is resumed, or the
 * hooks return. Each call does nothing if repeated. */
void hooks_pause_sampling(Session *session);
void hooks_resume_sampling(Session *session);

/* Whether a thread waits for its child of vfork while no other runs. A StopWorld fails then. */
bool hooks_waits_for_vfork(const Session *session, pid_t pid);

/* A StopWorld for one of the session's processes, and the session of such a StopWorld. */
StopWorld *hooks_stop_world(Session *session, pid_t pid, StopScope scope);
Session *hooks_session(const StopWorld *world);

/* False only if it is certain that the thread runs no signal handler. */
bool hooks_may_be_in_handler(const StopWorld *world, const WorldThread *thread);

/* The pids of the traced processes. */
GArray *hooks_processes(const Session *session);
bool hooks_has_process(const Session *session, pid_t pid);

/* The process's newest thread, since a leader may have exited; 0 if it is not traced. */
pid_t hooks_any_thread(const Session *session, pid_t pid);

/* A process's mappings, or NULL: as last read, unless `afresh`. A new reference. */
Maps *hooks_maps(Session *session, pid_t pid, bool afresh);

/* The thread with this thread pointer, or else with the stack that holds `sp`; 0 if there is none.
 * `guess` is tried first. */
pid_t hooks_find_thread(const Session *session, pid_t pid, pid_t guess, uint64_t thread_pointer,
                        uint64_t sp);

/* What a process's language runtimes tell its probes; see runtimes.h. */
const char *hooks_name_type(const Session *session, pid_t pid, uint64_t type);
TaskLayout hooks_find_task_layout(const Session *session, pid_t pid);
bool hooks_is_safepoint(const Session *session, pid_t pid, uint64_t address);
CopyGuide hooks_guide_copies(const Session *session, pid_t pid);

/* As runtimes_capture(), of no thread. */
RuntimeSample *hooks_capture_runtimes(const Session *session, pid_t pid);

/* Where that thread's own stack lies, by the current mappings. Both are 0 if that is not known. */
void hooks_find_stack(Session *session, pid_t pid, uint64_t thread_pointer, uint64_t sp,
                      uint64_t *low, uint64_t *top);

/* Adds an allocation's stack to the batch, taking over the snapshot. `frames` are those of an
 * interpreter, as the agent copied them. Returns its index there. */
uint32_t hooks_add_stack(Session *session, pid_t tid, int64_t time_ns, Snapshot *snapshot,
                         ByteReader frames);

/* Counts memory that will come with the batch. */
void hooks_add_bytes(Session *session, size_t bytes);

/* Whether more may be added without putting ticks at risk, and whether far too much has been. */
bool hooks_has_room(const Session *session);
bool hooks_backlog_is_excessive(const Session *session);

/* The thread that had this pointer at a recent time, though it may have ended and left the pointer
 * to another; 0 if none is remembered. Sets `born_ns`, to 0 if that is not known. */
pid_t hooks_find_past_thread(const Session *session, pid_t pid, uint64_t thread_pointer,
                             int64_t time_ns, int64_t *born_ns);

/* Once the tracer is leaving, no event is delivered. This then gives the pids of the children whose
 * fork events are outstanding, stopped as for on_process_event. */
GArray *hooks_take_late_children(Session *session);

/* Private to this directory: delivers the pending events, and serves the hooks. */
int64_t hooks_service(Session *session, int64_t now_ns);
size_t hooks_own_fault(void *session, const Tracee *tracee, uint64_t pc);
void hooks_queue_event(Session *session, Process *process, ProcessEvent event);
void hooks_note_thread_exit(Session *session, const Tracee *tracee, bool execs);
void hooks_note_thread_pointer(Session *session, const Tracee *tracee, uint64_t pointer);
