#include "table/sites.h"

#include "analysis/calltree.h"
#include "analysis/pairs.h"

typedef struct {
	uint32_t stack, wait, mutex;
	ThreadState state;
	Cost cost;
} StackSum;

struct SiteTable {
	const Selection *selection;
	GArray *entries;
	GHashTable *pairs, *numbers; /* together they give an entry's index */
	uint32_t *recent;            /* by stack, its last entry: most samples need no look-up then */
};

SiteTable *site_table_new(const Selection *selection)
{
	SiteTable *table = g_new(SiteTable, 1);

	*table =
	    (SiteTable){ selection, g_array_new(FALSE, FALSE, sizeof(StackSum)), pair_numbers_new(),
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

static bool is_at(const SiteTable *table, uint32_t index, const StackSum *wanted)
{
	if (index >= table->entries->len)
		return false;
	const StackSum *entry = &g_array_index(table->entries, StackSum, index);

	return entry->stack == wanted->stack && entry->wait == wanted->wait &&
	       entry->mutex == wanted->mutex && entry->state == wanted->state;
}

void site_table_add(SiteTable *table, const ProfileSample *sample, uint32_t mutex, Cost cost)
{
	StackSum entry = { shown_stack_id(table->selection->shown, sample->stack),
		               sample->state == STATE_RUNNABLE ? NO_WAIT : sample->wait, mutex,
		               .state = sample->state };
	uint32_t *index = &table->recent[entry.stack];

	if (!is_at(table, *index, &entry)) {
		uint32_t waits = pair_number(table->pairs, entry.wait, mutex);
		*index = pair_number(table->numbers, entry.stack, waits * STATE_COUNT + entry.state);
		if (*index == table->entries->len)
			g_array_append_val(table->entries, entry);
	}
	cost_add(&g_array_index(table->entries, StackSum, *index).cost, cost);
}

static Row site_row(const Selection *selection, const StackSum *entry, const ProfileFrame *site)
{
	Row row = { .self = entry->cost, .total = entry->cost };

	if (entry->stack != STACK_EMPTY)
		row = row_of_line(selection->profile, site, entry->cost, entry->cost);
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
	g_autofree const ProfileFrame **sites = selection_sites(table->selection);
	g_autoptr(GHashTable) numbers = pair_numbers_new();

	for (guint i = 0; i < table->entries->len; i++) {
		const StackSum *entry = &g_array_index(table->entries, StackSum, i);
		Row row = site_row(table->selection, entry, sites[entry->stack]);
		uint32_t at = pair_number(numbers, (uint32_t)(row.key >> 32), (uint32_t)row.key);

		if (at == rows->array->len) {
			rows_append(rows, row);
			continue;
		}
		/* Until all entries are summed, a row's self cost is that of its most expensive stack. */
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
