#include "probe/prober_state.h"

Instrumentation *prober_instrumentation(const Prober *prober, pid_t pid)
{
	return g_hash_table_lookup(prober->instrumentations, GINT_TO_POINTER(pid));
}

GList *prober_instrumentations(const Prober *prober)
{
	return g_hash_table_get_values(prober->instrumentations);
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
	void *instrumentation;

	g_hash_table_iter_init(&iterator, ((Prober *)data)->instrumentations);
	while (g_hash_table_iter_next(&iterator, NULL, &instrumentation))
		shm_reader_listen(((const Instrumentation *)instrumentation)->shm_reader);
}
