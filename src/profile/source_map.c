#include "profile/source_map.h"

#include <string.h>

typedef struct {
	char *from, *to;
} Rule;

struct SourceMap {
	GArray *rules;
};

static void rule_clear(void *rule)
{
	g_free(((Rule *)rule)->from);
	g_free(((Rule *)rule)->to);
}

SourceMap *source_map_new(void)
{
	SourceMap *map = g_new(SourceMap, 1);

	map->rules = g_array_new(FALSE, FALSE, sizeof(Rule));
	g_array_set_clear_func(map->rules, rule_clear);
	return map;
}

void source_map_free(SourceMap *map)
{
	if (!map)
		return;
	g_array_unref(map->rules);
	g_free(map);
}

/* One spelling for each path, in which a prefix is whole components: "./a//b" gives "a/b/". */
static char *spell(const char *path)
{
	GString *spelling = g_string_new(*path == '/' ? "/" : "");

	while (*path) {
		size_t length = strcspn(path, "/");
		if (length > 1 || (length == 1 && *path != '.'))
			g_string_append_c(g_string_append_len(spelling, path, (gssize)length), '/');
		path += length + (path[length] == '/');
	}
	return g_string_free(spelling, FALSE);
}

bool source_map_add(SourceMap *map, const char *rule)
{
	const char *equals = strchr(rule, '=');

	if (!equals || equals == rule || !equals[1])
		return false;
	g_autofree char *from = g_strndup(rule, (size_t)(equals - rule));
	Rule added = { spell(from), g_canonicalize_filename(equals + 1, NULL) };
	g_array_append_val(map->rules, added);
	return true;
}

char *source_map_apply(const SourceMap *map, const char *path)
{
	const Rule *best = NULL;

	if (!map || map->rules->len == 0 || !*path)
		return NULL;
	g_autofree char *spelling = spell(path);
	for (guint i = 0; i < map->rules->len; i++) {
		const Rule *rule = &g_array_index(map->rules, Rule, i);
		if ((*rule->from == '/') == (*path == '/') && g_str_has_prefix(spelling, rule->from) &&
		    (!best || strlen(rule->from) >= strlen(best->from)))
			best = rule;
	}
	return best ? g_canonicalize_filename(spelling + strlen(best->from), best->to) : NULL;
}

char *source_map_show(const SourceMap *map, const char *path)
{
	char *mapped = source_map_apply(map, path);

	return mapped ? mapped : g_strdup(path);
}
