#include "probe/prober_state.h"

Instrumentation *prober_instrumentation(const Prober *prober, pid_t pid)
{
	return g_hash_table_lookup(prober->processes, GINT_TO_POINTER(pid));
}

GList *prober_instrumentations(const Prober *prober)
{
	return g_hash_table_get_values(prober->processes);
}

void prober_renew_wait_budgets(void *data)
{
	GHashTableIter iterator;
	void *process;

	g_hash_table_iter_init(&iterator, ((Prober *)data)->processes);
	while (g_hash_table_iter_next(&iterator, NULL, &process))
		shm_reader_renew_wait_budget(((const Instrumentation *)process)->shm_reader);
}
