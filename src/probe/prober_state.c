#include "probe/prober_state.h"

Residence *prober_residence(const Prober *prober, pid_t pid)
{
	return g_hash_table_lookup(prober->residences, GINT_TO_POINTER(pid));
}

GList *prober_residences(const Prober *prober)
{
	return g_hash_table_get_values(prober->residences);
}

void prober_note(Prober *prober, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(prober->readings->notes, g_strdup_vprintf(format, args));
	va_end(args);
}

void prober_keep_listening(void *data)
{
	GHashTableIter iterator;
	void *residence;

	g_hash_table_iter_init(&iterator, ((Prober *)data)->residences);
	while (g_hash_table_iter_next(&iterator, NULL, &residence))
		ledger_listen(((const Residence *)residence)->ledger);
}
