#include "export/comments.h"

#include "analysis/summary.h"

char **export_comments_new(const Selection *selection)
{
	g_autoptr(Summary) summary = summary_new(selection, false);
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
	g_autofree char *filters = filter_describe(&selection->filter);
	g_autofree char *filtered = g_strconcat("Filters: ", filters, NULL);

	g_strv_builder_add_many(lines, summary->cost, summary->recording, NULL);
	if (summary->cpu_split)
		g_strv_builder_add(lines, summary->cpu_split);
	g_strv_builder_add(lines, summary->quality);
	for (uint32_t i = 0; i < summary->figures->len; i++)
		g_strv_builder_add(lines, summary->figures->pdata[i]);
	if (summary->accuracy)
		g_strv_builder_add(lines, summary->accuracy);
	if (*filters)
		g_strv_builder_add(lines, filtered);
	if (summary->emptiness)
		g_strv_builder_add(lines, summary->emptiness);
	for (uint32_t i = 0; i < summary->warnings->len; i++)
		g_strv_builder_add(lines, summary->warnings->pdata[i]);
	return g_strv_builder_end(lines);
}
