/* What /proc says about threads and processes. None of this wakes or stops them. */
#pragma once

#include <glib.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "arch/registers.h"

enum { THREAD_NAME_BYTES = 64 };

/* The whole of a file, or NULL. Free it. `length` may be NULL. */
G_GNUC_PRINTF(2, 3) char *procfs_read(gsize *length, const char *path_format, ...);

static inline bool stat_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

typedef enum {
	FILE_SCHEDSTAT,
	FILE_SYSCALL,
	FILE_STAT,
	FILE_SCHED,
	FILE_STATM,
	FILE_COUNT
} ThreadFile;

/* A thread's files, kept open between reads for as long as descriptors are plentiful. */
typedef struct {
	pid_t pid;
	pid_t tid;
	int fd_limit;
	int fds[FILE_COUNT];
} ThreadFiles;

ThreadFiles thread_files_init(pid_t pid, pid_t tid, int fd_limit);

/* Closes the files from `first` on. Each opens again when it is next read. */
void thread_files_close(ThreadFiles *files, ThreadFile first);

/* Exact for a thread that is off its CPU; otherwise `cpu_ns` lags by up to a kernel tick. */
typedef struct {
	int64_t cpu_ns;
	int64_t queued_ns;  /* finished waits for a CPU */
	int64_t timeslices; /* times it got a CPU */
} SchedStats;

typedef enum { POLLED_RUNNABLE, POLLED_ASLEEP, POLLED_GONE, POLLED_UNREADABLE } ThreadPoll;

typedef struct {
	Syscall call;
	uint64_t sp;
	uint64_t pc;
} SleepPoint;

typedef struct {
	int64_t user_ns, system_ns;
} CpuTimes;

typedef struct {
	char name[THREAD_NAME_BYTES];
	char state;
	pid_t parent;
	bool kernel_thread;
	bool is_exiting;
	bool is_fork; /* it has not called exec since it was made */
	bool is_real_time;
	int64_t faults;
	int64_t children_faults; /* of the children that its process has waited for */
	CpuTimes times;          /* in steps of 10 ms */
	uint64_t start_ticks;    /* with the id, this identifies a thread for good */
	uint64_t stack_top;      /* of the main thread */
	int cpu;                 /* where the thread last ran */
} ThreadStat;

bool procfs_sched_stats(ThreadFiles *files, SchedStats *stats);
ThreadPoll procfs_poll_thread(ThreadFiles *files, SleepPoint *point);
bool procfs_stat(ThreadFiles *files, ThreadStat *stat);

/* When a thread's CPU time was last brought up to date, by a clock of that CPU's own. That happens
 * when it gets or leaves the CPU, and now and then in between. */
typedef struct {
	int64_t time_ns;
	int64_t cpu_ns; /* as of then */
} SwitchTime;

bool procfs_switch_time(ThreadFiles *files, SwitchTime *time);

/* As procfs_stat(), but keeps no file open. */
bool procfs_stat_of(pid_t pid, pid_t tid, ThreadStat *stat);

/* The times of a process's threads, past and present, as the kernel's tick sampled them. Unlike
 * those in stat, these are not rounded down, so they add up rightly over many short processes. */
bool procfs_process_times(pid_t pid, CpuTimes *times);

/* The page faults of all of a process's threads, past and present; -1 if unknown. */
int64_t procfs_process_faults(pid_t pid);

/* Whether a thread that sleeps outside any system call does so because its cgroup is frozen. */
bool procfs_is_frozen(pid_t tid);

/* The resident set of the thread's process; 0 if the thread has exited. */
int64_t procfs_resident_bytes(ThreadFiles *files);

/* The first number of a field of /proc/TID/status, such as "Tgid"; -1 if it is not there. */
int64_t procfs_status_number(pid_t tid, const char *field);

/* The last number of such a field; 0 if it is not there, and -1 if the file cannot be read. */
int64_t procfs_status_last_number(pid_t tid, const char *field);

/* Sets of signals. Those that are ignored by default count as ignored. */
typedef struct {
	uint64_t caught, ignored;
	uint64_t due; /* pending for this very thread, and not blocked */
} SignalActions;

static inline uint64_t signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}

SignalActions procfs_signal_actions(pid_t tid);
bool procfs_signal_is_caught(pid_t tid, int number);

/* An entry of the process's auxiliary vector, such as AT_BASE; 0 if there is none. */
uint64_t procfs_auxiliary_value(pid_t tid, uint64_t type);

/* The kernel function in which the thread sleeps; NULL or "0" if that is not known. */
char *procfs_wait_function(pid_t tid);

/* Whether the thread is under seccomp, or its status cannot be read. */
bool procfs_may_have_seccomp(pid_t tid);

/* The thread's id in its own pid namespace; -1 if unknown. */
pid_t procfs_own_tid(pid_t tid);

/* The path /proc/TID/exe. Free it. */
char *procfs_program_link(pid_t tid);

/* Arrays of pid_t, empty if the process is gone. */
GArray *procfs_threads(pid_t pid);
GArray *procfs_children(pid_t pid);

/* NULL if unknown. */
char *procfs_command_line(pid_t tid);
char *procfs_environment_value(pid_t tid, const char *name); /* as of its start */
char *procfs_fd_name(pid_t tid, int fd);

bool procfs_fd_blocks(pid_t tid, int fd);
int64_t procfs_fd_position(pid_t tid, int fd);

/* Gets type, size and devices from the kernel's cache: the file's server may be our target. */
bool procfs_fd_stat(pid_t tid, int fd, struct statx *file);

bool procfs_is_fuse(pid_t tid, dev_t file_system);

/* False only if the io_uring shows its completions, and none of them is a timeout's. */
bool procfs_ring_may_have_timed_out(pid_t tid, int fd);

/* A duplicate of the process's descriptor, or -1. Closing a file's can flush it, so ask only for
 * sockets, pipes and terminals. */
int procfs_duplicate_fd(pid_t pid, int fd);

/* The parsers behind the readers above. */
ThreadPoll procfs_parse_syscall(const char *text, SleepPoint *point);
bool procfs_parse_switch_time(const char *text, SwitchTime *time);
bool procfs_parse_stat(const char *text, ThreadStat *stat);
