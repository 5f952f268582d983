/* No CPython for musl can be installed, so this has just the symbols and the GIL of 3.9. Three
 * threads wait for that, and one on another condition variable. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
	pthread_cond_t condition;
	pthread_mutex_t mutex;
} Signal;

struct {
	char before[352];
	long interval, last_holder, locked, switches;
	Signal signals[2];
} _PyRuntime;                /* NOLINT */
char Py_GenericAliasType[8]; /* NOLINT */

static Signal other;

static void *wait_for(void *data)
{
	Signal *signal = data;

	pthread_mutex_lock(&signal->mutex);
	for (;;)
		pthread_cond_wait(&signal->condition, &signal->mutex);
}

int main(void)
{
	Signal *signals[] = { _PyRuntime.signals, _PyRuntime.signals, _PyRuntime.signals + 1, &other };
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, wait_for, signals[i]);
	puts("ready");
	fflush(stdout);
	return pause();
}
