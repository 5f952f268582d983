/* Carries out each WORD in turn, most of which make probes need more memory, and says "done".
 * usage: hungry WORD...
 *   calls    calls `leaf` 50000 times, which allocates
 *   deep     calls `descend` 2000 deep
 *   threads  calls `leaf` 10 times in each of 300 threads that live at once
 *   stacks   maps their stacks beforehand, 9 MiB
 *   fork     does the remaining words in a child too, and first
 *   lock     calls mlockall
 *   limit    lowers RLIMIT_AS to 48 MiB, and fills half of that
 *   full     lowers RLIMIT_AS to what it has
 *   sandbox  installs a seccomp filter that kills it for mremap
 *   lenient  installs one that allows everything
 *   vfork    does `deep` and `calls` in a child of vfork
 *   forks    calls `leaf` once in each of 1200 children, one after another
 *   peak     prints its largest address space and resident memory, in KiB
 *   wait     says "ready", and waits for a line */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

enum { THREADS = 300, STACK = 32 << 10, LIMIT = 48 << 20 };

static pthread_barrier_t barrier;
static char *stacks;

static FRAME void leaf(void)
{
	void *volatile block = malloc(100);

	free(block);
}

static FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	__asm__ volatile("");
}

static void calls(void)
{
	for (int i = 0; i < 50000; i++)
		leaf();
}

static void deep(void)
{
	descend(2000);
}

static void *in_thread(void *unused)
{
	for (int i = 0; i < 10; i++)
		leaf();
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void reserve_stacks(void)
{
	if (!stacks)
		stacks = mmap(NULL, (size_t)THREADS * STACK, PROT_READ | PROT_WRITE,
		              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void threads(void)
{
	pthread_t all[THREADS];
	pthread_attr_t attributes;

	reserve_stacks();
	pthread_attr_init(&attributes);
	pthread_barrier_init(&barrier, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++) {
		pthread_attr_setstack(&attributes, stacks + i * STACK, STACK);
		require(pthread_create(&all[i], &attributes, in_thread, NULL) == 0, "pthread_create");
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

static void in_child_too(void)
{
	int status = 0;
	pid_t child = fork();

	require(child == 0 || (waitpid(child, &status, 0) == child && status == 0), "child");
}

static rlim_t status_kib(const char *name)
{
	FILE *file = fopen("/proc/self/status", "r");
	char line[256];

	while (fgets(line, sizeof line, file) && strncmp(line, name, strlen(name)) != 0)
		continue;
	fclose(file);
	return strtoul(line + strlen(name), NULL, 10);
}

static void lock(void)
{
	require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall");
}

static void limit(void)
{
	require(setrlimit(RLIMIT_AS, &(struct rlimit){ LIMIT, LIMIT }) == 0, "setrlimit");
	require(mmap(NULL, LIMIT / 2, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
	        "mmap");
}

static void full(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_TOP_PAD, 1 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	void *volatile block = malloc(1 << 20);

	free(block);
	reserve_stacks();
	rlim_t size = (status_kib("VmSize:") + 64) << 10;

	require(setrlimit(RLIMIT_AS, &(struct rlimit){ size, size }) == 0, "setrlimit");
}

static void install(struct sock_fprog filter)
{
	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
	        "seccomp");
}

static void lenient(void)
{
	install((struct sock_fprog){ 1, &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) });
}

static void in_vfork(void)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0) {
		deep(); // NOLINT(clang-analyzer-unix.Vfork)
		calls();
		_exit(0);
	}
	require(waitpid(child, NULL, 0) == child, "vfork");
}

static void forks(void)
{
	for (int i = 0; i < 1200; i++) {
		pid_t child = fork();

		if (child == 0) {
			leaf();
			_exit(0);
		}
		require(waitpid(child, NULL, 0) == child, "fork");
	}
}

static void sandbox(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install((struct sock_fprog){ COUNT(steps), steps });
}

static void peak(void)
{
	printf("%lu %lu\n", status_kib("VmPeak:"), status_kib("VmHWM:"));
}

static void wait_for_line(void)
{
	say("ready");
	await_input();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} words[] = { { "calls", calls },     { "deep", deep },          { "stacks", reserve_stacks },
		          { "threads", threads }, { "fork", in_child_too },  { "lock", lock },
		          { "limit", limit },     { "full", full },          { "sandbox", sandbox },
		          { "peak", peak },       { "wait", wait_for_line }, { "lenient", lenient },
		          { "vfork", in_vfork },  { "forks", forks } };

	for (int i = 1; i < argc; i++)
		for (size_t k = 0; k < COUNT(words); k++)
			if (strcmp(argv[i], words[k].name) == 0)
				words[k].run();
	say("done");
	return 0;
}
