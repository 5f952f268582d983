/* Runs newborn.s again and again, and prints CPU seconds by the children's own clocks: from fork
 * to exec, and in exec. usage: spawns COUNT NEWBORN */
#include <sys/wait.h>

#include "target.h"

static double read_clock(int fd)
{
	struct timespec time;

	require(read(fd, &time, sizeof time) == sizeof time, "read");
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void become(const char *program, int fd)
{
	struct timespec time;

	require(dup2(fd, STDOUT_FILENO) >= 0, "dup2");
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	require(write(fd, &time, sizeof time) == sizeof time, "write");
	execl(program, program, NULL);
	require(0, "exec");
}

int main(int argc, char **argv)
{
	int clocks[2];
	double preparing = 0, in_exec = 0;

	require(argc == 3, "usage");
	require(pipe(clocks) == 0, "pipe");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pid_t child = fork();
		if (child == 0)
			become(argv[2], clocks[1]);
		require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
		double before = read_clock(clocks[0]);
		preparing += before;
		in_exec += read_clock(clocks[0]) - before;
	}
	printf("%f %f\n", preparing, in_exec);
	return 0;
}
