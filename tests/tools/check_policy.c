/* Prints whether a process may hold probes: "allowed", or which check refused, and why.
 * usage: check_policy PID BYTES */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "probe/patch/policy.h"

enum { ADDRESS = 0x10000000, SIZE = 1 << 16, FD = 77 };

static const Syscall calls[] = {
	{ SYS_memfd_create, { ADDRESS, MFD_CLOEXEC } },
	{ SYS_mmap, { 0, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, FD } },
	{ SYS_mmap,
	  { ADDRESS, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
	    UINT64_MAX } },
	{ SYS_munlock, { ADDRESS, SIZE } },
	{ SYS_mprotect, { ADDRESS, SIZE, PROT_READ | PROT_WRITE } },
	{ SYS_madvise, { ADDRESS, SIZE, MADV_WIPEONFORK } },
	{ SYS_close, { FD } },
	{ SYS_munmap, { ADDRESS, SIZE } },
};

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (argc != 3)
		return 2;
	pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
	if (!policy_check_process(pid, strtoull(argv[2], NULL, 10), &error)) {
		printf("process: %s\n", error->message);
		return 0;
	}
	if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0 ||
	    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) != 0 || waitpid(pid, NULL, __WALL) != pid) {
		perror("ptrace");
		return 1;
	}
	g_autoptr(GArray) tids = g_array_append_val(g_array_new(FALSE, FALSE, sizeof pid), pid);

	if (policy_check_calls(tids, calls, G_N_ELEMENTS(calls), ADDRESS, &error))
		puts("allowed");
	else
		printf("calls: %s\n", error->message);
	return 0;
}
