#include "symbols/dwarf/function_names.h"

#include <dwarf.h>

#include "module/address_search.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"

/* Damaged references can form cycles. */
enum { ORIGINS_MAX = 16, SCOPES_MAX = 64 };

struct FunctionNames {
	GHashTable *names;    /* DieRef to FunctionName */
	GHashTable *children; /* DieRef to a GArray of the offsets of that entry's children */
};

static void function_name_free(void *data)
{
	g_free(((FunctionName *)data)->name);
	g_free(data);
}

FunctionNames *function_names_new(void)
{
	FunctionNames *names = g_new(FunctionNames, 1);

	names->names = g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, function_name_free);
	names->children =
	    g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, (GDestroyNotify)g_array_unref);
	return names;
}

void function_names_free(FunctionNames *names)
{
	if (!names)
		return;
	g_hash_table_unref(names->names);
	g_hash_table_unref(names->children);
	g_free(names);
}

/* What a chain of entries says together: a copy, its abstract origin, and its declaration. */
typedef struct {
	unsigned tag;
	const char *name;
	const char *linkage_name;
	bool external, artificial;
	uint64_t line;
	DieValue file;
	CompileUnit *file_unit; /* whose table the file's number is in */
	DieRef last;            /* the entry that lies within the function's scope */
} Description;

static Description describe(DieRef entry)
{
	Description found = { .last = entry };
	Die die;

	for (int i = 0; i < ORIGINS_MAX && entry.unit; i++) {
		if (!dwarf_reader_entry(entry.unit->list->reader, entry.offset, &die))
			break;
		found.tag = die.tag;
		found.name = found.name ? found.name : die.name;
		found.linkage_name = found.linkage_name ? found.linkage_name : die.linkage_name;
		found.external |= die.external.number != 0;
		found.artificial |= die.artificial.number != 0;
		found.line = found.line ? found.line : die.decl_line.number;
		if (!found.file_unit && die.decl_file.kind != VALUE_ABSENT) {
			found.file = die.decl_file;
			found.file_unit = entry.unit;
		}
		found.last = entry;
		entry = compile_unit_follow(entry.unit, die.origin);
	}
	return found;
}

static SourceLine declared_at(const Description *description)
{
	if (!description->file_unit)
		return (SourceLine){ NULL, 0 };
	return line_table_place(compile_unit_lines(description->file_unit), description->file,
	                        description->line);
}

static bool note_child(G_GNUC_UNUSED const DieCursor *cursor, uint64_t offset,
                       G_GNUC_UNUSED unsigned tag, G_GNUC_UNUSED unsigned depth, void *children)
{
	g_array_append_val((GArray *)children, offset);
	return false;
}

static GArray *children_of(FunctionNames *names, DieRef parent)
{
	GArray *children = g_hash_table_lookup(names->children, &parent);

	if (!children) {
		children = g_array_new(FALSE, FALSE, sizeof(uint64_t));
		dwarf_reader_walk(parent.unit->list->reader, parent.offset, note_child, children);
		g_hash_table_insert(names->children, g_memdup2(&parent, sizeof parent), children);
	}
	return children;
}

/* Entries have no link to their parent, so this descends from the root. False at the top level. */
static bool find_scope(FunctionNames *names, DieRef entry, Description *scope)
{
	DieRef parent = { entry.unit, entry.unit->header.root.offset };

	for (int depth = 0; depth < SCOPES_MAX; depth++) {
		const uint64_t *child = address_search_last(children_of(names, parent), entry.offset);
		if (!child || (*child == entry.offset && depth == 0))
			return false;
		if (*child == entry.offset) {
			*scope = describe(parent);
			return true;
		}
		parent.offset = *child;
	}
	return false;
}

static bool is_call_operator(const char *name)
{
	return name && g_str_has_prefix(name, "operator()");
}

static bool is_openmp(const Description *function)
{
	const char *symbol = function->linkage_name ? function->linkage_name : function->name;

	return symbol && openmp_symbol_parse(symbol).role;
}

/* NULL for a scope that adds nothing to a name. */
static const char *scope_label(const Description *scope, const char *member)
{
	if (is_openmp(scope))
		return NULL;
	if (scope->name || scope->tag == DW_TAG_lexical_block || scope->tag == DW_TAG_subprogram)
		return scope->name;
	if (scope->tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	return is_call_operator(member) ? "{lambda}" : "{unnamed type}";
}

static char *qualified_name(FunctionNames *names, const Description *function, const char *glue)
{
	GString *name = g_string_new(function->name);
	Description scope = *function;

	for (int i = 0; i < SCOPES_MAX && find_scope(names, scope.last, &scope); i++) {
		/* A mangled name already has the scopes further out. */
		g_autofree char *whole = scope.linkage_name ? symbol_demangle(scope.linkage_name) : NULL;
		const char *label = whole ? whole : scope_label(&scope, name->str);
		if (label)
			g_string_prepend(g_string_prepend(name, glue), label);
		if (whole)
			break;
	}
	return g_string_free(name, FALSE);
}

/* Go's names are qualified already, as are those that compilers make up. */
static bool is_qualified(const char *name)
{
	return name[strcspn(name, ".<")] == '.';
}

/* The type of an entry. The result's unit is NULL if it has none. */
static DieRef type_of(DieRef entry)
{
	Die die;

	return entry.unit && dwarf_reader_entry(entry.unit->list->reader, entry.offset, &die)
	           ? compile_unit_follow(entry.unit, die.type)
	           : (DieRef){ 0 };
}

/* gcc gives a coroutine's body only the coroutine's bare name. What tells it is its one parameter,
 * which points to the frame. False for any other function. */
static bool name_coroutine_body(FunctionNames *names, const Description *function,
                                FunctionName *result)
{
	if (!function->artificial || function->linkage_name ||
	    compile_unit_language(function->last.unit) != LANGUAGE_CXX)
		return false;
	const GArray *children = children_of(names, function->last);
	DieRef parameter = { children->len ? function->last.unit : NULL,
		                 children->len ? g_array_index(children, uint64_t, 0) : 0 };
	Description frame = describe(type_of(type_of(parameter)));

	result->name = frame.name ? symbol_demangle_coroutine_frame(frame.name) : NULL;
	if (result->name)
		result->declared = declared_at(&frame);
	return result->name;
}

static const FunctionName *find_openmp_parent(FunctionNames *names, const Description *function)
{
	Description scope = *function;

	for (int i = 0; i < SCOPES_MAX && find_scope(names, scope.last, &scope); i++)
		if (scope.tag == DW_TAG_subprogram && !is_openmp(&scope))
			return function_names_get(names, scope.last);
	return NULL;
}

/* `result` already has the place of the declaration, if that is wanted. */
static void build_name(FunctionNames *names, const Description *function, FunctionName *result)
{
	SourceLanguage language = compile_unit_language(function->last.unit);
	const char *symbol = function->linkage_name ? function->linkage_name : function->name;

	result->name = symbol ? symbol_demangle(symbol) : NULL;
	if (result->name || !symbol)
		return;
	if (!function->name)
		result->name = g_strndup(symbol, symbol_base_length(symbol));
	else if (language == LANGUAGE_C || is_qualified(function->name))
		result->name = g_strdup(function->name);
	else
		result->name = qualified_name(names, function, language == LANGUAGE_D ? "." : "::");
	result->symbol = function->external ? symbol : NULL;
	result->partial = language == LANGUAGE_CXX && !result->declared.file &&
	                  g_strcmp0(result->name, function->name) == 0;
}

static void name_function(FunctionNames *names, DieRef entry, FunctionName *result)
{
	Description function = describe(entry), scope;

	if (name_coroutine_body(names, &function, result))
		return;
	result->declared = declared_at(&function);
	result->is_openmp = is_openmp(&function);
	result->openmp_parent = result->is_openmp ? find_openmp_parent(names, &function) : NULL;
	/* gcc gives a lambda's place only to its type. */
	if (!result->declared.file && is_call_operator(function.name) &&
	    find_scope(names, function.last, &scope) && !scope.name)
		result->declared = declared_at(&scope);
	build_name(names, &function, result);
}

FunctionName function_names_get_brief(FunctionNames *names, DieRef entry, GHashTable *seen)
{
	Description function = describe(entry);
	FunctionName result = { 0 };

	if (!function.linkage_name || g_hash_table_add(seen, (void *)(uintptr_t)function.linkage_name))
		build_name(names, &function, &result);
	return result;
}

const FunctionName *function_names_get(FunctionNames *names, DieRef entry)
{
	FunctionName *name = g_hash_table_lookup(names->names, &entry);

	if (!name) {
		name = g_new0(FunctionName, 1);
		g_hash_table_insert(names->names, g_memdup2(&entry, sizeof entry), name);
		name_function(names, entry, name);
	}
	return name;
}
