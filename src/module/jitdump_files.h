/* Finds and opens the jitdump files of one process: jit-PID.dump, in which JIT compilers describe
 * their code for perf. A writer maps its file as a marker. module/jitdump/jitdump.h reads them. */
#pragma once

#include <stdatomic.h>

#include "module/module.h"
#include "os/buffered_file.h"
#include "os/clock.h"
#include "os/proc_maps.h"

enum { JITDUMP_FILES_MOST = 8 };

/* The process that writes a file. */
typedef struct {
	pid_t own_pid;    /* in its own namespace */
	int64_t start_ns; /* never later than the truth; NEVER if its CLOCK_MONOTONIC is not ours */
} JitdumpWriter;

typedef struct {
	char *path;
	uint64_t inode;
	BufferedFile *bytes; /* NULL if it was refused, or has been closed */
	const char *refusal; /* such as "is unreadable" */
	JitdumpWriter writer;
	bool is_inherited; /* the writer is the parent, and only what came before the fork applies */
	pid_t pid;         /* of the process that maps it, which started between these times: */
	int64_t earliest_start_ns, latest_start_ns;
} JitdumpFile;

typedef struct JitdumpContents JitdumpContents;

struct Jitdump {
	const Module *generated;
	atomic_int users;
	JitdumpFile files[JITDUMP_FILES_MOST];
	atomic_uint file_count; /* a file is added without the lock, and counted when it is ready */

	GMutex lock;               /* guards the files' bytes, and what follows */
	JitdumpContents *contents; /* what has been read; NULL before that, and once they are closed */
	void (*free_contents)(JitdumpContents *contents);
	bool has_functions; /* these two outlast the contents */
	char *warning;
};

/* `generated` is the process's module of kind MODULE_GENERATED, and must outlive the result.
 * The caller is its first user. */
Jitdump *jitdump_new(const Module *generated);
void jitdump_free(Jitdump *dump);

/* The files are closed for good, and their contents freed, when the last user lets go. So a process
 * that has ended costs nothing. Both accept NULL. */
Jitdump *jitdump_hold(Jitdump *dump);
void jitdump_release(Jitdump *dump);

bool jitdump_is_marker(const MapsLine *line);

/* Opens the file behind a marker of thread `tid`, unless that was done before. `libc` is the
 * process's glibc, or NULL. This does not read the file, and never waits. For one thread only. */
void jitdump_add(Jitdump *dump, pid_t tid, const MapsLine *marker, const Module *libc,
                 uint64_t libc_bias);
