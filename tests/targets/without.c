/* Runs a command as on a system that lacks one system call, such as perf_event_open (298). Children
 * inherit that, so a target that needs the call is started apart and attached to.
 * usage: without NUMBER COMMAND [ARG...] */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "target.h"

int main(int argc, char **argv)
{
	require(argc >= 3, "usage");
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtoul(argv[1], NULL, 10), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT(filter), filter };

	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
	        "prctl");
	execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 127;
}
