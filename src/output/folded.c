#include "output/folded.h"

#include <inttypes.h>

#include "analysis/rows.h"
#include "analysis/text.h"

void folded_write(FILE *out, const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autoptr(Rows) rows = rows_tree(selection, NULL, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new_full(profile->functions->len, g_free);
	g_autoptr(GString) path = g_string_new(NULL);
	/* By depth: how much of `path` names the callers. */
	g_autofree size_t *lengths = g_new0(size_t, rows->array->len + 1);

	for (uint32_t id = 0; id < profile->functions->len; id++)
		g_ptr_array_add(
		    names, g_strdelimit(text_printable(profile_function(profile, id)->name), ";", ':'));
	for (uint32_t at = 0; at < rows->array->len && !ferror(out); at++) {
		const Row *row = rows_at(rows, at);

		g_string_truncate(path, lengths[row->depth]);
		if (row->depth > 0)
			g_string_append_c(path, ';');
		g_string_append(path, names->pdata[row->function]);
		lengths[row->depth + 1] = path->len;
		if (row->self.samples > 0 && filter_shows(&selection->filter, row->self, selection->total))
			fprintf(out, "%s %" PRId64 "\n", path->str, row->self.samples);
	}
}
