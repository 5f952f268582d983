/* An event-loop server. WORKERS threads each wait in epoll_wait, read a request, compute for about
 * MICROSECONDS in compute() and reply. The main thread is their client, and keeps them all busy. It
 * prints the percentages of its CPU time that were user time, as the kernel counts it, and that
 * were in read, which never sleeps, by its own clock; and then the requests served.
 * usage: server WORKERS MICROSECONDS SECONDS */
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <x86intrin.h>

#include "target.h"

enum { WORKERS_MOST = 256, CALIBRATION_ROUNDS = 1000000, UNDISTURBED_CYCLES = 50000 };

static long request_rounds;
static int worker_ends[WORKERS_MOST];
static atomic_int workers_started;
static atomic_long reads, timed_reads, read_cycles;

FRAME void compute(long rounds)
{
	for (unsigned long value = 1; rounds > 0; rounds--) {
		value = value * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* From the fastest of several tries, since a busy machine slows some. */
static double rounds_per_us(void)
{
	double least = 1e9;

	for (int i = 0; i < 10; i++) {
		double from = now();

		compute(CALIBRATION_ROUNDS);
		double took = now() - from;
		least = took < least ? took : least;
	}
	return CALIBRATION_ROUNDS / least / 1e6;
}

static void watch(int poller, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	require(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl");
}

/* Returns the socket that a byte came from, or -1 at its end. */
ALWAYS_INLINE int receive(int poller)
{
	struct epoll_event event;
	char byte = 0;

	while (epoll_wait(poller, &event, 1, -1) != 1)
		require(errno == EINTR, "epoll_wait");
	long cycles = -(long)__rdtsc();
	ssize_t count = read(event.data.fd, &byte, 1);

	cycles += (long)__rdtsc();
	reads++;
	if (cycles < UNDISTURBED_CYCLES) {
		timed_reads++;
		read_cycles += cycles;
	}
	return count == 1 ? event.data.fd : -1;
}

ALWAYS_INLINE void send_byte(int fd)
{
	require(write(fd, "", 1) == 1, "write");
}

FRAME void *worker(void *unused)
{
	int poller = epoll_create1(0), fd = worker_ends[workers_started++];

	watch(poller, fd);
	while (receive(poller) == fd) {
		compute(request_rounds);
		send_byte(fd);
	}
	return unused;
}

static void print_shares(double cycles_per_s, long requests)
{
	double cpu_s = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	struct rusage used;

	getrusage(RUSAGE_SELF, &used);
	printf("%.1f %.1f %ld\n", 100 * (used.ru_utime.tv_sec + used.ru_utime.tv_usec / 1e6) / cpu_s,
	       100.0 * read_cycles / timed_reads * reads / cycles_per_s / cpu_s, requests);
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0, requests = 0;
	int poller = epoll_create1(0), client_ends[WORKERS_MOST];
	pthread_t threads[WORKERS_MOST];
	double began = now(), began_cycles = __rdtsc();

	require(count > 0 && count <= WORKERS_MOST, "usage");
	request_rounds = (long)(strtod(argv[2], NULL) * rounds_per_us());
	for (long i = 0; i < count; i++) {
		int pair[2];

		require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0, "socketpair");
		client_ends[i] = pair[0];
		worker_ends[i] = pair[1];
		watch(poller, pair[0]);
		send_byte(pair[0]);
	}
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(worker, "worker");
	say("ready");
	for (double end = now() + strtod(argv[3], NULL); now() < end; requests++)
		send_byte(receive(poller));
	for (long i = 0; i < count; i++)
		shutdown(client_ends[i], SHUT_WR);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	print_shares((__rdtsc() - began_cycles) / (now() - began), requests);
	return 0;
}
