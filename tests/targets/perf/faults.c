/* Page faults and context switches in known numbers. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "target.h"

enum { PAGE = 4096, CHUNK = 256, THREAD_PAGES = 10 };

static volatile char *fresh(long pages)
{
	size_t size = (size_t)pages * PAGE;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

FRAME static void touch(volatile char *memory, long pages)
{
	for (long i = 0; i < pages; i++)
		memory[i * PAGE] = 1; /* the touch */
}

FRAME static void touch_other(volatile char *memory, long pages)
{
	for (long i = 0; i < pages; i++)
		memory[i * PAGE] = 2; /* the other touch */
}

FRAME static void second_phase(long pages)
{
	say("ready");
	await_input();
	touch_other(fresh(pages), pages);
}

static void pages(double first, double second)
{
	touch(fresh((long)first), (long)first);
	touch_other(fresh((long)second), (long)second);
}

static void phases(double first, double second)
{
	touch(fresh((long)first), (long)first);
	second_phase((long)second);
}

/* At each line of input. */
static void on_request(double count, double unused)
{
	(void)unused;
	for (say("ready"); getchar() != EOF; say("ready"))
		touch(fresh((long)count), (long)count);
}

/* A quarter of the faults are the other's, in a cycle whose length is a power of two. */
static void flood(double rounds, double unused)
{
	volatile char *memory = fresh(CHUNK);

	(void)unused;
	for (int i = 0; i < (int)rounds; i++) {
		touch(memory, CHUNK * 3 / 4);
		touch_other(memory + (long)CHUNK * 3 / 4 * PAGE, CHUNK / 4);
		madvise((void *)(size_t)memory, (size_t)CHUNK * PAGE, MADV_DONTNEED);
	}
}

static void *touch_and_end(void *unused)
{
	touch(fresh(THREAD_PAGES), THREAD_PAGES);
	return unused;
}

static pthread_barrier_t barrier;

static void *touch_together(void *unused)
{
	pthread_barrier_wait(&barrier);
	touch_and_end(NULL);
	pthread_barrier_wait(&barrier);
	return unused;
}

static void threads(double count, double unused)
{
	(void)unused;
	for (int i = 0; i < (int)count; i++)
		pthread_join(start_thread(touch_and_end, NULL), NULL);
}

/* Threads named "even" and "odd", which all exist before any of them faults. */
static void pool(double count, double unused)
{
	(void)unused;
	pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
	for (int i = 0; i < (int)count; i++)
		start_thread(touch_together, i % 2 ? "odd" : "even");
	say("ready");
	await_input();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void *touch_and_exec(void *unused)
{
	touch_and_end(unused);
	execl("/proc/self/exe", "faults", "pages", "1", "20", NULL);
	_exit(97);
}

static void exec_in_thread(double unused, double unused_too)
{
	(void)unused;
	(void)unused_too;
	pthread_join(start_thread(touch_and_exec, NULL), NULL);
}

/* Each child faults both before its exec and after it. */
static void children(double count, double unused)
{
	(void)unused;
	for (int i = 0; i < (int)count; i++) {
		if (fork() == 0)
			touch_and_exec(NULL);
		wait(NULL);
	}
}

FRAME static void descend(int depth, long count)
{
	volatile char padding[1024];

	padding[0] = 0;
	if (depth > 0)
		descend(depth - 1, count);
	else
		touch(fresh(count), count);
	(void)padding[0];
}

static void deep(double depth, double count)
{
	descend((int)depth, (long)count);
}

FRAME static void nap(int count)
{
	for (int i = 0; i < count; i++)
		usleep(1000);
}

FRAME static void compute(double seconds)
{
	spin(seconds);
}

static void switches(double naps, double seconds)
{
	struct rusage usage;

	nap((int)naps);
	compute(seconds);
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}

static void grow(double megabytes, double seconds)
{
	long count = (long)megabytes * (1 << 20) / PAGE;

	usleep(20000);
	touch(fresh(count), count);
	usleep((useconds_t)(seconds * 1e6));
}

static void grow_twice(double megabytes, double seconds)
{
	fork();
	grow(megabytes, seconds);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "pages", pages },
		{ "phases", phases },
		{ "on-request", on_request },
		{ "flood", flood },
		{ "threads", threads },
		{ "children", children },
		{ "deep", deep },
		{ "switches", switches },
		{ "grow", grow },
		{ "grow-twice", grow_twice },
		{ "pool", pool },
		{ "exec-in-thread", exec_in_thread },
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
