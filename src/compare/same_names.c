#include "compare/same_names.h"

#include <math.h>

#include "text/text.h"

/* These bound the work where thousands of functions have one name, or each run its own build. */
enum { ALIGNED_MAX = 256, EARLIER_MODULES_MAX = 8 };
enum { BUCKETS = 128 };
/* Keeps a function matchable whose callers or callees all changed. */
#define LEAST_OVERLAP 0.1
#define SAME_LINE_BONUS 1.05

/* Where a function's cost comes from and goes to, by the hashes of the other functions' names. */
typedef struct {
	uint32_t function, module, line;
	double cost, callers[BUCKETS], callees[BUCKETS];
} CallContext;

/* The functions of one name in one module, in the order of their lines. */
typedef struct {
	CallContext **members;
	uint32_t count;
} ModuleFunctions;

static int by_place(const void *left, const void *right)
{
	const CallContext *a = *(CallContext *const *)left, *b = *(CallContext *const *)right;

	if (a->module != b->module)
		return a->module > b->module ? 1 : -1;
	return (a->line > b->line) - (a->line < b->line);
}

const char *same_names_file(const char *path)
{
	return g_str_has_suffix(path, "/__init__.py") ? text_name_in_directory(path)
	                                              : text_base_name(path);
}

static char *make_key(const Profile *profile, const ProfileFunction *function)
{
	return g_strconcat(same_names_file(profile_file(profile, function->file)->path), "/",
	                   function->name, NULL);
}

/* Maps to an empty array each file and name that some module has twice. */
static GHashTable *find_groups(const Profile *profile)
{
	GHashTable *groups =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);
		g_autofree char *key = make_key(profile, function);

		if (function->line &&
		    !g_hash_table_add(seen, g_strdup_printf("%u/%s", function->module, key)))
			g_hash_table_insert(groups, g_steal_pointer(&key),
			                    g_ptr_array_new_with_free_func(g_free));
	}
	return groups;
}

/* Gives the groups a blank CallContext of each member, and returns those by function. */
static CallContext **fill_groups(const Profile *profile, GHashTable *groups)
{
	CallContext **contexts = g_new0(CallContext *, profile->functions->len);

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);
		g_autofree char *key = make_key(profile, function);
		GPtrArray *group = g_hash_table_lookup(groups, key);

		if (!group)
			continue;
		contexts[id] = g_new(CallContext, 1);
		*contexts[id] =
		    (CallContext){ .function = id, .module = function->module, .line = function->line };
		g_ptr_array_add(group, contexts[id]);
	}
	return contexts;
}

/* By call path: its mean self cost over its side's runs. */
static double *find_self_costs(const RunSet *set)
{
	double *costs = g_new0(double, set->paths.array->len), runs[SIDE_COUNT] = { 0 };

	for (uint32_t index = 0; index < set->runs->len; index++)
		runs[run_at(set, index)->side]++;
	for (uint32_t index = 0; index < set->runs->len; index++) {
		const ComparedRun *run = run_at(set, index);
		for (uint32_t i = 0; i < run->leaves->len; i++) {
			const Leaf *leaf = &g_array_index(run->leaves, Leaf, i);
			costs[leaf->path] += leaf->self.amount * run_scale(set, run) / runs[run->side];
		}
	}
	return costs;
}

static uint32_t bucket_of(const RunSet *set, uint32_t function)
{
	return g_str_hash(profile_function(set->profile, function)->name) % BUCKETS;
}

/* A function's self cost counts as a call to itself. */
static void fill_contexts(const RunSet *set, CallContext **contexts)
{
	g_autofree double *selves = find_self_costs(set);
	g_autofree double *below = g_new0(double, set->paths.array->len);

	for (uint32_t id = set->paths.array->len - 1; id > 0; id--) {
		const CallPath *path = call_path_at(&set->paths, id);
		uint32_t callee = path->function;
		uint32_t caller = call_path_at(&set->paths, path->parent)->function;
		double total = selves[id] + below[id];

		below[path->parent] += total;
		if (contexts[caller])
			contexts[caller]->callees[bucket_of(set, callee)] += total;
		if (contexts[callee]) {
			contexts[callee]->cost += total;
			contexts[callee]->callers[bucket_of(set, caller)] += total;
			contexts[callee]->callees[bucket_of(set, callee)] += selves[id];
		}
	}
}

/* By callers and callees. Cost counts too, or a function that is seldom sampled could take the
 * place of an expensive one. */
static double similarity(const CallContext *a, const CallContext *b)
{
	double callers = LEAST_OVERLAP, callees = LEAST_OVERLAP;

	if (!(a->cost > 0 && b->cost > 0))
		return 0;
	for (int i = 0; i < BUCKETS; i++) {
		callers += MIN(a->callers[i] / a->cost, b->callers[i] / b->cost);
		callees += MIN(a->callees[i] / a->cost, b->callees[i] / b->cost);
	}
	return callers * callees * sqrt(MIN(a->cost, b->cost) / MAX(a->cost, b->cost)) *
	       (a->line == b->line ? SAME_LINE_BONUS : 1);
}

static void add_pair(GArray *pairs, const CallContext *a, const CallContext *b)
{
	g_array_append_vals(pairs, &(FunctionPair){ a->function, b->function }, 1);
}

/* A sequence alignment: adds the pairs that keep the order of lines and are most similar in sum. */
static void align(ModuleFunctions a, ModuleFunctions b, GArray *pairs)
{
	size_t width = b.count + 1;
	g_autofree double *best = g_new0(double, width *(a.count + 1)); /* for the first i and j */

	for (size_t i = 1; i <= a.count; i++) {
		for (size_t j = 1; j <= b.count; j++) {
			double *here = &best[i * width + j];
			double paired = *(here - width - 1) + similarity(a.members[i - 1], b.members[j - 1]);
			*here = fmax(paired, fmax(*(here - 1), *(here - width)));
		}
	}
	for (size_t i = a.count, j = b.count; i > 0 && j > 0;) {
		const double *here = &best[i * width + j];
		if (*here == *(here - 1))
			j--;
		else if (*here == *(here - width))
			i--;
		else
			add_pair(pairs, a.members[--i], b.members[--j]);
	}
}

static bool moved_together(ModuleFunctions a, ModuleFunctions b)
{
	bool together = a.count == b.count && a.count > 1;

	for (uint32_t i = 1; together && i < a.count; i++)
		together =
		    a.members[i]->line - a.members[0]->line == b.members[i]->line - b.members[0]->line;
	return together;
}

static void pair_modules(ModuleFunctions a, ModuleFunctions b, GArray *pairs)
{
	if (moved_together(a, b))
		for (uint32_t i = 0; i < a.count; i++)
			add_pair(pairs, a.members[i], b.members[i]);
	else if (MAX(a.count, b.count) <= ALIGNED_MAX)
		align(a, b, pairs);
}

static void pair_group(GPtrArray *group, GArray *pairs)
{
	g_autofree ModuleFunctions *modules = g_new0(ModuleFunctions, group->len);
	CallContext **members = (CallContext **)group->pdata;
	uint32_t count = 0;

	g_ptr_array_sort(group, by_place);
	for (uint32_t i = 0; i < group->len; i++) {
		if (i == 0 || members[i]->module != members[i - 1]->module)
			modules[count++].members = &members[i];
		modules[count - 1].count++;
	}
	for (uint32_t later = 1; later < count; later++)
		for (uint32_t back = 1; back <= MIN(later, EARLIER_MODULES_MAX); back++)
			pair_modules(modules[later - back], modules[later], pairs);
}

GArray *same_names_pair(const RunSet *set)
{
	GArray *pairs = g_array_new(FALSE, FALSE, sizeof(FunctionPair));
	g_autoptr(GHashTable) groups = find_groups(set->profile);

	if (g_hash_table_size(groups) == 0)
		return pairs;
	g_autofree CallContext **contexts = fill_groups(set->profile, groups);
	g_autoptr(GList) list = g_hash_table_get_values(groups);

	fill_contexts(set, contexts);
	for (GList *group = list; group; group = group->next)
		pair_group(group->data, pairs);
	return pairs;
}
