#include "ptrace/leak_check.h"

#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/code_patterns.h"
#include "module/loader.h"
#include "os/memory.h"
#include "os/proc_maps.h"
#include "ptrace/code_cave.h"
#include "ptrace/wait.h"

enum {
	CHECKER_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES,
	LOADING_CALLS_MOST = 400, /* the library loads first, but the search may be long */
	CHUNK_BYTES = 1 << 20,
	OVERLAP_BYTES = 64,
};

typedef struct {
	bool has_name; /* "LeakSanitizer" */
	int sites;
	uint64_t flags_address;
} FlagSearch;

static void search_mapping(pid_t tid, const MapsLine *line, FlagSearch *search)
{
	static const char name[] = "LeakSanitizer";
	g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES + OVERLAP_BYTES);

	for (uint64_t at = line->start; at < line->end && (line->executable || !search->has_name);
	     at += CHUNK_BYTES) {
		size_t size = memory_read(tid, at, chunk, MIN(CHUNK_BYTES + OVERLAP_BYTES, line->end - at));
		Code code = { chunk, size, at };

		search->has_name |= memmem(chunk, size, name, strlen(name)) != NULL;
		for (uint64_t found = at; line->executable &&
		                          (found = code_find_third_argument(
		                               &code, found, CHECKER_FLAGS | CLONE_UNTRACED)) != 0 &&
		                          found <= at + CHUNK_BYTES;) {
			search->sites++;
			search->flags_address = found;
		}
	}
}

static bool names_sanitizer(const char *text)
{
	return text && (strstr(text, "asan") || strstr(text, "lsan"));
}

/* Only one byte differs, so a thread that runs there meanwhile sees one value or the other. */
static bool rewrite_flags(pid_t tid, uint64_t address)
{
	uint32_t flags = CHECKER_FLAGS | CLONE_DETACHED;

	return code_cave_write(tid, address, &flags, sizeof flags);
}

/* Patches the sanitizer in the file `program`, or for NULL in the libraries. False if not found. */
static bool patch(const Tracee *tracee, const char *program)
{
	g_autofree char *text = maps_text(tracee->tid);
	g_autoptr(GArray) lines = maps_parse(text);
	FlagSearch search = { 0 };

	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (!line->writable && (program ? strcmp(line->path, program) == 0
		                                : names_sanitizer(strrchr(line->path, '/'))))
			search_mapping(tracee->tid, line, &search);
	}
	if (!search.has_name || search.sites == 0)
		return false;
	if (search.sites > 1 || !rewrite_flags(tracee->tid, search.flags_address))
		tracee_set_warn(tracee->set, "The program's LeakSanitizer will fail if it runs while the "
		                             "program is traced. Set ASAN_OPTIONS=detect_leaks=0.");
	return true;
}

static bool preloads_sanitizer(pid_t tid)
{
	g_autofree char *libraries = procfs_environment_value(tid, "LD_PRELOAD");

	return names_sanitizer(libraries);
}

/* A sanitizer starts from the program's .preinit_array, which next to nothing else uses. */
static bool has_preinit_array(const char *path)
{
	g_autoptr(ElfFile) file = elf_file_open(path);

	return file && elf_file_section(file, ".preinit_array");
}

/* The mappings show a chroot's paths from our root, and a container's from its own. */
static bool mapped_file_has_preinit_array(pid_t tid, const char *path)
{
	g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", tid, path);

	return has_preinit_array(rooted) || has_preinit_array(path);
}

/* Returns whether a library that is yet to be loaded may have the sanitizer. */
static bool examine_program(const Tracee *tracee)
{
	g_autofree char *program = NULL;
	bool starts_early = false;

	if (loader_find_program(tracee->tid, &program)) {
		starts_early = program && mapped_file_has_preinit_array(tracee->tid, program);
		tracee->process->awaits_program = !program;
	} else {
		g_autofree char *link = procfs_program_link(tracee->tid);

		program = g_file_read_link(link, NULL);
		starts_early = program && has_preinit_array(link);
		tracee->process->awaits_program = false;
	}
	return tracee->process->awaits_program ||
	       ((starts_early || preloads_sanitizer(tracee->tid)) && !patch(tracee, NULL) &&
	        !(starts_early && patch(tracee, program)));
}

void leak_check_prepare(const Tracee *tracee, bool has_libraries)
{
	tracee->process->loading_calls =
	    examine_program(tracee) && !has_libraries ? LOADING_CALLS_MOST : 0;
}

void leak_check_note_stop(const Tracee *tracee, const Stop *stop)
{
	Process *process = tracee->process;
	Syscall call = kernel_registers_syscall(&stop->registers);
	if (process->loading_calls == 0 || stop->kind != STOP_SYSCALL || tracee->is_in_call)
		return;

	process->loading_calls--;
	if (process->awaits_program
	        ? !examine_program(tracee)
	        : call.number == SYS_close && patch(tracee, NULL)) /* a library has been mapped */
		process->loading_calls = 0;
}

static bool is_new_checker(const TraceeSet *set, pid_t tid)
{
	KernelRegisters registers;

	if (tracee_find(set, tid) || !tracee_read_registers(tid, &registers))
		return false;
	Syscall call = kernel_registers_syscall(&registers);

	return call.number == SYS_clone && call.args[0] == (CHECKER_FLAGS | CLONE_DETACHED);
}

static void detach_for_checker(TraceeSet *set, pid_t checker)
{
	LeakCheck check = { (pid_t)procfs_status_number(checker, "PPid"), .checker = checker };
	Process *process = process_find(set, check.pid);

	g_array_append_val(set->leak_checks, check);
	wait_consume_stop(checker);
	if (!process)
		return;
	process->is_leak_checked = true;
	for (const GList *link = process->tracees.head; link; link = link->next)
		tracee_interrupt_at_once(link->data);
}

/* The process's threads may have come and gone since the checker detached from them. */
static void reattach(TraceeSet *set, pid_t pid)
{
	Process *process = process_find(set, pid);
	if (!process)
		return;
	g_autoptr(GList) before = g_list_copy(process->tracees.head);

	process->is_leak_checked = false;
	for (const GList *link = before; link; link = link->next) {
		Tracee *tracee = link->data;
		if (tracee->state == TRACEE_DETACHED && tracee_seize(set, tracee->tid))
			tracee_set_state(tracee, TRACEE_FREE);
		else if (tracee->state == TRACEE_DETACHED)
			tracee_remove(tracee, FATE_EXITED);
	}
	g_autoptr(GArray) tids = procfs_threads(pid);

	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (!tracee_find(set, tid) && tracee_seize(set, tid))
			tracee_add(set, pid, tid, ORIGIN_SEIZED);
	}
	set->finished |= pid == set->target.pid && !process_find(set, pid);
}

bool leak_check_handle(TraceeSet *set, const siginfo_t *info)
{
	pid_t tid = info->si_pid;
	bool is_stop = info->si_code == CLD_TRAPPED;

	for (guint i = 0; i < set->leak_checks->len; i++) {
		LeakCheck check = g_array_index(set->leak_checks, LeakCheck, i);
		if (check.checker != tid)
			continue;
		if (is_stop) {
			ptrace(PTRACE_CONT, tid, NULL,
			       GINT_TO_POINTER(info->si_status >> 8 ? 0 : info->si_status));
			return true;
		}
		g_array_remove_index_fast(set->leak_checks, i);
		reattach(set, check.pid);
		wait_reap(tid);
		return true;
	}
	if (!is_stop || !is_new_checker(set, tid))
		return false;
	detach_for_checker(set, tid);
	return true;
}

static bool is_detached(const Process *process)
{
	ThreadStat stat;

	for (const GList *link = process ? process->tracees.head : NULL; link; link = link->next) {
		Tracee *tracee = link->data;
		if (tracee->state != TRACEE_DETACHED && procfs_stat(&tracee->files, &stat) &&
		    stat.state != 'Z')
			return false;
	}
	return true;
}

void leak_check_service(const TraceeSet *set)
{
	for (guint i = 0; i < set->leak_checks->len; i++) {
		LeakCheck *check = &g_array_index(set->leak_checks, LeakCheck, i);

		if (!check->checker_runs && is_detached(process_find(set, check->pid)))
			check->checker_runs = ptrace(PTRACE_CONT, check->checker, NULL, NULL) == 0;
	}
}
