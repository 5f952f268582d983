#include "symbols/base/openmp.h"

#include <glib.h>
#include <string.h>

/* Marks pile up for nested constructs: the first ends the parent, and the last tells the role. */
OpenMpSymbol openmp_symbol_parse(const char *symbol)
{
	static const struct {
		const char *mark, *role;
		bool is_debug_twin;
	} marks[] = {
		{ "._omp_fn.", "region", false }, /* gcc's tasks too */
		{ "._omp_cpyfn.", "helper", false },
		{ ".omp_outlined._debug__", "region", true },
		{ ".omp_outlined_debug__", "region", true },
		{ ".omp_outlined", "region", false },
		{ ".omp_task_entry.", "task", false },
		{ ".omp.reduction.reduction_func", "reduction", false },
		{ ".omp_task_privates_map.", "helper", false },
		{ ".omp_task_dup.", "helper", false },
		{ ".omp_task_destructor.", "helper", false },
		{ ".omp.copyprivate.copy_func", "helper", false },
	};
	OpenMpSymbol parsed = { 0 };

	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
			if (!g_str_has_prefix(dot, marks[i].mark))
				continue;
			size_t length = parsed.role ? parsed.parent_length : (size_t)(dot - symbol);
			parsed = (OpenMpSymbol){ marks[i].role, length, marks[i].is_debug_twin };
			break;
		}
	}
	return parsed;
}
