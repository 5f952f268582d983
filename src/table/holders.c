#include "table/holders.h"

#include "analysis/blame.h"
#include "table/sites.h"

static Row row_without_holder(const Blame *blame)
{
	Row row = { .key = ~(uint64_t)blame->mutex,
		        .self = blame->waiting,
		        .total = blame->waiting,
		        .kind = ROW_HOLDER };

	row.mutex = blame->mutex;
	return row;
}

Rows *rows_holders_of(const Selection *selection, uint32_t wanted)
{
	g_autoptr(GArray) blames = blame_holders(selection, wanted);
	g_autoptr(SiteTable) sites = site_table_new(selection);
	g_autoptr(Rows) unseen = rows_new();

	for (guint i = 0; i < blames->len; i++) {
		const Blame *blame = &g_array_index(blames, Blame, i);
		if (blame->holder)
			site_table_add(sites, blame->holder, blame->mutex, blame->waiting);
		else
			rows_append(unseen, row_without_holder(blame));
	}
	Rows *rows = site_table_rows(sites);

	g_array_append_vals(rows->array, unseen->array->data, unseen->array->len);
	return waits_rank(rows, selection);
}

static int by_rank_of_mutex(const void *left, const void *right, void *data)
{
	const uint32_t *ranks = data;
	uint32_t a = ranks[((const Row *)left)->mutex], b = ranks[((const Row *)right)->mutex];

	return (a > b) - (a < b);
}

Rows *rows_holders(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autoptr(Rows) objects = rows_wait_objects(selection);
	g_autoptr(Rows) holders = rows_holders_of(selection, ALL_MUTEXES);
	g_autofree uint32_t *ranks = g_new0(uint32_t, profile->waits->len);
	Rows *rows = rows_new();

	for (guint at = 0; at < objects->array->len; at++) {
		Row *row = rows_at(objects, at);
		if (!role_has_holder(profile_wait(profile, row->wait)->role))
			continue;
		row->mutex = row->wait;
		ranks[row->wait] = 1 + at;
		rows_append(rows, *row);
	}
	for (guint at = 0; at < holders->array->len; at++) {
		Row *row = rows_at(holders, at);
		row->depth = 1;
		if (ranks[row->mutex])
			rows_append(rows, *row);
	}
	g_array_sort_with_data(rows->array, by_rank_of_mutex, ranks); /* which is stable */
	rows->cut = holders->cut;
	return rows;
}
