#include "symbols/rust_twins.h"

#include "text/rust_source.h"
#include "text/shared_name.h"
#include "text/shorten.h"

struct RustTwins {
	Symbolizer *symbolizer;
	GHashTable *names;    /* "MODULE LINE FUNCTION" to its shared name, or to NULL */
	GHashTable *compiled; /* a Module to the set of its functions' own names; made on first use */
};

RustTwins *rust_twins_new(Symbolizer *symbolizer)
{
	RustTwins *twins = g_new(RustTwins, 1);

	*twins =
	    (RustTwins){ symbolizer, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		             g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref) };
	return twins;
}

void rust_twins_free(RustTwins *twins)
{
	if (!twins)
		return;
	g_hash_table_unref(twins->names);
	g_hash_table_unref(twins->compiled);
	g_free(twins);
}

static void add_own_name(GHashTable *names, const char *function)
{
	const char *own = function + name_own_part(function);

	g_hash_table_add(names, g_strndup(own, strcspn(own, ":<")));
}

/* Whether a function of this own name, in any scope, has a symbol or was inlined. */
static bool has_code(RustTwins *twins, Module *module, const char *name)
{
	GHashTable *names = g_hash_table_lookup(twins->compiled, module);

	if (!names) {
		g_autoptr(FunctionList) list = symbolizer_functions(twins->symbolizer, module, NULL);
		g_autoptr(GPtrArray) inlined = symbolizer_inlined(twins->symbolizer, module);

		names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		for (guint i = 0; i < list->functions->len; i++)
			add_own_name(names, g_array_index(list->functions, ListedFunction, i).name);
		for (guint i = 0; i < inlined->len; i++)
			add_own_name(names, inlined->pdata[i]);
		g_hash_table_insert(twins->compiled, module, names);
	}
	return g_hash_table_contains(names, name + name_own_part(name));
}

static char *find_name(RustTwins *twins, Module *module, const SymbolFrame *function,
                       GBytes *source)
{
	g_autofree char *scope = g_strndup(function->function, name_own_part(function->function));
	g_autoptr(GPtrArray) copies = rust_source_copies(source, function->declared_line, scope);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	/* A closure can be declared on its function's line. */
	for (guint i = 0; i < copies->len && !strstr(function->function, "{closure"); i++)
		if (!has_code(twins, module, copies->pdata[i]))
			g_ptr_array_add(names, g_strdup(copies->pdata[i]));
	g_ptr_array_add(names, g_strdup(function->function));
	return names->len > 1 ? shared_name_join(names) : NULL;
}

const char *rust_twins_name(RustTwins *twins, Module *module, const SymbolFrame *function,
                            GBytes *source)
{
	g_autofree char *key =
	    g_strdup_printf("%p %u %s", (void *)module, function->declared_line, function->function);
	void *name = NULL;

	if (!g_hash_table_lookup_extended(twins->names, key, NULL, &name))
		g_hash_table_insert(twins->names, g_steal_pointer(&key),
		                    name = find_name(twins, module, function, source));
	return name;
}
