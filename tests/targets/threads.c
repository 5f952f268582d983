/* Threads and processes that come, go, work and sleep in known ways. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

static FRAME void *spinner(void *unused)
{
	for (;;)
		work(1000);
	return unused;
}

static FRAME void *sleeper(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* Until a line comes on standard input. */
static FRAME void mix(double spinners, double sleepers)
{
	for (int i = 0; i < (int)sleepers; i++)
		start_thread(sleeper, "sleeper");
	for (int i = 0; i < (int)spinners; i++)
		start_thread(spinner, "spinner");
	say("ready");
	await_input();
}

static FRAME void leaderless(double unused, double unused_too)
{
	start_thread(spinner, "spinner");
	say("ready");
	pthread_exit(NULL);
}

static FRAME void *brief(void *unused)
{
	spin(300e-6);
	return unused;
}

static FRAME void steady(void)
{
	spin(300e-6);
}

/* Equal work in short-lived threads and in the main one. */
static FRAME void churn(double count, double unused)
{
	for (int i = 0; i < (int)count; i++) {
		pthread_join(start_thread(brief, NULL), NULL);
		steady();
	}
}

static FRAME void *first_pool(void *unused)
{
	pthread_setname_np(pthread_self(), "first");
	spin(0.01);
	return unused;
}

static FRAME void *second_pool(void *unused)
{
	pthread_setname_np(pthread_self(), "second");
	spin(0.01);
	return unused;
}

/* In a pid namespace of its own, it can have each thread take the id of the one before. */
static FRAME void pools(double count, double reuse_ids)
{
	for (int i = 0; i < (int)count; i++) {
		if (reuse_ids > 0) {
			FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
			require(last && fputs("999", last) > 0 && fclose(last) == 0, "ns_last_pid");
		}
		pthread_join(start_thread(i % 2 ? second_pool : first_pool, NULL), NULL);
		usleep(2000);
	}
}

static FRAME void burst(void)
{
	spin(0.001);
}

/* 1 ms of work at every whole 10 ms. */
static FRAME void bursts(double seconds, double unused)
{
	struct timespec next;

	clock_gettime(CLOCK_MONOTONIC, &next);
	for (double end = now() + seconds; now() < end;) {
		burst();
		next.tv_nsec += 10000000;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}

/* Nearly all of its time is inside one long system call after another. */
static FRAME void in_kernel(double seconds, double unused)
{
	size_t size = (size_t)32 << 20;

	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       size);
}

static FRAME void stuck_in_vfork(double seconds, double unused)
{
	start_thread(spinner, "spinner");
	say("ready");
	if (vfork() == 0) {                    // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		usleep((unsigned)(seconds * 1e6)); // NOLINT(clang-analyzer-unix.Vfork)
		_exit(0);
	}
}

static FRAME void child_work(void)
{
	spin(1000);
}

/* A server that has forked its workers before anyone attaches. */
static FRAME void prefork(double count, double unused)
{
	for (int i = 0; i < (int)count; i++)
		if (fork() == 0)
			child_work();
	say("ready");
	await_input();
}

static FRAME void crash(double seconds, double unused)
{
	spin(seconds);
	raise(SIGSEGV);
}

static FRAME void fault(double unused, double unused_too)
{
	say("ready");
	await_input();
	__builtin_trap();
}

static FRAME void burst_start(void)
{
	spin(0.005);
}

static FRAME void burst_end(void)
{
	spin(0.005);
}

/* Wakes for 10 ms in every 100, among many threads that never do. */
static FRAME void rare_bursts(double seconds, double sleepers)
{
	for (int i = 0; i < (int)sleepers; i++)
		start_thread(sleeper, NULL);
	for (double end = now() + seconds; now() < end; usleep(90000)) {
		burst_start();
		burst_end();
	}
}

static FRAME void light_work(void)
{
	spin(200e-6);
}

static FRAME void *light_worker(void *unused)
{
	for (unsigned seed = (unsigned)gettid();; light_work())
		usleep((unsigned)rand_r(&seed) % 200000);
	return unused;
}

/* One busy thread beside many that each work briefly ten times a second. Prints their percentage
 * of the CPU time. */
static FRAME void crowd(double seconds, double count)
{
	for (int i = 0; i < (int)count; i++)
		start_thread(light_worker, NULL);
	spin(seconds);
	printf("%.1f\n",
	       100 - 100 * seconds_on(CLOCK_THREAD_CPUTIME_ID) / seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}

static void *in_poll(void *unused)
{
	poll(NULL, 0, 1000000);
	return unused;
}

/* By way of syscall(), so that the code at the call does not give away its number. */
static void *in_nanosleep(void *unused)
{
	syscall(SYS_nanosleep, &(struct timespec){ 1000, 0 }, NULL);
	return unused;
}

static void *in_futex(void *unused)
{
	enum { FUTEX_WAIT };

	syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, &(struct timespec){ 1000, 0 });
	return unused;
}

static void timed(double unused, double unused_too)
{
	start_thread(in_poll, NULL);
	start_thread(in_nanosleep, NULL);
	start_thread(in_futex, NULL);
	say("ready");
	sleep(1000);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "mix", mix },
		{ "leaderless", leaderless },
		{ "churn", churn },
		{ "pools", pools },
		{ "bursts", bursts },
		{ "in-kernel", in_kernel },
		{ "vfork", stuck_in_vfork },
		{ "prefork", prefork },
		{ "crash", crash },
		{ "fault", fault },
		{ "rare-bursts", rare_bursts },
		{ "crowd", crowd },
		{ "timed", timed },
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
