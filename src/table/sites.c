#include "table/sites.h"

#include "analysis/calltree.h"
#include "analysis/ownership.h"
#include "analysis/pairs.h"

typedef struct {
	uint32_t stack, wait, mutex;
	ThreadState state;
	Cost cost;
} Entry;

struct SiteTable {
	const Selection *selection;
	GArray *entries;
	GHashTable *pairs, *numbers; /* lead to an entry's index */
	uint32_t *recent;            /* by stack, its last entry: most samples need no look-up then */
};

SiteTable *site_table_new(const Selection *selection)
{
	SiteTable *table = g_new(SiteTable, 1);

	*table = (SiteTable){ selection, g_array_new(FALSE, FALSE, sizeof(Entry)), pair_numbers_new(),
		                  pair_numbers_new(), g_new0(uint32_t, selection->profile->stacks->len) };
	return table;
}

void site_table_free(SiteTable *table)
{
	if (!table)
		return;
	g_array_unref(table->entries);
	g_hash_table_unref(table->pairs);
	g_hash_table_unref(table->numbers);
	g_free(table->recent);
	g_free(table);
}

static bool is_at(const SiteTable *table, uint32_t index, const Entry *wanted)
{
	if (index >= table->entries->len)
		return false;
	const Entry *entry = &g_array_index(table->entries, Entry, index);

	return entry->stack == wanted->stack && entry->wait == wanted->wait &&
	       entry->mutex == wanted->mutex && entry->state == wanted->state;
}

void site_table_add(SiteTable *table, const ProfileSample *sample, uint32_t mutex, Cost cost)
{
	Entry entry = { sample->stack, sample->state == STATE_RUNNABLE ? NO_WAIT : sample->wait, mutex,
		            .state = sample->state };
	uint32_t *index = &table->recent[entry.stack];

	if (!is_at(table, *index, &entry)) {
		uint32_t waits = pair_number(table->pairs, entry.wait, mutex);
		*index = pair_number(table->numbers, entry.stack, waits * STATE_COUNT + entry.state);
		if (*index == table->entries->len)
			g_array_append_val(table->entries, entry);
	}
	cost_add(&g_array_index(table->entries, Entry, *index).cost, cost);
}

/* By stack, its innermost frame in the user's own code, or NULL. */
static const ProfileFrame **find_own_frames(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree bool *own = ownership_mark_functions(profile);
	const ProfileFrame **nearest = g_new0(const ProfileFrame *, profile->stacks->len);

	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		const ProfileFrame *frames;

		nearest[id] = nearest[stack->parent];
		for (uint32_t i = selection_frames(selection, stack->location, &frames); i-- > 0;)
			nearest[id] = own[frames[i].function] ? &frames[i] : nearest[id];
	}
	return nearest;
}

static Row entry_row(const Selection *selection, const Entry *entry, const ProfileFrame *frame)
{
	const Profile *profile = selection->profile;

	if (!frame)
		selection_frames(selection, profile_stack(profile, entry->stack)->location, &frame);
	Row row = row_of_line(profile, frame, entry->cost, entry->cost);

	row.key =
	    calltree_key(calltree_key(calltree_key(row.key, entry->wait), entry->mutex), entry->state);
	row.kind = entry->mutex == NO_WAIT ? ROW_WAIT_SITE : ROW_HOLDER;
	row.wait = entry->wait;
	row.state = entry->state;
	row.stack = entry->stack;
	row.mutex = entry->mutex;
	return row;
}

Rows *site_table_rows(const SiteTable *table)
{
	Rows *rows = rows_new();
	if (table->entries->len == 0)
		return rows;
	g_autofree const ProfileFrame **own_frames = find_own_frames(table->selection);
	g_autoptr(GHashTable) numbers = pair_numbers_new();

	for (guint i = 0; i < table->entries->len; i++) {
		const Entry *entry = &g_array_index(table->entries, Entry, i);
		Row row = entry_row(table->selection, entry, own_frames[entry->stack]);
		uint32_t at = pair_number(numbers, (uint32_t)(row.key >> 32), (uint32_t)row.key);

		if (at == rows->array->len) {
			g_array_append_val(rows->array, row);
			continue;
		}
		/* Until all are summed, a row's self cost is that of its stack. */
		Row *sum = rows_at(rows, at);
		cost_add(&sum->total, row.total);
		if (cost_order(row.self, sum->self) < 0) {
			sum->self = row.self;
			sum->stack = row.stack;
		}
	}
	for (guint at = 0; at < rows->array->len; at++)
		rows_at(rows, at)->self = rows_at(rows, at)->total;
	return rows;
}
