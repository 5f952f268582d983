/* The calls that fail with EINTR at any ptrace stop. Each runs in a thread of its own.
 * They begin at a line of input, and the program ends at the next, or at the end of the input.
 *   waits once MS       each waits once, and is reported by stopwatch.h
 *   waits silent MS     the same without the stopwatch, whose own calls cause stops
 *   waits racing SECONDS  each computes and waits briefly in turn, so that stops race with it,
 *                         and prints: name, calls, wrong results, early returns */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "stopwatch.h"

enum { FEWEST_RACING_CALLS = 100 };

static int wait_ms, poller, sockets[2], listener, client, semaphores, ring;
static struct sockaddr_un crowded; /* its backlog is full */
static socklen_t crowded_size = sizeof crowded;
static double racing_s;
static bool is_silent;
static aio_context_t aio;
static struct timespec timeout;
static pthread_barrier_t begin;
static _Thread_local double waker_queued_s;

static bool in_epoll_wait(void)
{
	return epoll_wait(poller, &(struct epoll_event){ 0 }, 1, wait_ms) == 0;
}

static bool in_epoll_pwait(void)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return epoll_pwait(poller, &(struct epoll_event){ 0 }, 1, wait_ms, &mask) == 0;
}

static bool in_epoll_pwait2(void)
{
	return syscall(SYS_epoll_pwait2, poller, &(struct epoll_event){ 0 }, 1, &timeout, NULL, 0) == 0;
}

static bool in_sigtimedwait(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	return sigtimedwait(&set, NULL, &timeout) < 0 && errno == EAGAIN;
}

/* These two have no timeout, and are woken by a timer and by another thread. */
static bool in_sigwaitinfo(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	timer_t timer = NULL;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value = timeout }, NULL);
	bool right = sigwaitinfo(&set, NULL) == SIGALRM;
	timer_delete(timer);
	return right;
}

static void *post_later(void *queued_s)
{
	nanosleep(&timeout, NULL);
	semop(semaphores, &(struct sembuf){ 1, 1, 0 }, 1);
	if (racing_s == 0 && !is_silent)
		*(double *)queued_s = run_queue_s(gettid());
	return NULL;
}

static bool in_semop(void)
{
	pthread_t poster;

	require(pthread_create(&poster, NULL, post_later, &waker_queued_s) == 0, "pthread_create");
	bool right = semop(semaphores, &(struct sembuf){ 1, -1, 0 }, 1) == 0;

	pthread_join(poster, NULL);
	return right;
}

static bool in_semtimedop(void)
{
	return semtimedop(semaphores, &(struct sembuf){ 0, -1, 0 }, 1, &timeout) < 0 && errno == EAGAIN;
}

static bool in_recv(void)
{
	return recv(sockets[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN;
}

static bool in_send(void)
{
	return send(sockets[0], "x", 1, 0) < 0 && errno == EAGAIN;
}

static bool in_accept(void)
{
	return accept(listener, NULL, NULL) < 0 && errno == EAGAIN;
}

static bool in_io_getevents(void)
{
	return syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){ 0 }, &timeout) == 0;
}

static bool in_io_pgetevents(void)
{
	return syscall(SYS_io_pgetevents, aio, 1, 1, &(struct io_event){ 0 }, &timeout, NULL) == 0;
}

static bool in_connect(void)
{
	return connect(client, (struct sockaddr *)&crowded, crowded_size) < 0 && errno == EAGAIN;
}

static bool in_io_uring_enter(void)
{
	struct io_uring_getevents_arg arguments = { .ts = (__u64)&timeout };

	return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
	               &arguments, sizeof arguments) < 0 &&
	       errno == ETIME;
}

typedef struct {
	const char *name;
	bool (*wait)(void);
} Call;

static Call calls[] = {
	{ "epoll_wait", in_epoll_wait },
	{ "epoll_pwait", in_epoll_pwait },
	{ "epoll_pwait2", in_epoll_pwait2 },
	{ "sigtimedwait", in_sigtimedwait },
	{ "sigwaitinfo", in_sigwaitinfo },
	{ "semop", in_semop },
	{ "semtimedop", in_semtimedop },
	{ "recv", in_recv },
	{ "send", in_send },
	{ "accept", in_accept },
	{ "io_getevents", in_io_getevents },
	{ "io_pgetevents", in_io_pgetevents },
	{ "connect", in_connect },
	{ "io_uring_enter", in_io_uring_enter },
};

static void *run_call(void *data)
{
	const Call *call = data;
	int count = 0, wrong = 0, early = 0;

	pthread_barrier_wait(&begin);
	if (is_silent) {
		call->wait();
		return NULL;
	}
	if (racing_s == 0) {
		Stopwatch watch = stopwatch_start();
		bool right = call->wait();
		stopwatch_report(&watch, call->name, right, waker_queued_s);
		return NULL;
	}
	for (double end = now() + racing_s; now() < end || count < FEWEST_RACING_CALLS; count++) {
		spin(50e-6);
		double before = now();
		wrong += !call->wait();
		early += now() - before < wait_ms * 0.5e-3; /* some timeouts are rounded to kernel ticks */
	}
	printf("%s %d %d %d\n", call->name, count, wrong, early);
	return NULL;
}

static int listen_locally(void)
{
	struct sockaddr any = { .sa_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	require(bind(fd, &any, sizeof any.sa_family) == 0 && listen(fd, 0) == 0, "listen");
	return fd;
}

static void set_up(void)
{
	struct timeval limit = { wait_ms / 1000, wait_ms % 1000 * 1000L };
	sigset_t waited;

	timeout = (struct timespec){ limit.tv_sec, limit.tv_usec * 1000 };
	sigemptyset(&waited);
	sigaddset(&waited, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &waited, NULL);
	poller = epoll_create1(0);
	semaphores = semget(IPC_PRIVATE, 2, 0600);
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "socketpair");
	while (send(sockets[0], "x", 1, MSG_DONTWAIT) == 1) {
	}
	listener = listen_locally();
	client = socket(AF_UNIX, SOCK_STREAM, 0);
	require(getsockname(listen_locally(), (struct sockaddr *)&crowded, &crowded_size) == 0 &&
	            connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&crowded,
	                    crowded_size) == 0,
	        "connect");
	setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
	setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	syscall(SYS_io_setup, 1, &aio);
	ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
}

static void run_calls(void)
{
	pthread_t threads[COUNT(calls)];

	set_up();
	size_t count = COUNT(calls) - (ring < 0); /* io_uring is often switched off */
	pthread_barrier_init(&begin, NULL, (unsigned)count + 1);
	for (size_t i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run_call, &calls[i]);
	say("ready");
	await_input();
	pthread_barrier_wait(&begin);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	semctl(semaphores, 0, IPC_RMID);
	await_input();
}

static void once(double milliseconds, double unused)
{
	wait_ms = (int)milliseconds;
	run_calls();
}

static void silent(double milliseconds, double unused)
{
	is_silent = true;
	once(milliseconds, unused);
}

static void racing(double seconds, double unused)
{
	wait_ms = 1;
	racing_s = seconds;
	run_calls();
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "once", once }, { "silent", silent }, { "racing", racing } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
