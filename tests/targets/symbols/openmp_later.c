/* Functions with the symbols that clang 17 and later give to OpenMP's constructs at -O0 -g. */
#include "target.h"

#define OUTLINED(function, symbol)                                                                 \
	static FRAME void function(void) __asm__(symbol);                                              \
	static void function(void)

static FRAME void start(void (*construct)(void))
{
	construct();
}

OUTLINED(task, ".omp_task_entry.")
{
	work(1);
}

OUTLINED(first_body, "_ZN3app5relaxEl.omp_outlined_debug__")
{
	start(task);
}

OUTLINED(first, "_ZN3app5relaxEl.omp_outlined")
{
	first_body();
}

OUTLINED(reduction, "_ZN3app5relaxEl.omp_outlined_debug__.1.omp.reduction.reduction_func")
{
	work(2);
}

OUTLINED(second_body, "_ZN3app5relaxEl.omp_outlined_debug__.1")
{
	start(reduction);
}

OUTLINED(second, "_ZN3app5relaxEl.omp_outlined.2")
{
	second_body();
}

int main(void)
{
	start(first);
	start(second);
}
