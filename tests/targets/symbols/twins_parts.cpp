// Pairs of identical coroutines, and of identical functions with an OpenMP region, for a linker to
// fold. Only the hot ones run.
#include <cstdlib>

#include "job.h"

static volatile long sink;

#define DEFINE_JOB(name)                                                                           \
	__attribute__((noinline)) Job name(long rounds)                                                \
	{                                                                                              \
		for (long i = 0; i < rounds; i++)                                                          \
			sink = sink + i;                                                                       \
		co_return;                                                                                 \
	}

#define DEFINE_TEAM(name)                                                                          \
	extern "C" __attribute__((noinline)) void name(long rounds)                                    \
	{                                                                                              \
		_Pragma("omp parallel num_threads(1)") for (long i = 0; i < rounds; i++) sink = sink ^ i;  \
	}

DEFINE_JOB(cold_job)
DEFINE_JOB(hot_job)
DEFINE_TEAM(cold_team)
DEFINE_TEAM(hot_team)

int main(int argc, char **argv)
{
	long rounds = std::strtol(argv[1], nullptr, 10);

	if (argc > 2) {
		cold_job(rounds).handle.resume();
		cold_team(rounds);
	}
	hot_job(rounds).handle.resume();
	hot_team(rounds);
}
