#include "table/waits.h"

#include "analysis/blame.h"
#include "table/sites.h"

Cost waits_total(const Selection *selection)
{
	Cost total = selection->states[STATE_BLOCKED];

	cost_add(&total, selection->states[STATE_RUNNABLE]);
	cost_add(&total, selection->task_waits);
	return total;
}

Rows *waits_rank(Rows *rows, const Selection *selection)
{
	Cost whole = waits_total(selection);
	guint kept = 0;

	for (guint at = 0; at < rows->array->len; at++)
		if (filter_shows(&selection->filter, rows_at(rows, at)->total, whole))
			*rows_at(rows, kept++) = *rows_at(rows, at);
	rows->cut += rows->array->len - kept;
	g_array_set_size(rows->array, kept);
	return rows_by_total(rows);
}

/* By wait, the id of the first wait on the same object. */
static uint32_t *find_objects(const Profile *profile)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
	uint32_t *objects = g_new0(uint32_t, profile->waits->len);

	for (uint32_t id = 1; id < profile->waits->len; id++) {
		const ProfileWait *wait = profile_wait(profile, id);
		bool is_named = *wait->object && !profile_wait_is_lock(wait);
		uint32_t first = is_named ? GPOINTER_TO_UINT(g_hash_table_lookup(firsts, wait->object)) : 0;

		if (is_named && !first)
			g_hash_table_insert(firsts, (void *)(uintptr_t)wait->object, GUINT_TO_POINTER(id));
		objects[id] = first ? first : id;
	}
	return objects;
}

/* 0 for a CPU, which is all that a runnable thread waits for, whichever call it is in. */
static uint32_t object_key(const uint32_t *objects, uint32_t wait, ThreadState state)
{
	return state == STATE_RUNNABLE ? 0 : 1 + objects[wait];
}

static ProfileSample wait_sum_at(const Selection *selection, uint32_t index)
{
	ProfileSample sum = *totals_at(selection->totals, index);

	if (sample_waits_for_gil(selection->profile, &sum))
		sum.state = STATE_BLOCKED;
	return sum;
}

Rows *rows_wait_objects(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *objects = find_objects(profile);
	g_autofree Cost *costs = g_new0(Cost, 1 + profile->waits->len);
	Rows *rows = rows_new();
	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		ProfileSample sum = wait_sum_at(selection, i);
		if (waits_admit(selection, &sum))
			cost_add(&costs[object_key(objects, sum.wait, sum.state)], sample_wall_cost(&sum));
	}
	for (uint32_t key = 0; key <= profile->waits->len; key++) {
		Row row = { .key = key,
			        .self = costs[key],
			        .total = costs[key],
			        .kind = ROW_WAIT_OBJECT,
			        .wait = key ? key - 1 : NO_WAIT,
			        .state = key ? STATE_BLOCKED : STATE_RUNNABLE };
		if (!cost_is_zero(row.total))
			rows_append(rows, row);
	}
	return waits_rank(rows, selection);
}

Rows *rows_wait_sites_of(const Selection *selection, const Row *object)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *objects = find_objects(profile);
	g_autoptr(SiteTable) sites = site_table_new(selection);
	uint32_t wanted = object ? object_key(objects, object->wait, object->state) : 0;
	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		ProfileSample sum = wait_sum_at(selection, i);
		if (!waits_admit(selection, &sum) ||
		    (object && object_key(objects, sum.wait, sum.state) != wanted))
			continue;
		/* A thread loses the GIL wherever it happens to be, so the line explains nothing. */
		if (!object && sample_waits_for_gil(profile, &sum))
			sum.stack = STACK_EMPTY;
		site_table_add(sites, &sum, NO_WAIT, sample_wall_cost(&sum));
	}
	return waits_rank(site_table_rows(sites), selection);
}

Rows *rows_wait_sites(const Selection *selection)
{
	return rows_wait_sites_of(selection, NULL);
}

const char *wait_kind(const Profile *profile, const Row *row)
{
	static const char *const roles[ROLE_COUNT] = { "futex", "mutex", "join",
		                                           "gil",   "sync",  "channel" };
	const ProfileWait *wait = profile_wait(profile, row->wait);

	if (row->state == STATE_RUNNABLE)
		return "cpu";
	if (!*wait->object && wait->role == ROLE_UNKNOWN)
		return "call";
	if (profile_wait_is_lock(wait))
		return roles[wait->role];
	if (g_str_has_prefix(wait->object, "socket:"))
		return "socket";
	if (g_str_has_prefix(wait->object, "pipe:"))
		return "pipe";
	return *wait->object == '/' ? "file" : "other";
}
