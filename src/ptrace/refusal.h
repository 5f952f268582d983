/* Says why a process cannot be traced, and what to do about it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* What decides whether the kernel lets us attach. */
typedef struct {
	pid_t tracer; /* another process that traces it, or 0 */
	const char *tracer_name;
	uid_t own_uid;
	uid_t uid;
	bool dumpable;   /* false after it changed its credentials, or asked not to be traced */
	bool privileged; /* we have CAP_SYS_PTRACE */
	bool filtered;   /* we run under seccomp */
	int yama_scope;  /* 0 without Yama */
} RefusalFacts;

/* Fails, without touching the process, unless `pid` is a live 64-bit user process. */
bool refusal_check(pid_t pid, pid_t own_pid, GError **error);

/* Whether only cgattach's own process may trace what it starts, as under Yama. */
bool refusal_needs_ancestor(void);

bool refusal_is_32_bit(pid_t pid);

/* Sets `error` for thread `tid`, which could not be seized for `reason`. Returns false. */
bool refusal_explain(pid_t pid, pid_t tid, int reason, GError **error);

/* Explains an EPERM from PTRACE_SEIZE to the user. Free the text. */
char *refusal_advice(const RefusalFacts *facts);
