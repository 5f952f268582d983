/* Carries out each WORD in turn, and says "done". It exits with 99 if its signals are not as it set
 * them.
 * usage: clockless WORD...
 *   prctl, syscall, inline  how the next two make their system call
 *   tsc, strict             turn off the time-stamp counter; enter seccomp's strict mode
 *   work                    calls `timed` 1000 times, which allocates
 *   block                   blocks SIGSEGV
 *   emulate                 takes SIGSEGV with a handler that stands in for rdtsc
 *   read                    reads the counter
 *   thread                  does the words up to "join" in a new thread, and waits for that
 *   wait                    says "ready", and waits for a line */
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "target.h"

static const char *way = "prctl";
static char **words;
static int is_strict;
static __thread int is_blocked;

static FRAME void timed(void)
{
	void *volatile block = malloc(100);

	free(block);
}

static FRAME void emulate(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	registers[REG_RAX] = 42;
	registers[REG_RDX] = 0;
	registers[REG_RIP] += 2;
}

static void call_prctl(long option, long value)
{
	long result = SYS_prctl;

	if (strcmp(way, "prctl") == 0)
		result = prctl((int)option, value, 0, 0, 0);
	else if (strcmp(way, "syscall") == 0 && option == PR_SET_SECCOMP)
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL);
	else if (strcmp(way, "syscall") == 0)
		result = syscall(SYS_prctl, option, value, 0, 0, 0);
	else
		__asm__ volatile("syscall" : "+a"(result) : "D"(option), "S"(value), "d"(0) : "rcx", "r11");
	require(result == 0, "prctl");
}

static void change_mask(int how, sigset_t *old)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGSEGV);
	pthread_sigmask(how, old ? NULL : &set, old);
}

static void *carry_out(void *unused)
{
	sigset_t mask;

	for (const char *word; (word = *words) && strcmp(*words++, "join") != 0;) {
		if (strcmp(word, "tsc") == 0) {
			call_prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
		} else if (strcmp(word, "strict") == 0) {
			call_prctl(PR_SET_SECCOMP, is_strict = SECCOMP_MODE_STRICT);
		} else if (strcmp(word, "work") == 0) {
			for (int i = 0; i < 1000; i++)
				timed();
		} else if (strcmp(word, "block") == 0) {
			change_mask(SIG_BLOCK, NULL);
			is_blocked = 1;
		} else if (strcmp(word, "emulate") == 0) {
			sigaction(SIGSEGV,
			          &(struct sigaction){ .sa_sigaction = emulate, .sa_flags = SA_SIGINFO }, NULL);
		} else if (strcmp(word, "read") == 0) {
			require(__builtin_ia32_rdtsc() == 42, "rdtsc");
		} else if (strcmp(word, "thread") == 0) {
			pthread_join(start_thread(carry_out, NULL), NULL);
		} else if (strcmp(word, "wait") == 0) {
			say("ready");
			await_input();
		} else {
			way = word;
		}
	}
	if (!is_strict) {
		change_mask(SIG_BLOCK, &mask);
		require(sigismember(&mask, SIGSEGV) == is_blocked, "mask");
	}
	return NULL;
}

int main(int argc, char **argv)
{
	void *volatile first = malloc(1); /* sets up the heap, which takes system calls */

	free(first);
	setvbuf(stdout, NULL, _IONBF, 0);
	words = argv + 1;
	carry_out(NULL);
	say("done");
	return (int)syscall(SYS_exit, 0);
}
