/* Threads that wait in one place for good: some in one long call, and one in many short ones. */
#include <signal.h>
#include <sys/epoll.h>

#include "target.h"

static void *polls(void *unused)
{
	for (;;)
		usleep(300);
	return unused;
}

static void *sleeps(void *unused)
{
	sleep(1000);
	return unused;
}

static void *awaits_events(void *unused)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, 1000 * 1000);
	return unused;
}

/* usage: naps [signals] */
int main(int argc, char **argv __attribute__((unused)))
{
	pthread_t sleepers[] = { start_thread(sleeps, "sleeps"), start_thread(awaits_events, "epoll") };

	start_thread(polls, "polls");
	say("ready");
	// NOLINTNEXTLINE(bugprone-infinite-loop): the test ends it
	for (size_t i = 0; argc > 1; i++) {
		/* only a traced thread wakes for an ignored signal */
		usleep(5000);
		pthread_kill(sleepers[i % COUNT(sleepers)], SIGWINCH);
	}
	await_input();
	return 0;
}
