/* Threads whose stacks share a mapping, each deep in its stack, and each named after what it does
 * there. Says "ready". A line of input then has each "reader" leak a block, and "done" is said.
 * usage: shared_stacks LAYOUT
 *   library    the C library's own stacks, which share a mapping from glibc 2.42 on
 *   unguarded  the same with a guard size of 0
 *   arena      carved from one mapping
 *   advised    the same above guard regions, where the kernel has them, as glibc 2.42 makes them
 *   fenced     carved from one mapping that has a single guard page below it
 *   heap       from malloc
 *   inside     carved from the main thread's stack */
#include <semaphore.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target.h"

enum { PAGE = 4096, STACK = 512 << 10, FRAME_BYTES = 16 << 10, DEPTH = 24, THREADS_MOST = 12 };
enum { READERS = 2, LEAK_BYTES = 1000 };
enum { GUARD_INSTALL = 102, FUTEX_WAIT_SHARED = 0, JOINABLE = 2 };

static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER,
                       idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore, arrived;
static pthread_t threads[THREADS_MOST];
static int orders[2], shared_word = JOINABLE;
static void *volatile leaked;

/* This wait is never stopped, so nothing but the stack tells of its thread. */
FRAME static void in_epoll(void)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 1000000);
}

FRAME static void in_mutex(void)
{
	pthread_mutex_lock(&held_mutex);
}

FRAME static void in_condition(void)
{
	pthread_mutex_lock(&idle_mutex);
	pthread_cond_wait(&condition, &idle_mutex);
}

FRAME static void in_rwlock(void)
{
	pthread_rwlock_rdlock(&rwlock);
}

FRAME static void in_semaphore(void)
{
	sem_wait(&semaphore);
}

FRAME static void in_barrier(void)
{
	pthread_barrier_wait(&barrier);
}

FRAME static void in_join(void)
{
	pthread_join(threads[0], NULL);
}

/* The call is that of a join since glibc 2.43, but on a variable. */
FRAME static void in_lookalike(void)
{
	syscall(SYS_futex, &shared_word, FUTEX_WAIT_SHARED, JOINABLE, NULL);
}

FRAME static void in_spinner(void)
{
	for (;;)
		work(1000);
}

FRAME static void in_reader(void)
{
	require(read(orders[0], &(char){ 0 }, 1) == 1, "read");
	leaked = malloc(LEAK_BYTES);
	sem_post(&arrived);
	pause();
}

typedef struct {
	const char *name;
	void (*run)(void);
} Job;

static Job jobs[] = {
	{ "epoll", in_epoll },    { "mutex", in_mutex },         { "condition", in_condition },
	{ "rwlock", in_rwlock },  { "semaphore", in_semaphore }, { "barrier", in_barrier },
	{ "join", in_join },      { "lookalike", in_lookalike }, { "spinner", in_spinner },
	{ "reader1", in_reader }, { "reader2", in_reader },
};

/* Each frame has an empty list, whose head points to itself as a thread's control block does. */
FRAME static void descend(const Job *job, int depth)
{
	void *volatile frame[FRAME_BYTES / sizeof(void *)];

	frame[0] = frame[1] = (void *)(uintptr_t)frame;
	if (depth > 1) {
		descend(job, depth - 1);
	} else {
		sem_post(&arrived);
		job->run();
	}
	frame[0] = NULL;
}

FRAME static void *run_job(void *job)
{
	pthread_setname_np(pthread_self(), ((const Job *)job)->name);
	descend(job, DEPTH);
	return NULL;
}

static char *map_arena(const char *layout)
{
	char *arena = mmap(NULL, PAGE + (size_t)THREADS_MOST * STACK, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	require(arena != MAP_FAILED, "mmap");
	if (strcmp(layout, "fenced") == 0)
		require(mprotect(arena, PAGE, PROT_NONE) == 0, "mprotect");
	for (size_t i = 0; strcmp(layout, "advised") == 0 && i < THREADS_MOST; i++)
		madvise(arena + PAGE + i * STACK, PAGE, GUARD_INSTALL);
	return arena + PAGE;
}

static void start_jobs(const char *layout, char *arena)
{
	for (size_t i = 0; i < COUNT(jobs); i++) {
		pthread_attr_t attributes;

		pthread_attr_init(&attributes);
		pthread_attr_setstacksize(&attributes, STACK);
		if (strcmp(layout, "unguarded") == 0)
			pthread_attr_setguardsize(&attributes, 0);
		else if (strcmp(layout, "library") != 0)
			pthread_attr_setstack(&attributes, arena + i * STACK + PAGE, STACK - PAGE);
		errno = pthread_create(&threads[i], &attributes, run_job, &jobs[i]);
		require(errno == 0, "pthread_create");
		sem_wait(&arrived);
	}
}

int main(int argc, char **argv)
{
	char inside[THREADS_MOST * STACK];
	pthread_mutexattr_t checked; /* musl records the owner of no plainer type */

	require(argc == 2 && pipe(orders) == 0, "pipe");
	pthread_mutexattr_init(&checked);
	pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&held_mutex, &checked);
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&semaphore, 0, 0);
	sem_init(&arrived, 0, 0);
	pthread_mutex_lock(&held_mutex);
	pthread_rwlock_wrlock(&rwlock);
	start_jobs(argv[1], strcmp(argv[1], "inside") == 0 ? inside
	                    : strcmp(argv[1], "heap") == 0 ? malloc(sizeof inside)
	                                                   : map_arena(argv[1]));
	say("ready");
	await_input();
	require(write(orders[1], "12", READERS) == READERS, "write");
	for (int i = 0; i < READERS; i++)
		sem_wait(&arrived);
	say("done");
	await_input();
	return 0;
}
