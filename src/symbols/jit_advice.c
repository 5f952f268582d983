#include "symbols/jit_advice.h"

#include "symbols/jit_runtime.h"

enum { NOTABLE_SAMPLES = 5, NOTABLE_PCT = 1 };

/* Many sleepers must not outweigh a running thread, so each kind has its own count. */
typedef struct {
	uint64_t working, waiting;
} SampleCounts;

/* The samples that lead through one process's generated code. */
typedef struct {
	SampleCounts samples;
	GHashTable *locations; /* the id of each, to in how many samples it is innermost */
	GHashTable *callers;   /* a Module that calls the code, to in how many samples */
	GPtrArray *modules;    /* that of each of the process's mappings of code */
	const char *advice;    /* as last chosen; NULL if most of its samples have names */
} GeneratedCode;

struct JitAdvice {
	SampleCounts total;
	GHashTable *generated; /* Module to GeneratedCode */
	GHashTable *runtimes;  /* Module to its JitRuntime, or to NULL */
};

static void generated_code_free(void *data)
{
	GeneratedCode *code = data;

	g_hash_table_unref(code->locations);
	g_hash_table_unref(code->callers);
	g_ptr_array_unref(code->modules);
	g_free(code);
}

JitAdvice *jit_advice_new(void)
{
	JitAdvice advice = { .generated = g_hash_table_new_full(NULL, NULL, NULL, generated_code_free),
		                 .runtimes = g_hash_table_new(NULL, NULL) };

	return g_memdup2(&advice, sizeof advice);
}

void jit_advice_free(JitAdvice *advice)
{
	if (!advice)
		return;
	g_hash_table_unref(advice->generated);
	g_hash_table_unref(advice->runtimes);
	g_free(advice);
}

void jit_advice_begin(JitAdvice *advice)
{
	advice->total = (SampleCounts){ 0 };
	g_hash_table_remove_all(advice->generated);
}

static void add_counts(SampleCounts *sum, SampleCounts added)
{
	sum->working += added.working;
	sum->waiting += added.waiting;
}

static void add_to_key(GHashTable *counts, void *key, uint32_t added)
{
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));

	g_hash_table_insert(counts, key, GSIZE_TO_POINTER(count + added));
}

static void note_modules(GeneratedCode *code, const Maps *maps)
{
	if (!maps || maps->code->len == code->modules->len)
		return;
	g_ptr_array_set_size(code->modules, 0);
	for (guint i = 0; i < maps->code->len; i++)
		g_ptr_array_add(code->modules, g_array_index(maps->code, CodeMapping, i).module);
}

void jit_advice_count(JitAdvice *advice, JitPassage passage, const MapsSpan *maps, bool is_waiting,
                      uint32_t samples)
{
	SampleCounts added = { is_waiting ? 0 : samples, is_waiting ? samples : 0 };

	add_counts(&advice->total, added);
	if (!passage.generated)
		return;
	GeneratedCode *code = g_hash_table_lookup(advice->generated, passage.generated);

	if (!code) {
		code = g_new0(GeneratedCode, 1);
		code->locations = g_hash_table_new(NULL, NULL);
		code->callers = g_hash_table_new(NULL, NULL);
		code->modules = g_ptr_array_new();
		g_hash_table_insert(advice->generated, passage.generated, code);
	}
	add_counts(&code->samples, added);
	note_modules(code, maps->after ? maps->after : maps->before);
	add_to_key(code->locations, GUINT_TO_POINTER(passage.location), samples);
	if (passage.caller)
		add_to_key(code->callers, passage.caller, samples);
}

static void *runtime_of(JitAdvice *advice, Module *module)
{
	void *runtime = NULL;

	if (!g_hash_table_lookup_extended(advice->runtimes, module, NULL, &runtime)) {
		runtime = (void *)(uintptr_t)jit_runtime_of(module);
		g_hash_table_insert(advice->runtimes, module, runtime);
	}
	return runtime;
}

static const char *choose_advice(JitAdvice *advice, const GeneratedCode *code)
{
	g_autoptr(GPtrArray) loaded = g_ptr_array_new();
	GHashTableIter callers;
	void *caller = NULL, *calls = NULL, *main_caller = NULL;
	size_t most_calls = 0;

	for (guint i = 0; i < code->modules->len; i++)
		g_ptr_array_add(loaded, runtime_of(advice, code->modules->pdata[i]));
	for (g_hash_table_iter_init(&callers, code->callers);
	     g_hash_table_iter_next(&callers, &caller, &calls);) {
		main_caller = GPOINTER_TO_SIZE(calls) > most_calls ? caller : main_caller;
		most_calls = MAX(most_calls, GPOINTER_TO_SIZE(calls));
	}
	return jit_runtime_advice(loaded, main_caller ? runtime_of(advice, main_caller) : NULL);
}

static bool is_notable(uint64_t samples, uint64_t total)
{
	return samples >= NOTABLE_SAMPLES && samples * 100 >= total * NOTABLE_PCT;
}

/* A file with a few names is not enough: its writer may have given up, or have run too early. */
static bool is_mostly_unnamed(const GeneratedCode *code, const JitAudience *audience)
{
	GHashTableIter locations;
	void *location = NULL, *samples = NULL;
	uint64_t unnamed = 0;

	for (g_hash_table_iter_init(&locations, code->locations);
	     g_hash_table_iter_next(&locations, &location, &samples);)
		if (audience->lacks_name(audience->context, GPOINTER_TO_UINT(location)))
			unnamed += GPOINTER_TO_SIZE(samples);
	return unnamed * 2 > code->samples.working + code->samples.waiting;
}

/* Returns each piece of advice with the SampleCounts of all the processes that it is for. */
static GHashTable *choose_all(JitAdvice *advice, const JitAudience *audience)
{
	GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GHashTableIter modules;
	void *module = NULL, *value = NULL;

	for (g_hash_table_iter_init(&modules, advice->generated);
	     g_hash_table_iter_next(&modules, &module, &value);) {
		GeneratedCode *code = value;
		code->advice = is_mostly_unnamed(code, audience) ? choose_advice(advice, code) : NULL;
		if (!g_hash_table_contains(sums, code->advice))
			g_hash_table_insert(sums, (void *)(uintptr_t)code->advice, g_new0(SampleCounts, 1));
		add_counts(g_hash_table_lookup(sums, code->advice), code->samples);
	}
	return sums;
}

void jit_advice_give(JitAdvice *advice, const JitAudience *audience)
{
	g_autoptr(GHashTable) sums = choose_all(advice, audience);
	GHashTableIter modules;
	void *module = NULL, *value = NULL;

	for (g_hash_table_iter_init(&modules, advice->generated);
	     g_hash_table_iter_next(&modules, &module, &value);) {
		const GeneratedCode *code = value;
		const SampleCounts *sum = g_hash_table_lookup(sums, code->advice);
		bool is_given = code->advice && (is_notable(sum->working, advice->total.working) ||
		                                 is_notable(sum->waiting, advice->total.waiting));

		audience->advise(audience->context, module, is_given ? code->advice : "");
	}
}
