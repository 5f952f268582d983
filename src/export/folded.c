/* Folded stacks, as flame graph tools read them: "root;caller;leaf COUNT". Time is counted in
 * sampling intervals. */
#include "export/rounding.h"
#include "export/writers.h"
#include "table/calls.h"
#include "table/rows.h"
#include "text/shared_name.h"
#include "text/text.h"

/* The format has only names, so functions that share one are one function here. */
static Rows *merge_by_name(const Selection *selection, const GPtrArray *names)
{
	g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree uint32_t *merged_id = g_new(uint32_t, names->len);
	g_autofree StackNode *nodes =
	    g_memdup2(selection->nodes, selection->node_count * sizeof *nodes);
	Selection merged = *selection;

	for (uint32_t id = 0; id < names->len; id++)
		g_hash_table_insert(ids, names->pdata[id], GUINT_TO_POINTER(id));
	for (uint32_t id = 0; id < names->len; id++)
		merged_id[id] = GPOINTER_TO_UINT(g_hash_table_lookup(ids, names->pdata[id]));
	for (uint32_t at = 0; at < selection->node_count; at++)
		nodes[at].frame.function = merged_id[nodes[at].frame.function];
	merged.nodes = nodes;
	return rows_top_down(&merged);
}

/* A name is repeated on every line, and that of shared code can list thousands of functions. */
static char *frame_name(const char *name)
{
	enum { SHARERS_MOST = 16 };
	g_autofree char *abridged =
	    name_is_shared(name) ? shared_name_abridge(name, SHARERS_MOST, NULL, NULL) : NULL;

	return g_strdelimit(text_printable(abridged ? abridged : name), ";", ':');
}

static GPtrArray *frame_names(const Profile *profile)
{
	GPtrArray *names = g_ptr_array_new_full(profile->functions->len, g_free);

	for (uint32_t id = 0; id < profile->functions->len; id++)
		g_ptr_array_add(names, frame_name(profile_function(profile, id)->name));
	return names;
}

/* By row: the self cost to print, or 0 for a stack that gets no line. */
static double *line_amounts(const Selection *selection, const Rows *rows)
{
	double *amounts = g_new0(double, rows->array->len);

	for (uint32_t at = 0; at < rows->array->len; at++)
		if (filter_shows(&selection->filter, rows_at(rows, at)->self, selection->total))
			amounts[at] = rows_at(rows, at)->self.amount;
	return amounts;
}

void folded_write(FILE *out, const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autoptr(GPtrArray) names = frame_names(profile);
	g_autoptr(Rows) rows = merge_by_name(selection, names);
	g_autofree double *counts = line_amounts(selection, rows);
	g_autoptr(GString) path = g_string_new(NULL);
	/* By depth: how much of `path` names the callers. */
	g_autofree size_t *lengths = g_new0(size_t, rows->array->len + 1);

	if (metrics[selection->filter.metric].source->table == FROM_SAMPLES)
		rounding_to_units(counts, rows, names->len, (double)MAX(profile->counters.interval_ns, 1));
	for (uint32_t at = 0; at < rows->array->len && !ferror(out); at++) {
		const Row *row = rows_at(rows, at);

		g_string_truncate(path, lengths[row->depth]);
		if (row->depth > 0)
			g_string_append_c(path, ';');
		g_string_append(path, names->pdata[row->function]);
		lengths[row->depth + 1] = path->len;
		if (counts[at] > 0)
			fprintf(out, "%s %.0f\n", path->str, counts[at]);
	}
}
