// Pairs of identical coroutines, and of identical functions with an OpenMP region, for a linker to
// fold. Only the hot ones run.
#include <coroutine>
#include <cstdlib>

static volatile long sink;

struct Job {
	struct promise_type {
		Job get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<> handle;
};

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
	long rounds = std::atol(argv[1]);

	if (argc > 2) {
		cold_job(rounds).handle.resume();
		cold_team(rounds);
	}
	hot_job(rounds).handle.resume();
	hot_team(rounds);
}
