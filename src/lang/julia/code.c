#include "lang/julia/code.h"

#include <stdatomic.h>

#include "module/address_search.h"

/* DWARF ends the name of an inlined function with a semicolon. */
#define MACRO_EXPANSION "macro expansion;"

static JuliaFacts *_Atomic *facts_of(const JuliaCode *code, const JuliaSymbol *symbol)
{
	return &code->facts[symbol - &g_array_index(code->symbols, JuliaSymbol, 0)];
}

const JuliaFacts *julia_code_facts(const JuliaCode *code, const JuliaSymbol *symbol)
{
	return *facts_of(code, symbol);
}

const char *julia_module_path(const char *module)
{
	g_autofree char *path = g_strconcat(JULIA_MODULE_PATH, module ? "/" : NULL, module, NULL);

	return julia_intern(path);
}

/* Whether one of Julia's macros has made the method for another module, as @threads does. Its file
 * is then taken to be the one that uses the macro. */
static bool is_made_by_macro(JuliaCatalog *catalog, const JuliaMethod *method)
{
	JuliaFile file = julia_catalog_file(catalog, method->file);

	return file.is_julias && !(method->module && g_str_has_prefix(method->module, file.module));
}

/* The innermost place in the method's own file. */
static JuliaPlace choose_place(JuliaCatalog *catalog, const JuliaMethod *method,
                               const GArray *places)
{
	JuliaPlace chosen = { julia_catalog_file(catalog, method->file), 0 };
	bool may_leave = is_made_by_macro(catalog, method);

	for (guint i = 0; i < places->len; i++) {
		const JuliaPlace *place = &g_array_index(places, JuliaPlace, i);
		bool leaves_julia = may_leave && chosen.file.is_julias && !place->file.is_julias;

		if (place->line > 0 && (i == 0 || place->file.path == chosen.file.path || leaves_julia))
			chosen = *place;
	}
	return chosen;
}

SymbolFrame julia_shown_frame(JuliaCatalog *catalog, const JuliaMethod *method,
                              const GArray *places)
{
	JuliaPlace place = choose_place(catalog, method, places);
	bool has_moved = !*method->file || (!place.file.is_julias && is_made_by_macro(catalog, method));

	return (SymbolFrame){ .function = julia_shown_name(method->name, method->module),
		                  .declared_file = has_moved ? place.file.path : method->file,
		                  .declared_line = has_moved ? 0 : method->line,
		                  .file = place.line > 0 ? place.file.path : NULL,
		                  .line = place.line,
		                  .module = julia_module_path(method->module) };
}

static JuliaPlace place_of(JuliaCatalog *catalog, const SymbolFrame *frame)
{
	return (JuliaPlace){ julia_catalog_file(catalog, frame->file ? frame->file : ""),
		                 julia_line(frame->line) };
}

static const char *plain_name(const char *function)
{
	size_t length = strlen(function);
	g_autofree char *name =
	    g_strndup(function, length - (length > 1 && function[length - 1] == ';'));

	return julia_intern(name);
}

static bool is_listed(JuliaCatalog *catalog, const JuliaMethod *method)
{
	JuliaMethod listed;

	return julia_catalog_find(catalog, method->name, method->file, method->line, &listed) &&
	       listed.line == method->line;
}

/* For a method that is not listed. NULL if the file may have several modules. */
static const char *module_of_file(JuliaCatalog *catalog, JuliaFile file)
{
	if (file.module)
		return file.module;
	return julia_catalog_is_all_in_main(catalog, file.path) ? julia_intern("Main") : NULL;
}

/* Where one of Julia's own methods is inlined, 1.10 may tell only its name and file. It is shown
 * with no more than those elsewhere too, so as to be one function. */
static JuliaMethod compiled_method(JuliaCatalog *catalog, const JuliaFacts *facts)
{
	JuliaMethod method = facts->method;
	JuliaFile file = julia_catalog_file(catalog, method.file);

	method.file = file.path;
	if (facts->is_catalog_partial && file.is_julias && !is_listed(catalog, &method))
		method.line = 0;
	return method;
}

static JuliaMethod find_method(JuliaCatalog *catalog, const JuliaFacts *facts,
                               const SymbolFrame *frame, bool is_inlined)
{
	if (!is_inlined && facts->method.name)
		return compiled_method(catalog, facts);
	JuliaFile file = place_of(catalog, frame).file;
	JuliaMethod method = { plain_name(frame->function), file.module, file.path,
		                   .line = frame->declared_line };

	if (strstr(method.name, JULIA_TOP_LEVEL))
		return (JuliaMethod){ JULIA_TOP_LEVEL, .file = file.path };
	if (facts->has_listed_calls &&
	    !julia_catalog_find(catalog, method.name, file.path, frame->line, &method))
		method.module = module_of_file(catalog, file);
	return method;
}

const char *julia_correct_top_level(JuliaCatalog *catalog, JuliaPlace statement, JuliaPlace first,
                                    GArray *places)
{
	JuliaPlace *place = &g_array_index(places, JuliaPlace, 0);
	bool is_users = place->line > 0 && !place->file.is_julias && !place->file.module;

	if (is_users && statement.file.path != place->file.path) /* it may be another task's */
		statement.line = 0;
	if (statement.line > 0 &&
	    (statement.file.path != place->file.path || place->line < statement.line)) {
		*place = statement;
		return statement.file.path;
	}
	first = statement.line > 0 ? statement : first;
	if (first.line > 0 && place->line != first.line &&
	    (place->line == 0 ? places->len > 1
	                      : place->file.path == first.file.path &&
	                            julia_catalog_is_outside_macro_call(catalog, first.file.path,
	                                                                first.line, place->line)))
		*place = first;
	return place->file.path;
}

static JuliaPlace declared_place(JuliaCatalog *catalog, const SymbolFrame *frame)
{
	return place_of(catalog,
	                &(SymbolFrame){ .file = frame->declared_file, .line = frame->declared_line });
}

/* Macros count as the function that expands them. The wrappers of a method with keywords give way
 * to its body. An inlined instruction that has no line, and so may be any of several methods,
 * counts as its caller's. */
static void rename_frames(CodeNamer *namer, uint64_t address, GArray *frames)
{
	JuliaCode *code = (JuliaCode *)namer;
	const JuliaSymbol *symbol = address_search_range(code->symbols, address);
	if (!symbol || symbol->is_wrapper)
		return;
	const JuliaFacts *known = julia_code_facts(code, symbol), none = { 0 };
	const JuliaFacts *facts = known ? known : &none;
	g_autoptr(GArray) found = g_array_copy(frames);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(JuliaPlace));
	JuliaMethod caller = { 0 };

	g_array_set_size(frames, 0);
	for (guint left = found->len; left > 0;) {
		const SymbolFrame *frame = &g_array_index(found, SymbolFrame, left - 1);
		JuliaMethod method = find_method(code->catalog, facts, frame, frames->len > 0);
		bool is_unclear = frame->line == 0 && method.line == 0 &&
		                  julia_catalog_has_namesake(code->catalog, &method);

		g_array_set_size(places, 0);
		do {
			JuliaPlace place = place_of(code->catalog, &g_array_index(found, SymbolFrame, --left));
			g_array_append_val(places, place);
		} while (left > 0 && strcmp(g_array_index(found, SymbolFrame, left - 1).function,
		                            MACRO_EXPANSION) == 0);
		if (strcmp(method.name, JULIA_TOP_LEVEL) == 0)
			method.file = julia_correct_top_level(code->catalog, facts->statement,
			                                      declared_place(code->catalog, frame), places);
		SymbolFrame shown = julia_shown_frame(code->catalog, &method, places);

		if (frames->len > 0 &&
		    (is_unclear || julia_catalog_has_keyword_body(code->catalog, &method)))
			continue;
		if (julia_passes_keywords_to(&caller, &method))
			g_array_index(frames, SymbolFrame, 0) = shown;
		else
			g_array_prepend_val(frames, shown);
		caller = method;
	}
}

void julia_code_set_facts(JuliaCode *code, const JuliaSymbol *symbol, JuliaFacts facts)
{
	JuliaFacts *copy = g_memdup2(&facts, sizeof facts);

	if (!atomic_compare_exchange_strong(facts_of(code, symbol), &(JuliaFacts *){ NULL }, copy))
		g_free(copy);
}

static void code_free(CodeNamer *namer)
{
	JuliaCode *code = (JuliaCode *)namer;

	for (guint i = 0; i < code->symbols->len; i++)
		g_free(code->facts[i]);
	g_free(code->facts);
	g_array_unref(code->symbols);
	julia_catalog_unref(code->catalog);
	g_free(code);
}

JuliaCode *julia_code_of(Module *module, JuliaCatalog *catalog, Module *process)
{
	if (module->namer)
		return (JuliaCode *)module->namer;
	JuliaCode *code = g_new(JuliaCode, 1);

	*code = (JuliaCode){ { rename_frames, code_free, process },
		                 julia_catalog_ref(catalog),
		                 .symbols = julia_list_symbols(module->elf) };
	code->facts = g_malloc0_n(code->symbols->len, sizeof *code->facts);
	if (!atomic_compare_exchange_strong(&module->namer, &(CodeNamer *){ NULL }, &code->namer))
		code_free(&code->namer);
	return (JuliaCode *)module->namer;
}
