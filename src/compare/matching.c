#include "compare/matching.h"

#include <stdlib.h>
#include <string.h>

#include "compare/same_names.h"
#include "text/shared_name.h"
#include "text/shorten.h"

/* What two functions must share, besides a name. */
enum { SAME_MODULE = 1, SAME_FILE = 2, SAME_LINE = 4, ANY_PARAMETERS = 8 };

/* Bounds the work where thousands of functions have one name. */
enum { CANDIDATES_MAX = 64 };

typedef struct {
	const char *name;
	uint32_t leader; /* of its group of matching functions */
	uint32_t next;   /* in that group; 0 ends it */
} MatchMember;

typedef struct {
	const RunSet *set;
	const Profile *profile;
	MatchMember *members; /* by function */
	GHashTable *runs; /* a module's name to a bool for each run: whether the run had that module */
} Matcher;

static const ProfileModule *module_of(const Matcher *matcher, uint32_t function)
{
	return profile_module(matcher->profile, profile_function(matcher->profile, function)->module);
}

static Side side_of(const Matcher *matcher, uint32_t module)
{
	return g_array_index(matcher->set->module_sides, Side, module);
}

static GHashTable *find_module_runs(const RunSet *set)
{
	GHashTable *runs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

	for (uint32_t index = 0; index < set->runs->len; index++) {
		const GArray *modules = run_at(set, index)->modules;
		for (uint32_t i = 0; i < modules->len; i++) {
			const char *name =
			    profile_module(set->profile, g_array_index(modules, uint32_t, i))->name;
			bool *marks = g_hash_table_lookup(runs, name);
			if (!marks)
				g_hash_table_insert(runs, (void *)(uintptr_t)name,
				                    marks = g_new0(bool, set->runs->len));
			marks[index] = true;
		}
	}
	return runs;
}

/* Whether the other side has this very build, so that addresses match. Strings are interned. */
static bool is_on_both_sides(const Matcher *matcher, uint32_t id)
{
	const ProfileModule *module = profile_module(matcher->profile, id);

	for (uint32_t other = 1; *module->build_id && other < matcher->profile->modules->len; other++)
		if (side_of(matcher, other) != side_of(matcher, id) &&
		    profile_module(matcher->profile, other)->build_id == module->build_id &&
		    profile_module(matcher->profile, other)->name == module->name)
			return true;
	return false;
}

/* Gives each function a group of its own. But in a module that was rebuilt, addresses mean nothing,
 * so all the functions that are named by their address form one group. */
static void name_members(Matcher *matcher)
{
	const Profile *profile = matcher->profile;
	g_autofree uint32_t *unnamed = g_new0(uint32_t, profile->modules->len);
	g_autofree bool *trusted = g_new(bool, profile->modules->len);

	for (uint32_t id = 0; id < profile->modules->len; id++)
		trusted[id] = is_on_both_sides(matcher, id);
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);

		matcher->members[id] = (MatchMember){ function->name, id, 0 };
		if (trusted[function->module] ||
		    !profile_name_is_address(function->name, module_of(matcher, id)))
			continue;
		if (!unnamed[function->module])
			unnamed[function->module] = id;
		matcher->members[id] = (MatchMember){ UNNAMED_CODE, unnamed[function->module], 0 };
	}
}

/* Two functions of one build never match, nor do those of two modules that ran side by side. */
static bool are_distinct(const Matcher *matcher, uint32_t left, uint32_t right)
{
	const ProfileModule *a = module_of(matcher, left), *b = module_of(matcher, right);
	const bool *runs_of_a = g_hash_table_lookup(matcher->runs, a->name);
	const bool *runs_of_b = g_hash_table_lookup(matcher->runs, b->name);

	for (uint32_t run = 0; a->name != b->name && run < matcher->set->runs->len; run++)
		if (runs_of_a[run] && runs_of_b[run])
			return true;
	uint32_t line = profile_function(matcher->profile, left)->line;
	uint32_t other_line = profile_function(matcher->profile, right)->line;

	/* A build that is on both sides has a module for each. */
	return a == b ||
	       (*a->build_id && a->build_id == b->build_id && line && other_line && line != other_line);
}

static bool may_join(const Matcher *matcher, uint32_t left, uint32_t right)
{
	for (uint32_t a = left; a; a = matcher->members[a].next)
		for (uint32_t b = right; b; b = matcher->members[b].next)
			if (are_distinct(matcher, a, b))
				return false;
	return true;
}

static void join(Matcher *matcher, uint32_t leader, uint32_t group)
{
	uint32_t last = leader;

	while (matcher->members[last].next)
		last = matcher->members[last].next;
	matcher->members[last].next = group;
	for (; group; group = matcher->members[group].next)
		matcher->members[group].leader = leader;
}

/* NULL if the function cannot be matched this way. */
static char *make_key(const Matcher *matcher, uint32_t id, int criteria)
{
	const ProfileFunction *function = profile_function(matcher->profile, id);
	const char *path = profile_file(matcher->profile, function->file)->path;
	const char *name = matcher->members[id].name;
	g_autofree char *bare = criteria & ANY_PARAMETERS ? name_shorten(name, (NameStyle){ 0 }) : NULL;

	if (criteria & SAME_FILE && !(criteria & SAME_MODULE) && !*path)
		return NULL;
	/* A script may have been renamed, but libraries' files all have names such as <module>. */
	if (!(criteria & SAME_FILE) && profile_module_is_interpreted(module_of(matcher, id)) &&
	    !g_array_index(matcher->set->own, bool, id))
		return NULL;
	return g_strdup_printf("%u/%s/%s/%s", criteria & SAME_LINE ? function->line : 0,
	                       criteria & SAME_MODULE ? module_of(matcher, id)->name : "",
	                       criteria & SAME_FILE ? same_names_file(path) : "", bare ? bare : name);
}

/* Of the groups that `id` may join, the one with the nearest line; 0 if there is none. */
static uint32_t choose(const Matcher *matcher, const GArray *candidates, uint32_t id)
{
	int64_t line = profile_function(matcher->profile, id)->line, least = INT64_MAX;
	uint32_t best = 0;

	for (uint32_t i = 0; i < candidates->len; i++) {
		uint32_t other = g_array_index(candidates, uint32_t, i);
		int64_t distance = llabs(line - profile_function(matcher->profile, other)->line);
		if (distance < least && may_join(matcher, other, id)) {
			least = distance;
			best = other;
		}
	}
	return best;
}

static void join_alike(Matcher *matcher, int criteria)
{
	g_autoptr(GHashTable) groups =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);

	for (uint32_t id = FUNCTION_INCOMPLETE + 1; id < matcher->profile->functions->len; id++) {
		g_autofree char *key =
		    matcher->members[id].leader == id ? make_key(matcher, id, criteria) : NULL;
		if (!key)
			continue;
		GArray *candidates = g_hash_table_lookup(groups, key);
		if (!candidates)
			g_hash_table_insert(groups, g_steal_pointer(&key),
			                    candidates = g_array_new(FALSE, FALSE, sizeof id));
		uint32_t leader = choose(matcher, candidates, id);
		if (leader)
			join(matcher, leader, id);
		else if (candidates->len < CANDIDATES_MAX)
			g_array_append_val(candidates, id);
	}
}

static void join_same_names(Matcher *matcher)
{
	g_autoptr(GArray) pairs = same_names_pair(matcher->set);

	for (uint32_t i = 0; i < pairs->len; i++) {
		const FunctionPair *pair = &g_array_index(pairs, FunctionPair, i);
		uint32_t a = matcher->members[pair->first].leader;
		uint32_t b = matcher->members[pair->second].leader;

		if (may_join(matcher, a, b))
			join(matcher, MIN(a, b), MAX(a, b));
	}
}

static bool is_on_one_side(const Matcher *matcher, uint32_t leader)
{
	Side side = side_of(matcher, profile_function(matcher->profile, leader)->module);

	for (uint32_t id = leader; id; id = matcher->members[id].next)
		if (side_of(matcher, profile_function(matcher->profile, id)->module) != side)
			return false;
	return true;
}

/* The one unmatched group that has a name in common with the shared code `id`, or 0. `groups` leads
 * from a name to the GArray of the unmatched groups that have it. */
static uint32_t only_sharer(const Matcher *matcher, GHashTable *groups, uint32_t id)
{
	g_auto(GStrv) names = shared_name_split(matcher->members[id].name);
	uint32_t only = 0;

	for (char **name = names; *name; name++) {
		const GArray *holders = g_hash_table_lookup(groups, *name);

		for (guint i = 0; i < MIN(holders->len, CANDIDATES_MAX); i++) {
			uint32_t other = matcher->members[g_array_index(holders, uint32_t, i)].leader;
			if (other == id || other == only || !may_join(matcher, id, other))
				continue;
			if (only)
				return 0;
			only = other;
		}
	}
	return only;
}

/* Builds fold different functions. Shared code that has no match takes that of one of its names. */
static void join_sharers(Matcher *matcher)
{
	g_autoptr(GHashTable) groups =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) shared = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t id = FUNCTION_INCOMPLETE + 1; id < matcher->profile->functions->len; id++) {
		if (matcher->members[id].leader != id || !is_on_one_side(matcher, id))
			continue;
		g_auto(GStrv) names = shared_name_split(matcher->members[id].name);

		if (name_is_shared(matcher->members[id].name))
			g_array_append_val(shared, id);
		for (char **name = names; *name; name++) {
			GArray *holders = g_hash_table_lookup(groups, *name);
			if (!holders)
				g_hash_table_insert(groups, g_strdup(*name),
				                    holders = g_array_new(FALSE, FALSE, sizeof id));
			g_array_append_val(holders, id);
		}
	}
	for (guint i = 0; i < shared->len; i++) {
		uint32_t id = g_array_index(shared, uint32_t, i);
		uint32_t other = matcher->members[id].leader == id ? only_sharer(matcher, groups, id) : 0;

		if (other)
			join(matcher, MIN(id, other), MAX(id, other));
	}
}

/* A group that has shared code is named after that, since its cost may be any twin's. */
static bool names_better(const Matcher *matcher, uint32_t id, uint32_t best)
{
	bool is_shared = name_is_shared(matcher->members[id].name);

	if (is_shared != name_is_shared(matcher->members[best].name))
		return is_shared;
	return side_of(matcher, profile_function(matcher->profile, id)->module) == AFTER;
}

static uint32_t add_group(const Matcher *matcher, uint32_t leader, Profile *matched)
{
	uint32_t latest = leader;

	for (uint32_t id = leader; id; id = matcher->members[id].next)
		if (names_better(matcher, id, latest))
			latest = id;
	ProfileFunction function = *profile_function(matcher->profile, latest);
	function.name = matcher->members[latest].name;
	function.file =
	    profile_intern_file(matched, profile_file(matcher->profile, function.file)->path);
	return profile_intern_function(matched, &function);
}

uint32_t *matching_find(const RunSet *set, Profile *matched)
{
	/* The strictest first. */
	static const int passes[] = {
		SAME_MODULE | SAME_FILE | SAME_LINE, SAME_MODULE | SAME_FILE, SAME_FILE, SAME_MODULE, 0,
		SAME_FILE | ANY_PARAMETERS,
	};
	const Profile *profile = set->profile;
	g_autofree MatchMember *members = g_new0(MatchMember, profile->functions->len);
	g_autoptr(GHashTable) runs = find_module_runs(set);
	Matcher matcher = { set, profile, members, runs };
	uint32_t *ids = g_new0(uint32_t, profile->functions->len);

	name_members(&matcher);
	join_same_names(&matcher);
	for (size_t i = 0; i < G_N_ELEMENTS(passes); i++)
		join_alike(&matcher, passes[i]);
	join_sharers(&matcher);
	profile_append(matched, TABLE_MODULES, profile_module(profile, 1), profile->modules->len - 1);
	/* A leader's id is the lowest of its group. */
	for (uint32_t id = 1; id < profile->functions->len; id++)
		ids[id] =
		    members[id].leader == id ? add_group(&matcher, id, matched) : ids[members[id].leader];
	return ids;
}
