/* Calls that have done a part of their work and wait, until something ends them in a known way.
 * Each runs in a thread of its own, and the main thread sends them all an ignored signal now and
 * then. stopwatch.h reports each.
 * usage: partial MS. Build it with -fexceptions. */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "sockets.h"
#include "stopwatch.h"

enum { SIZE = 4 << 20, FIRST = 100, WHOLE = 200 };

typedef struct Case Case;

struct Case {
	const char *name;
	bool (*wait)(Case *self);
	void (*connect)(int fds[2]);
	void (*end)(Case *self); /* from the main thread, when the time is up; may be NULL */
	int fds[2];
	pthread_t thread;
	_Atomic pid_t tid; /* 0 until the stopwatch runs */
	Stopwatch watch;
	_Atomic double waker_queued_s; /* of the slow reader */
	char received[2 * WHOLE];
};

static char data[SIZE];
static int wait_ms;
static atomic_int waiting;
static _Atomic double all_asleep_at;
static double main_queued_before_s;
static pthread_barrier_t begin;
static _Thread_local volatile int handled;

static void on_signal(int number)
{
	handled++;
}

static void close_reader(Case *self)
{
	close(self->fds[0]);
}

static void reset_writer(Case *self)
{
	setsockopt(self->fds[1], SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
	           sizeof(struct linger));
	close(self->fds[1]);
}

static void shut_down_writer(Case *self)
{
	shutdown(self->fds[1], SHUT_WR);
}

static void send_signal(Case *self)
{
	pthread_kill(self->thread, SIGUSR1);
}

static void cancel(Case *self)
{
	pthread_cancel(self->thread);
}

static void send_first(Case *self)
{
	require(write(self->fds[1], data, FIRST) == FIRST, "write");
}

static void send_rest(Case *self)
{
	require(write(self->fds[1], data + FIRST, WHOLE - FIRST) == WHOLE - FIRST, "write");
}

static void send_rest_and_reset(Case *self)
{
	send_rest(self);
	reset_writer(self);
}

static void set_timeout(int fd, int option)
{
	struct timeval timeout = { wait_ms / 1000, wait_ms % 1000 * 1000L };

	setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout);
}

static bool is_part(ssize_t count)
{
	return count > 0 && count < SIZE;
}

static bool write_with_signal(Case *self)
{
	return is_part(write(self->fds[1], data, SIZE)) && handled == 1;
}

static bool write_without_signal(Case *self)
{
	return is_part(write(self->fds[1], data, SIZE)) && handled == 0;
}

static bool write_then_error(Case *self)
{
	return write_without_signal(self) && write(self->fds[1], data, 1) < 0 && errno == ECONNRESET;
}

static bool write_timed(Case *self)
{
	set_timeout(self->fds[1], SO_SNDTIMEO);
	return write_without_signal(self);
}

/* The main thread ends a call `wait_ms` after it has seen all of them asleep. */
static void report(Case *self, bool right)
{
	if (self->end && all_asleep_at > 0) {
		self->watch.began = all_asleep_at;
		self->waker_queued_s = run_queue_s(getpid()) - main_queued_before_s;
	}
	stopwatch_report(&self->watch, self->name, right, self->waker_queued_s);
	waiting--;
}

/* It runs only if the C library can unwind the stack from where the thread was cancelled. */
static void report_cancelled(Case **self)
{
	report(*self, true);
}

static bool write_cancelled(Case *self)
{
	__attribute__((cleanup(report_cancelled))) Case *unwound = self;

	return write(unwound->fds[1], data, SIZE) == SIZE;
}

static bool receives(Case *self, size_t size, int flags, ssize_t expected)
{
	send_first(self);
	return recv(self->fds[0], self->received, size, flags) == expected &&
	       memcmp(self->received, data, (size_t)expected) == 0;
}

static bool receive_whole(Case *self)
{
	return receives(self, WHOLE, MSG_WAITALL, WHOLE);
}

static bool receive_part(Case *self)
{
	return receives(self, WHOLE, MSG_WAITALL, FIRST);
}

static bool receive_then_error(Case *self)
{
	return receive_part(self) && recv(self->fds[0], self->received, 1, 0) < 0 &&
	       errno == ECONNRESET;
}

static bool receive_timed(Case *self)
{
	set_timeout(self->fds[0], SO_RCVTIMEO);
	return receive_part(self);
}

static bool peek_whole(Case *self)
{
	return receives(self, WHOLE, MSG_WAITALL | MSG_PEEK, WHOLE);
}

static bool receive_low_water(Case *self)
{
	setsockopt(self->fds[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ WHOLE }, sizeof(int));
	return receives(self, sizeof self->received, 0, WHOLE);
}

static bool receive_to_mark(Case *self)
{
	send_first(self);
	send(self->fds[1], "!", 1, MSG_OOB);
	send_rest(self);
	for (double end = now() + wait_ms / 1e3; now() < end;)
		usleep(1000);
	return recv(self->fds[0], self->received, WHOLE, MSG_WAITALL) == FIRST;
}

/* It takes this many reads to make room enough for the kernel to wake the writer. */
enum { READS_TO_WAKE = 4 };

static _Atomic double read_times[READS_TO_WAKE], longest_wake_s;
static atomic_uint reads;

/* The longest time that the slow reader has needed to wake the writer, the current one included. */
static double slowest_wake_s(void)
{
	double current = now() - read_times[reads % READS_TO_WAKE];

	return current > longest_wake_s ? current : longest_wake_s;
}

static void note_read(Case *self)
{
	longest_wake_s = slowest_wake_s();
	read_times[reads % READS_TO_WAKE] = now();
	reads++;
	self->waker_queued_s = run_queue_s(gettid());
}

static void *drain_slowly(void *argument)
{
	static char sink[1 << 16];
	Case *self = argument;

	usleep((unsigned)wait_ms * 1000 / 3);
	for (double end = now() + wait_ms / 1e3 * 2 / 3; now() < end; usleep(20000)) {
		recv(self->fds[0], sink, sizeof sink, MSG_DONTWAIT);
		note_read(self);
	}
	while (read(self->fds[0], sink, sizeof sink) > 0)
		note_read(self);
	return NULL;
}

/* It first waits with nothing sent. Its timeout then starts anew with each piece that is read, so
 * it may run out only if the reader's own clock shows that the reader fell that far behind. */
static bool write_to_slow_reader(Case *self)
{
	struct timeval timeout = { 0, wait_ms * 1000L * 2 / 3 };

	while (send(self->fds[1], data, 4096, MSG_DONTWAIT) > 0) {
	}
	setsockopt(self->fds[1], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
	for (size_t i = 0; i < READS_TO_WAKE; i++)
		read_times[i] = now();
	pthread_create(&(pthread_t){ 0 }, NULL, drain_slowly, self);
	if (write(self->fds[1], data, SIZE) == SIZE)
		return true;
	bool reader_fell_behind = slowest_wake_s() > 0.95 * (double)timeout.tv_usec / 1e6;

	self->watch = stopwatch_start(); /* no time was due for this ending, so report a plain sleep */
	return usleep((unsigned)wait_ms * 1000) == 0 && reader_fell_behind;
}

static bool read_least(Case *self)
{
	struct termios modes;
	int slave = self->fds[1];

	self->fds[1] = self->fds[0];
	tcgetattr(slave, &modes);
	modes.c_cc[VMIN] = 2;
	tcsetattr(slave, TCSANOW, &modes);
	return write(self->fds[1], data, 1) == 1 && read(slave, self->received, 2) == 2;
}

/* These two are short by nature, whenever a stop finds them. */
static bool repeat_short(Case *self, int flags)
{
	for (double end = now() + wait_ms / 1e3; now() < end; usleep(100)) {
		send_first(self);
		if ((flags ? recv(self->fds[0], self->received, WHOLE, flags)
		           : read(self->fds[0], self->received, WHOLE)) != FIRST)
			return false;
	}
	return true;
}

static bool read_short(Case *self)
{
	return repeat_short(self, 0);
}

static bool receive_datagram(Case *self)
{
	return repeat_short(self, MSG_WAITALL);
}

static bool await_two_events(Case *self)
{
	aio_context_t context = 0;
	struct iocb writable = { .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = self->fds[1], POLLOUT };
	struct iocb readable = { .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = self->fds[0], POLLIN };
	struct io_event events[3] = { 0 };

	return syscall(SYS_io_setup, 2, &context) == 0 &&
	       syscall(SYS_io_submit, context, 2, (struct iocb *[]){ &writable, &readable }) == 2 &&
	       syscall(SYS_io_getevents, context, 2, 3, events, NULL) == 2 &&
	       events[0].obj == (__u64)&writable && events[1].obj == (__u64)&readable;
}

static bool submit_and_wait(Case *self)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 2, &layout);
	if (ring < 0) /* it is often switched off */
		return usleep((unsigned)wait_ms * 1000) == 0;
	char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *requests =
	    mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	requests[1] =
	    (struct io_uring_sqe){ IORING_OP_POLL_ADD, .fd = self->fds[0], .poll_events = POLLIN };
	((unsigned *)(rings + layout.sq_off.array))[1] = 1;
	*(unsigned *)(rings + layout.sq_off.tail) = 2;
	return syscall(SYS_io_uring_enter, ring, 2, 2, IORING_ENTER_GETEVENTS, NULL, 0) == 2 &&
	       *(volatile unsigned *)(rings + layout.cq_off.tail) == 2;
}

static Case cases[] = {
	{ "pipe-closed", write_with_signal, connect_pipe, close_reader },
	{ "pipe-handler", write_with_signal, connect_pipe, send_signal },
	{ "pipe-cancelled", write_cancelled, connect_pipe, cancel },
	{ "pipe-short", read_short, connect_pipe },
	{ "local-closed", write_without_signal, connect_local, close_reader },
	{ "local-send-timed", write_timed, connect_local },
	{ "local-receive-timed", receive_timed, connect_local },
	{ "local-slow-reader", write_to_slow_reader, connect_local },
	{ "local-ended", receive_part, connect_local, shut_down_writer },
	{ "local-low-water", receive_low_water, connect_local, send_rest },
	{ "datagram", receive_datagram, connect_datagrams },
	{ "tcp-send-reset", write_then_error, connect_tcp, close_reader },
	{ "tcp-shut-down", write_without_signal, connect_tcp, shut_down_writer },
	{ "tcp-handler", write_with_signal, connect_tcp, send_signal },
	{ "tcp-send-timed", write_timed, connect_tcp },
	{ "tcp-receive-timed", receive_timed, connect_tcp },
	{ "tcp-receive-reset", receive_then_error, connect_tcp, reset_writer },
	{ "tcp-whole-then-reset", receive_whole, connect_tcp, send_rest_and_reset },
	{ "tcp-urgent", receive_to_mark, connect_tcp },
	{ "tcp-peek", peek_whole, connect_tcp, send_rest },
	{ "terminal-least", read_least, connect_terminal, send_rest },
	{ "io_getevents", await_two_events, connect_pipe, send_rest },
	{ "io_uring_enter", submit_and_wait, connect_pipe, send_rest },
};

static void *run_case(void *argument)
{
	Case *self = argument;

	pthread_barrier_wait(&begin);
	sigset_t before, after;

	pthread_sigmask(SIG_BLOCK, NULL, &before);
	self->watch = stopwatch_start();
	self->tid = gettid();
	bool right = self->wait(self);

	pthread_sigmask(SIG_BLOCK, NULL, &after);
	report(self, right && memcmp(&before, &after, sizeof(long)) == 0);
	return NULL;
}

/* True too if the thread has ended, which its report then shows to be early. */
static bool is_asleep(pid_t tid)
{
	char path[64], state = 'S';

	snprintf(path, sizeof path, "/proc/%d/stat", tid);
	FILE *file = fopen(path, "re");
	if (file) {
		if (fscanf(file, "%*s %*s %c", &state) != 1)
			state = 'S';
		fclose(file);
	}
	return state == 'S';
}

/* A call that is ended before it waits has another result. */
static void await_sleepers(void)
{
	for (const Case *each = cases; each < cases + COUNT(cases); each++)
		while (each->end && (each->tid == 0 || !is_asleep(each->tid)))
			usleep(500);
}

static void signal_all(void)
{
	for (const Case *each = cases; each < cases + COUNT(cases); each++)
		pthread_kill(each->thread, SIGWINCH);
	usleep(30000);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	require(argc == 2, "usage");
	wait_ms = (int)strtol(argv[1], NULL, 10);
	for (size_t i = 0; i < WHOLE; i++)
		data[i] = (char)i;
	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	pthread_barrier_init(&begin, NULL, COUNT(cases) + 1);
	for (Case *each = cases; each < cases + COUNT(cases); each++) {
		each->connect(each->fds);
		waiting++;
		pthread_create(&each->thread, NULL, run_case, each);
	}
	pthread_barrier_wait(&begin);
	await_sleepers();
	main_queued_before_s = run_queue_s(getpid());
	all_asleep_at = now();
	double end = all_asleep_at + wait_ms / 1e3;

	usleep((unsigned)wait_ms * 1000 / 5); /* so that a tracer sees since when they wait */
	while (now() + 0.04 < end)
		signal_all();
	while (now() < end)
		usleep(1000);
	for (Case *each = cases; each < cases + COUNT(cases); each++)
		if (each->end)
			each->end(each);
	for (end = now() + 30; waiting > 0 && now() < end;)
		signal_all();
	return waiting;
}
