/* Says "ready", keeps doing one thing that gets in the way of probes until its input ends, and
 * says "done". It exits with 99 if a result is wrong.
 * usage: restless alarms|forks|patches|replaces|spawns */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "assembly.h"
#include "target.h"

enum { THREADS = 2, PAGE_BYTES = 4096, SHORT_JUMP_AT = 20 };

static atomic_bool resting;
static uint8_t pristine;

/* The first ends in a jump to the second. */
int probed_jumper(void);
int probed_answer(void);
__asm__(ASSEMBLY(probed_jumper, "nop; nop; nop; jmp probed_answer")
            ASSEMBLY(probed_answer, "mov $1, %eax; ret"));

/* It has a page to itself, and after its call room for only a short jump. */
extern uint8_t probed_loner[];
__asm__(".pushsection .text; .balign 4096; .popsection\n" ASSEMBLY(
    probed_loner,
    "mov $1, %eax; mov $2, %eax; mov $3, %eax; call *0x7f(%r12); nop; ret") ".pushsection .text; "
                                                                            "hlt; .balign 4096; "
                                                                            ".popsection");

static FRAME void probed_sum(void)
{
	volatile long sum = 0;

	for (long n = 0; n < 1000; n++)
		sum += n;
	require(sum == 499500, "sum");
}

static void on_alarm(int number)
{
}

/* A process's signals go to its main thread first. */
static void suffer_alarms(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	while (!resting)
		probed_sum();
}

static void reap(pid_t child)
{
	int status = 0;

	require(waitpid(child, &status, 0) == child && status == 0, "child");
}

static uint8_t first_byte(void)
{
	return *(const volatile uint8_t *)(uintptr_t)probed_answer;
}

/* Children are not followed, so none may ever run with a probe. */
static void *keep_forking(void *unused)
{
	while (!resting) {
		pid_t child = fork();
		if (child == 0)
			_exit(first_byte() != pristine);
		reap(child);
	}
	return NULL;
}

static void *keep_spawning(void *unused)
{
	for (pid_t child = 0; !resting; reap(child))
		require(posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, environ) == 0,
		        "posix_spawn");
	return NULL;
}

static void patch_answer(void)
{
	require(pwrite(open("/proc/self/mem", O_RDWR), "\2", 1, (off_t)probed_answer + 1) == 1,
	        "patch");
}

/* As when a library is unloaded, and what takes its place happens to have two of its bytes. */
static void replace_page(void)
{
	uint8_t jump[2];

	say("ready");
	await_input();
	memcpy(jump, probed_loner + SHORT_JUMP_AT, sizeof jump);
	require(jump[0] == 0xeb, "short jump");
	require(mmap(probed_loner, PAGE_BYTES, PROT_READ | PROT_WRITE,
	             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
	        "mmap");
	memcpy(probed_loner + SHORT_JUMP_AT, jump, sizeof jump);
	say("ready");
	await_input();
	require(memcmp(probed_loner + SHORT_JUMP_AT, jump, sizeof jump) == 0, "data");
}

static void *await_end(void *unused)
{
	say("ready");
	while (getchar() != EOF)
		continue;
	resting = true;
	return NULL;
}

int main(int argc, char **argv)
{
	bool forks = strcmp(argv[1], "forks") == 0, patches = strcmp(argv[1], "patches") == 0;
	int count = forks || strcmp(argv[1], "spawns") == 0 ? THREADS : 0;
	pthread_t threads[THREADS];

	pristine = first_byte();
	if (strcmp(argv[1], "replaces") == 0) {
		replace_page();
		say("done");
		return 0;
	}
	if (patches)
		patch_answer();
	for (int i = 0; i < count; i++)
		threads[i] = start_thread(forks ? keep_forking : keep_spawning, NULL);
	pthread_t listener = start_thread(await_end, NULL);
	if (strcmp(argv[1], "alarms") == 0)
		suffer_alarms();
	pthread_join(listener, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	require(probed_jumper() == 1 + patches, "answer");
	say("done");
}
