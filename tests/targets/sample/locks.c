/* Threads that wait for locks and descriptors. Each mode says "ready", and runs until its input
 * has a line. */
#include <arpa/inet.h>
#include <sys/syscall.h>

#include "target.h"

enum { FUTEX_WAIT_PRIVATE = 128 }; /* musl comes without the kernel's headers */

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	char entries[0x28];
	pthread_mutex_t lock;
} table;
static pthread_mutex_t *heap_lock;

FRAME static void *reader(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&cache_lock); /* waits for the cache */
		pthread_mutex_unlock(&cache_lock);
		usleep(50);
	}
	return unused;
}

FRAME static void rebuild(void)
{
	spin(0.006);
}

FRAME static void flush(void)
{
	usleep(2000); /* sleeps with the lock */
}

FRAME static void innocent(void)
{
	spin(0.004);
}

FRAME static void *writer(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&cache_lock);
		rebuild();
		flush();
		pthread_mutex_unlock(&cache_lock);
		innocent();
	}
	return unused;
}

static void finish(void)
{
	say("ready");
	await_input(); /* the main thread's wait */
}

static void contend(double first, double second)
{
	(void)first, (void)second;
	start_thread(writer, "writer");
	start_thread(reader, "reader");
	start_thread(reader, "reader");
	finish();
}

FRAME static void *want_table(void *unused)
{
	pthread_mutex_lock(heap_lock);
	say("ready");
	pthread_mutex_lock(&table.lock); /* waits for the table */
	return unused;
}

FRAME static void *want_heap(void *unused)
{
	pthread_mutex_lock(heap_lock);
	return unused;
}

/* The main thread sleeps with one mutex. A thread that waits for it has another. */
static void chain(double type, double protocol)
{
	pthread_mutexattr_t attributes;

	heap_lock = malloc(sizeof(pthread_mutex_t));
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, (int)type);
	pthread_mutexattr_setprotocol(&attributes, (int)protocol);
	pthread_mutex_init(&table.lock, &attributes);
	pthread_mutex_init(heap_lock, &attributes);
	pthread_mutex_lock(&table.lock);
	start_thread(want_table, "middle");
	await_input();
	start_thread(want_heap, "last");
	finish();
}

/* Each is waited on as a mutex is, and is a locked one but for a single word. */
static int stranger[10] = { 2, 0, 0, 1 }, unused_lock[10] = { 2 },
           odd_kind[10] = { 2, 0, 0, 1, 0x4000 };
static int *const impostors[] = { stranger, unused_lock, odd_kind };

FRAME static void *await_impostor(void *words)
{
	for (;;)
		syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
	return NULL;
}

static pthread_t sleeper;

FRAME static void *join(void *unused)
{
	pthread_join(sleeper, NULL);
	return unused;
}

static void pretend(double first, double second)
{
	(void)first, (void)second;
	stranger[2] = getppid();
	unused_lock[2] = odd_kind[2] = getpid();
	for (size_t i = 0; i < COUNT(impostors); i++)
		require(pthread_create(&sleeper, NULL, await_impostor, impostors[i]) == 0, "thread");
	start_thread(join, "joiner");
	finish();
}

static int listener, client;

FRAME static void *serve(void *unused)
{
	while (accept(listener, NULL, NULL) >= 0)
		continue;
	return unused;
}

FRAME static void *receive(void *unused)
{
	char byte = 0;

	require(read(client, &byte, 1) >= 0, "read");
	return unused;
}

static int port_of(int fd, struct sockaddr_in *address)
{
	socklen_t size = sizeof *address;

	require(getsockname(fd, (struct sockaddr *)address, &size) == 0, "getsockname");
	return ntohs(address->sin_port);
}

/* Prints the server's port and the client's. */
static void sockets(double first, double second)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	(void)first, (void)second;
	listener = socket(AF_INET, SOCK_STREAM, 0);
	client = socket(AF_INET, SOCK_STREAM, 0);
	require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0, "bind");
	require(listen(listener, 1) == 0, "listen");
	printf("%d\n", port_of(listener, &address));
	require(connect(client, (struct sockaddr *)&address, sizeof address) == 0, "connect");
	printf("%d\n", port_of(client, &address));
	start_thread(serve, "server");
	start_thread(receive, "client");
	finish();
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "contend", contend }, { "chain", chain }, { "pretend", pretend }, { "sockets", sockets }
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
