/* Takes on each RULE in turn. Then it runs COMMAND, or says "ready", and at a line of input calls
 * `counted` 1000 times and says "done".
 * usage: policed RULE... [-- COMMAND...]
 *   ACTION:CALL  a seccomp filter; ACTION is kill, trap, errno, trace or log, and CALL a name, or
 *                "exec" for an executable mmap, or "any" for all but read, write and exit
 *   strict       seccomp's strict mode
 *   dispatch     syscall user dispatch
 *   crowded      nearly as many mappings as are allowed
 *   wait         says "waiting", and waits for a line */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

typedef struct {
	const char *name;
	unsigned value;
} Word;

static const Word actions[] = { { "kill:", SECCOMP_RET_KILL_PROCESS },
	                            { "trap:", SECCOMP_RET_TRAP },
	                            { "errno:", SECCOMP_RET_ERRNO | EPERM },
	                            { "trace:", SECCOMP_RET_TRACE },
	                            { "log:", SECCOMP_RET_LOG } };
static const Word calls[] = { { ":memfd_create", SYS_memfd_create },
	                          { ":munlock", SYS_munlock },
	                          { ":mremap", SYS_mremap },
	                          { ":acct", SYS_acct },
	                          { ":exec", SYS_mmap } };
static volatile long sink;

static unsigned look_up(const Word *words, size_t count, const char *rule)
{
	for (size_t i = 0; i < count; i++)
		if (strstr(rule, words[i].name))
			return words[i].value;
	_exit(98);
}

static void install(struct sock_fprog filter)
{
	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
	        "seccomp");
}

static void punish_all(unsigned action)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install((struct sock_fprog){ COUNT(steps), steps });
}

static void punish(unsigned action, unsigned call)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, call == SYS_mmap),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install((struct sock_fprog){ COUNT(steps), steps });
}

/* Neighbours differ in protection, so that they do not merge. */
static void crowd(void)
{
	for (int i = 0; mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED; i++)
		sink++;
}

static void take_on(const char *rule)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	if (strcmp(rule, "strict") == 0) {
		require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0, "seccomp");
	} else if (strcmp(rule, "dispatch") == 0) {
		require(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) == 0,
		        "dispatch");
	} else if (strcmp(rule, "crowded") == 0) {
		crowd();
	} else if (strcmp(rule, "wait") == 0) {
		say("waiting");
		await_input();
	} else if (strstr(rule, ":any")) {
		punish_all(look_up(actions, COUNT(actions), rule));
	} else {
		punish(look_up(actions, COUNT(actions), rule), look_up(calls, COUNT(calls), rule));
	}
}

static FRAME void counted(long i)
{
	sink += i;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IONBF, 0); /* a buffer would take system calls to set up */
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--") == 0)
			return execvp(argv[i + 1], argv + i + 1);
		take_on(argv[i]);
	}
	say("ready");
	await_input();
	for (long i = 0; i < 1000; i++)
		counted(i);
	say("done");
	await_input();
	return (int)syscall(SYS_exit, 0);
}
