// Coroutines that are each called once and destroyed once. parse and render are resumed 30 times
// and compute for 75% and 25% of the time; the others are resumed twice.
#include "job.h"
#include "target.h"

static FRAME void compute(double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		work(200);
	__asm__ volatile("");
}

#define COMPUTE_AT_EACH_RESUME(seconds)                                                            \
	for (;;) {                                                                                     \
		compute(seconds);                                                                          \
		co_await std::suspend_always{};                                                            \
	}

#define CALLED __attribute__((noinline))

namespace app
{

CALLED Job parse(double seconds){ COMPUTE_AT_EACH_RESUME(seconds) }

CALLED Job render(double seconds)
{
	COMPUTE_AT_EACH_RESUME(seconds)
}

template <class T> CALLED Job convert(T seconds)
{
	COMPUTE_AT_EACH_RESUME(seconds)
}

struct Session {
	CALLED Job serve2(int seconds) const
	{
		COMPUTE_AT_EACH_RESUME(seconds)
	}
};

} // namespace app

static FRAME void finish(Job job, int resumes)
{
	for (int i = 0; i < resumes; i++)
		job.handle.resume();
	job.handle.destroy();
}

int main(int argc, char **)
{
	app::Session session;

	finish(app::parse(0.009 * argc), 30);
	finish(app::render(0.003 * argc), 30);
	finish(app::convert(argc - 1), 2);
	finish(app::convert(argc - 1L), 2);
	finish(session.serve2(argc - 1), 2);
}
