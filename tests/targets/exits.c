/* Children that exit, with much memory to free, just as someone is reading their mappings. Closing
 * their inotify descriptors then makes them sleep. Prints the CPU time that the kernel charged each
 * of them for its exit. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "target.h"

enum { PAGE = 4096, HEAP_BYTES = 32 << 20, MAPPINGS = 2000 };

static double *cpu_before_exit; /* shared with the parent */
static int turns[2];            /* a pipe; each byte lets one child go */

static void *map(size_t size, int protection, int flags)
{
	void *start = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);

	require(start != MAP_FAILED, "mmap");
	return start;
}

static FRAME void *exit_while_read(void *unused)
{
	require(read(turns[0], &(char){ 0 }, 1) == 1, "read");
	char *heap = map(HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	int watcher = inotify_init1(IN_NONBLOCK);
	struct inotify_event event;

	madvise(heap, HEAP_BYTES, MADV_NOHUGEPAGE);
	memset(heap, 1, HEAP_BYTES);
	require(inotify_add_watch(watcher, "/proc/self/maps", IN_ACCESS) >= 0, "inotify_add_watch");
	/* New code and page faults bring the next reading soon. */
	require(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY),
	             0) != MAP_FAILED,
	        "mmap");
	while (read(watcher, &event, sizeof event) < 0) {
		madvise(heap, PAGE, MADV_DONTNEED);
		heap[0] = 1;
	}
	*cpu_before_exit = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	_exit(0);
	return unused;
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void run_children(int count, int has_worker)
{
	cpu_before_exit = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
	for (int i = 0; i < MAPPINGS; i++)
		map(PAGE, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE);
	require(pipe(turns) == 0, "pipe");
	for (int i = 0; i < count; i++) {
		if (fork() != 0)
			continue;
		if (has_worker) /* so the main thread sleeps from before the attach until it is killed */
			pthread_join(start_thread(exit_while_read, NULL), NULL);
		exit_while_read(NULL);
	}
	say("ready");
	await_input();
	for (int i = 0; i < count; i++) {
		struct rusage used;

		require(write(turns[1], "", 1) == 1 && wait4(-1, NULL, 0, &used) > 0, "wait4");
		printf("%f\n", seconds_of(used.ru_utime) + seconds_of(used.ru_stime) - *cpu_before_exit);
	}
}

static void from_main(double count, double unused)
{
	run_children((int)count, 0);
}

static void from_worker(double count, double unused)
{
	run_children((int)count, 1);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "main", from_main }, { "worker", from_worker } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
