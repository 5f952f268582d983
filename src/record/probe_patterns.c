#include "record/probe_patterns.h"

#include <string.h>

#include "lang/runtimes.h"
#include "profile/pattern.h"
#include "text/text.h"

typedef struct {
	const char *option, *text;
	char *module; /* the part before its colon, or NULL */
	char *word;   /* that a name must contain to match */
	uint32_t tasks;
	bool found_module, matched, matched_openly;
} Pattern;

typedef struct {
	const char *module; /* from g_intern_string() */
	uint64_t address;
	const char
	    *compiled; /* likewise: the name of a compiled function, in place of those; or NULL */
	bool probed;
} Override;

struct ProbePatterns {
	Pattern *patterns; /* then one without a text */
	GArray *overrides;
	bool has_main; /* which only a stripped program lacks */
};

ProbePatterns *probe_patterns_new(const RecordOptions *options)
{
	static const struct {
		const char *option;
		uint32_t tasks;
	} kinds[PROBE_OPTION_COUNT] = {
		[OPTION_COUNT] = { "--count", TASK_COUNT },
		[OPTION_TIME] = { "--time", TASK_COUNT | TASK_TIME },
		[OPTION_LINES] = { "--lines", TASK_COUNT | TASK_LINES },
		[OPTION_FRAME] = { "--frame", TASK_COUNT | TASK_FRAME },
		[OPTION_START] = { "--start-at", TASK_START },
		[OPTION_STOP] = { "--stop-at", TASK_STOP },
	};
	ProbePatterns *all = g_new0(ProbePatterns, 1);
	GArray *list = g_array_new(TRUE, TRUE, sizeof(Pattern));

	for (size_t kind = 0; kind < PROBE_OPTION_COUNT; kind++) {
		for (char **text = options->probes[kind]; text && *text; text++) {
			const char *colon = strchr(*text, ':');
			bool has_module =
			    colon && colon[1] != ':' && !memchr(*text, '[', (size_t)(colon - *text));
			Pattern pattern = { kinds[kind].option, *text,
				                has_module ? g_strndup(*text, (size_t)(colon - *text)) : NULL,
				                pattern_needed_word(*text), .tasks = kinds[kind].tasks };
			g_array_append_val(list, pattern);
		}
	}
	all->patterns = (void *)g_array_free(list, FALSE);
	all->overrides = g_array_new(FALSE, FALSE, sizeof(Override));
	return all;
}

void probe_patterns_free(ProbePatterns *patterns)
{
	if (!patterns)
		return;
	for (Pattern *pattern = patterns->patterns; pattern->text; pattern++) {
		g_free(pattern->module);
		g_free(pattern->word);
	}
	g_free(patterns->patterns);
	g_array_unref(patterns->overrides);
	g_free(patterns);
}

static ProfileModule describe(const Module *module)
{
	return (ProfileModule){ .path = module->path, .name = text_base_name(module->path) };
}

static bool covers(const Pattern *pattern, const ProfileModule *module)
{
	return !pattern->module || pattern_matches_module(pattern->module, module);
}

/* Only a pattern that names an image's file is for its symbols. */
static bool wants_module(void *context, const Module *module, bool is_image)
{
	ProbePatterns *all = context;
	ProfileModule described = describe(module);
	bool wanted = false;

	for (Pattern *pattern = all->patterns; pattern->text; pattern++)
		if ((pattern->module || !is_image) && covers(pattern, &described))
			wanted = pattern->found_module = true;
	for (uint32_t i = 0; i < all->overrides->len; i++)
		wanted |= strcmp(g_array_index(all->overrides, Override, i).module, module->path) == 0;
	return wanted;
}

static uint32_t apply_override(const Override *override, uint32_t tasks)
{
	return override->probed ? tasks | TASK_COUNT | TASK_TIME
	                        : tasks & ~(uint32_t)TASKS_WITH_FIGURES;
}

/* Returns the tasks of the patterns that match. */
static uint32_t match(ProbePatterns *all, const char *name, const ProfileModule *module,
                      bool is_internal)
{
	uint32_t tasks = 0;

	for (Pattern *pattern = all->patterns; pattern->text; pattern++) {
		/* A program's `allocate` is not libc's. */
		if (!strstr(name, pattern->word) || !covers(pattern, module) ||
		    (is_internal && !pattern->module && pattern->matched_openly))
			continue;
		if (pattern_matches_function(pattern->text, name, module)) {
			tasks |= pattern->tasks;
			pattern->matched = true;
			pattern->matched_openly |= !is_internal;
		}
	}
	return tasks;
}

static uint32_t choose(void *context, const Module *module, const ListedFunction *function,
                       bool is_internal)
{
	ProbePatterns *all = context;
	ProfileModule described = describe(module);
	uint32_t tasks = match(all, function->name, &described, is_internal);

	all->has_main |= strcmp(function->name, "main") == 0;
	for (uint32_t i = 0; i < all->overrides->len; i++) {
		const Override *override = &g_array_index(all->overrides, Override, i);
		if (override->address >= function->start && override->address < function->end &&
		    strcmp(override->module, module->path) == 0)
			tasks = apply_override(override, tasks);
	}
	return tasks;
}

static bool wants_compiled(void *context)
{
	const ProbePatterns *all = context;
	bool wanted = all->patterns->text;

	for (uint32_t i = 0; i < all->overrides->len; i++) {
		const Override *override = &g_array_index(all->overrides, Override, i);
		wanted |= override->compiled && override->probed;
	}
	return wanted;
}

static uint32_t choose_compiled(void *context, const CompiledFunction *function)
{
	ProbePatterns *all = context;
	ProfileModule described = { .path = function->module,
		                        .name = text_base_name(function->module),
		                        .is_of_language = true };
	uint32_t tasks = match(all, function->name, &described, false);

	for (Pattern *pattern = all->patterns; pattern->text; pattern++)
		pattern->found_module |= covers(pattern, &described);
	for (uint32_t i = 0; i < all->overrides->len; i++)
		if (g_strcmp0(g_array_index(all->overrides, Override, i).compiled, function->name) == 0)
			tasks = apply_override(&g_array_index(all->overrides, Override, i), tasks);
	return tasks;
}

ProbeChooser probe_patterns_chooser(ProbePatterns *patterns)
{
	return (ProbeChooser){ patterns, wants_module, .choose = choose,
		                   .wants_compiled = wants_compiled, .choose_compiled = choose_compiled };
}

uint32_t probe_patterns_tasks(const ProbePatterns *patterns)
{
	uint32_t tasks = 0;

	for (Pattern *pattern = patterns->patterns; pattern->text; pattern++)
		tasks |= pattern->tasks;
	return tasks;
}

char **probe_patterns_words(const ProbePatterns *patterns)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	for (Pattern *pattern = patterns->patterns; pattern->text; pattern++)
		g_strv_builder_add(words, pattern->word);
	return g_strv_builder_end(words);
}

bool probe_patterns_are_broad(const ProbePatterns *patterns)
{
	for (Pattern *pattern = patterns->patterns; pattern->text; pattern++)
		if (strpbrk(pattern->text + (pattern->module ? strlen(pattern->module) : 0), "*?["))
			return true;
	return false;
}

void probe_patterns_override(ProbePatterns *patterns, const ProbeTarget *target, bool probed)
{
	Override override = { g_intern_string(target->module), target->address,
		                  g_intern_string(target->compiled), probed };

	for (uint32_t i = patterns->overrides->len; override.compiled && i-- > 0;)
		if (g_array_index(patterns->overrides, Override, i).compiled == override.compiled)
			g_array_remove_index(patterns->overrides, i);
	g_array_append_val(patterns->overrides, override);
}

/* An image is not searched by its symbols, unless the pattern names it. */
static bool searches(const Pattern *pattern, const Plan *plan)
{
	ProfileModule described = describe(plan->module);

	return !plan->is_compiled && (pattern->module || !plan->is_image) &&
	       covers(pattern, &described);
}

/* System libraries are left out, since reading their debug information takes long. */
static char *find_inlined(const Pattern *pattern, Planner *planner)
{
	const GPtrArray *plans = planner_plans(planner);

	for (uint32_t i = 0; i < plans->len; i++) {
		Module *module = ((const Plan *)plans->pdata[i])->module;
		ProfileModule described = describe(module);
		if (!searches(pattern, plans->pdata[i]) ||
		    (!pattern->module && strstr(module->path, "/lib") && strstr(described.name, ".so")))
			continue;
		g_autoptr(GPtrArray) names = planner_inlined(planner, module);

		for (uint32_t k = 0; k < names->len; k++)
			if (pattern_matches_function(pattern->text, names->pdata[k], &described))
				return g_strdup(names->pdata[k]);
	}
	return NULL;
}

/* The modules' functions are listed again, since keeping them would slow every recording. */
static char *find_near_names(const Pattern *pattern, const char *name, Planner *planner)
{
	const GPtrArray *plans = planner_plans(planner);
	g_autoptr(Profile) seen = profile_new();
	GHashTableIter iterator;
	void *compiled;

	g_hash_table_iter_init(&iterator, planner_compiled_names(planner));
	while (g_hash_table_iter_next(&iterator, &compiled, NULL))
		profile_intern_function(seen, &(ProfileFunction){ .name = compiled });
	for (uint32_t i = 0; i < plans->len; i++) {
		Module *module = ((const Plan *)plans->pdata[i])->module;
		if (!searches(pattern, plans->pdata[i]))
			continue;
		g_autoptr(FunctionList) list = planner_functions(planner, module);

		for (uint32_t k = 0; k < list->functions->len; k++) {
			const ListedFunction *function = &g_array_index(list->functions, ListedFunction, k);
			if (function->kind != LISTED_COLD)
				profile_intern_function(seen, &(ProfileFunction){ .name = function->name });
		}
	}
	return pattern_suggest_functions(seen, name);
}

/* What a language's runtime in the target has to say of a name that matches nothing, or NULL. */
static const char *find_language_hint(Planner *planner)
{
	const GPtrArray *plans = planner_plans(planner);
	const Compiler *compiler = planner_compiler(planner);
	const char *hint = compiler ? compiler->unmatched_hint : NULL;

	for (uint32_t i = 0; !hint && i < plans->len; i++)
		hint = runtimes_probe_refusal(((const Plan *)plans->pdata[i])->module);
	return hint;
}

static char *explain_mismatch(const ProbePatterns *all, const Pattern *pattern, Planner *planner,
                              bool reads_dwarf, bool *is_typo)
{
	const char *name = pattern->text + (pattern->module ? strlen(pattern->module) + 1 : 0);
	g_autofree char *inlined = reads_dwarf ? find_inlined(pattern, planner) : NULL;
	g_autofree char *near = inlined ? NULL : find_near_names(pattern, name, planner);
	g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(name), "*", ' '));

	const char *hint = find_language_hint(planner);

	*is_typo = inlined || (near && pattern->found_module && !strcasestr(near, bare)) ||
	           (hint && !pattern->module);
	if (inlined)
		return g_strdup_printf("%s: %s exists only inlined, and an inlined copy cannot be counted; "
		                       "try --lines on its caller",
		                       pattern->option, inlined);
	if (hint && (!strchr(name, ',') || strpbrk(name, "<(")))
		return g_strdup_printf("%s: no function matches '%s'%s%s%s %s", pattern->option,
		                       pattern->text, near ? "; did you mean " : ".", near ? near : "",
		                       near ? "?" : "", hint);
	if (pattern->module && !pattern->found_module)
		return g_strdup_printf("%s: no module matches '%s'; `cgattach report --view modules` lists "
		                       "them",
		                       pattern->option, pattern->module);
	if (strchr(name, ',') && !strpbrk(name, "<("))
		return g_strdup_printf("%s: no function matches '%s'; for several, repeat the option",
		                       pattern->option, pattern->text);
	if (near)
		return g_strdup_printf(
		    "%s: no function matches '%s'; did you mean %s?%s", pattern->option, pattern->text,
		    near,
		    pattern->module || all->has_main
		        ? ""
		        : " The program seems stripped; its own functions need its debug file");
	return g_strdup_printf("%s: no function matches '%s'; a pattern must match a whole name, and a "
	                       "stripped program has none",
	                       pattern->option, pattern->text);
}

char *probe_patterns_complain(const ProbePatterns *patterns, Planner *planner, bool reads_dwarf,
                              bool *is_typo)
{
	for (Pattern *pattern = patterns->patterns; pattern->text; pattern++)
		if (!pattern->matched)
			return explain_mismatch(patterns, pattern, planner, reads_dwarf, is_typo);
	return NULL;
}
