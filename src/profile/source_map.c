#include "profile/source_map.h"

#include <string.h>

/* A list of rules, the last one given first. */
struct SourceMap {
	char *from, *to;
	SourceMap *next;
};

void source_map_free(SourceMap *map)
{
	if (!map)
		return;
	source_map_free(map->next);
	g_free(map->from);
	g_free(map->to);
	g_free(map);
}

/* A form of the path in which every prefix that ends in a slash is whole components: "./a//b" gives
 * "a/b/". */
static char *normalize(const char *path)
{
	GString *normal = g_string_new(*path == '/' ? "/" : "");

	while (*path) {
		size_t length = strcspn(path, "/");
		if (length > 1 || (length == 1 && *path != '.'))
			g_string_append_c(g_string_append_len(normal, path, (gssize)length), '/');
		path += length + (path[length] == '/');
	}
	return g_string_free(normal, FALSE);
}

bool source_map_add(SourceMap **map, const char *rule)
{
	const char *equals = strchr(rule, '=');

	if (!equals || equals == rule || !equals[1])
		return false;
	g_autofree char *from = g_strndup(rule, (size_t)(equals - rule));
	SourceMap added = { normalize(from), g_canonicalize_filename(equals + 1, NULL), *map };
	*map = g_memdup2(&added, sizeof added);
	return true;
}

char *source_map_apply(const SourceMap *map, const char *path)
{
	const SourceMap *best = NULL;

	if (!map || !*path)
		return NULL;
	g_autofree char *normal = normalize(path);
	for (const SourceMap *rule = map; rule; rule = rule->next)
		if ((*rule->from == '/') == (*path == '/') && g_str_has_prefix(normal, rule->from) &&
		    (!best || strlen(rule->from) > strlen(best->from)))
			best = rule;
	return best ? g_canonicalize_filename(normal + strlen(best->from), best->to) : NULL;
}

char *source_map_apply_to_file(const SourceMap *map, const ProfileFile *file)
{
	char *mapped = source_map_apply(map, file->found_at);

	return mapped ? mapped : source_map_apply(map, file->path);
}

char *source_map_show(const SourceMap *map, const ProfileFile *file)
{
	char *mapped = source_map_apply_to_file(map, file);

	return mapped ? mapped : g_strdup(*file->found_at ? file->found_at : file->path);
}
