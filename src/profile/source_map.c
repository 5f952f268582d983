#include "profile/source_map.h"

#include <string.h>

typedef struct {
	char *from, *to;
} PrefixRule;

struct SourceMap {
	GArray *rules;
};

static void rule_clear(void *rule)
{
	g_free(((PrefixRule *)rule)->from);
	g_free(((PrefixRule *)rule)->to);
}

SourceMap *source_map_new(void)
{
	SourceMap *map = g_new(SourceMap, 1);

	map->rules = g_array_new(FALSE, FALSE, sizeof(PrefixRule));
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

bool source_map_add(SourceMap *map, const char *rule)
{
	const char *equals = strchr(rule, '=');

	if (!equals || equals == rule || !equals[1])
		return false;
	g_autofree char *from = g_strndup(rule, (size_t)(equals - rule));
	PrefixRule added = { normalize(from), g_canonicalize_filename(equals + 1, NULL) };
	g_array_append_val(map->rules, added);
	return true;
}

char *source_map_apply(const SourceMap *map, const char *path)
{
	const PrefixRule *best = NULL;

	if (!map || map->rules->len == 0 || !*path)
		return NULL;
	g_autofree char *normal = normalize(path);
	for (guint i = 0; i < map->rules->len; i++) {
		const PrefixRule *rule = &g_array_index(map->rules, PrefixRule, i);
		if ((*rule->from == '/') == (*path == '/') && g_str_has_prefix(normal, rule->from) &&
		    (!best || strlen(rule->from) >= strlen(best->from)))
			best = rule;
	}
	return best ? g_canonicalize_filename(normal + strlen(best->from), best->to) : NULL;
}

char *source_map_show(const SourceMap *map, const char *path)
{
	char *mapped = source_map_apply(map, path);

	return mapped ? mapped : g_strdup(path);
}
