/* Says "ready", keeps doing one thing that gets in the way of probes until its input ends, and
 * says "done". It exits with 99 if a result is wrong.
 * usage: restless alarms|forks|patches|spawns */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "assembly.h"
#include "target.h"

enum { THREADS = 2 };

static atomic_bool resting;
static uint8_t pristine;

/* The first ends in a jump to the second. */
int probed_jumper(void);
int probed_answer(void);
__asm__(ASSEMBLY(probed_jumper, "nop; nop; nop; jmp probed_answer")
            ASSEMBLY(probed_answer, "mov $1, %eax; ret"));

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
