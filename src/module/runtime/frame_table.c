#include "module/runtime/frame_table.h"

#include <glib.h>

struct FrameTable {
	GMutex lock;
	GStringChunk *strings;
	GPtrArray *frames;   /* NamedFrame, by number */
	GHashTable *numbers; /* the same frames, to their numbers */
	GHashTable *names;   /* the settled ones, by their keys; both are among the strings */
};

/* The strings of both are the table's own, so their addresses stand for them. */
static guint frame_hash(const void *key)
{
	const NamedFrame *frame = key;

	return g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file) + frame->line;
}

static gboolean frame_equal(const void *left, const void *right)
{
	const NamedFrame *a = left, *b = right;

	return a->function == b->function && a->file == b->file &&
	       a->declared_line == b->declared_line && a->line == b->line && a->module == b->module;
}

FrameTable *frame_table_new(void)
{
	enum { CHUNK_BYTES = 4096 };
	FrameTable *table = g_new0(FrameTable, 1);

	g_mutex_init(&table->lock);
	table->strings = g_string_chunk_new(CHUNK_BYTES);
	table->frames = g_ptr_array_new_with_free_func(g_free);
	table->numbers = g_hash_table_new(frame_hash, frame_equal);
	table->names = g_hash_table_new(NULL, NULL);
	return table;
}

void frame_table_free(FrameTable *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->numbers);
	g_hash_table_unref(table->names);
	g_ptr_array_unref(table->frames);
	g_string_chunk_free(table->strings);
	g_mutex_clear(&table->lock);
	g_free(table);
}

uint64_t frame_table_intern(FrameTable *table, const NamedFrame *frame)
{
	NamedFrame own = *frame;
	void *number = NULL;

	g_mutex_lock(&table->lock);
	own.function = g_string_chunk_insert_const(table->strings, frame->function);
	own.file = frame->file ? g_string_chunk_insert_const(table->strings, frame->file) : NULL;
	if (!g_hash_table_lookup_extended(table->numbers, &own, NULL, &number)) {
		NamedFrame *added = g_memdup2(&own, sizeof own);

		number = GUINT_TO_POINTER(table->frames->len);
		g_ptr_array_add(table->frames, added);
		g_hash_table_insert(table->numbers, added, number);
	}
	g_mutex_unlock(&table->lock);
	return GPOINTER_TO_UINT(number);
}

const char *frame_table_settle_name(FrameTable *table, const char *key, const char *name)
{
	void *settled = NULL;

	g_mutex_lock(&table->lock);
	char *own_key = g_string_chunk_insert_const(table->strings, key);

	if (!g_hash_table_lookup_extended(table->names, own_key, NULL, &settled) || (settled && name)) {
		settled = name ? g_string_chunk_insert_const(table->strings, name) : NULL;
		g_hash_table_insert(table->names, own_key, settled);
	}
	g_mutex_unlock(&table->lock);
	return settled;
}

const NamedFrame *frame_table_find(FrameTable *table, uint64_t number)
{
	g_mutex_lock(&table->lock);
	const NamedFrame *frame = table->frames->pdata[number];
	g_mutex_unlock(&table->lock);

	return frame;
}
