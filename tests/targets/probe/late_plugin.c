/* Works and naps in turn, for a minute. It soon loads plugin.c's library, which is its argument,
 * and from then on works there. Another thread only sleeps. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "target.h"

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	enum { ROUNDS_BEFORE = 10, ROUNDS = 6000, NAP_US = 5000 };
	void (*run)(double) = NULL;
	pthread_t thread;

	require(argc == 2 && pthread_create(&thread, NULL, idle, NULL) == 0, "pthread_create");
	for (int round = 0; round < ROUNDS; round++) {
		if (round == ROUNDS_BEFORE) {
			*(void **)&run = dlsym(dlopen(argv[1], RTLD_NOW), "plugin_run");
			require(run && puts("ready") >= 0 && fflush(stdout) == 0, "dlopen");
		}
		if (run)
			run(NAP_US / 1e6);
		usleep(NAP_US);
	}
	return 0;
}
