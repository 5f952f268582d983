/* Puts itself out of a tracer's reach, or runs a command that may not trace.
 * usage: confined undumpable | confined no-ptrace COMMAND... */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

int main(int argc, char **argv)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(steps), steps };

	if (argc > 2) {
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
		setenv("ASAN_OPTIONS", "detect_leaks=0", 1); /* the leak checker uses ptrace */
		execv(argv[2], argv + 2);
		return 1;
	}
	prctl(PR_SET_DUMPABLE, 0);
	say("ready");
	await_input();
	return 0;
}
