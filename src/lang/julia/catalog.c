#include "lang/julia/catalog.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lang/julia/names.h"

#define SHARE "/share/julia/"

enum {
	SLUG_BYTES = 5,
	/* A statement without a file was typed in, and is taken to be no longer than this. Macros such
	 * as @time and @threads lie further down their files. */
	TYPED_LINES_MOST = 100,
};

struct JuliaCatalog {
	const Module *library;
	char *prefix;  /* under which Julia is installed */
	bool has_base; /* a bundled application lacks its sources */
	GMutex lock;
	GHashTable *files;   /* a compiled name to its JuliaFile */
	GHashTable *methods; /* a shown name without its module to a GArray of JuliaMethod, by path */
	GHashTable *paths_with_modules; /* the set of those with a listed method outside Main */
	GHashTable *macro_calls; /* "PATH:LINE" to the last line of the call that begins there, or 0 */
};

static char *find_prefix(const char *library)
{
	const char *lib = g_strrstr(library, "/lib/"), *lib64 = g_strrstr(library, "/lib64/");
	size_t length = (size_t)MAX(lib ? lib - library : 0, lib64 ? lib64 - library : 0);

	return g_strndup(library, length);
}

/* Takes over `path`. */
static bool has_file(const JuliaCatalog *catalog, char *path)
{
	int fd = module_open_path(catalog->library, path);

	g_free(path);
	return fd >= 0 && close(fd) == 0;
}

static bool is_in_base(const JuliaCatalog *catalog, const char *name)
{
	return has_file(catalog, g_strconcat(catalog->prefix, SHARE "base/", name, NULL));
}

JuliaCatalog *julia_catalog_new(const Module *library)
{
	JuliaCatalog *catalog = g_atomic_rc_box_new0(JuliaCatalog);

	catalog->library = library;
	catalog->prefix = find_prefix(library->path);
	catalog->has_base = is_in_base(catalog, "Base.jl");
	g_mutex_init(&catalog->lock);
	catalog->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	catalog->methods = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	catalog->paths_with_modules = g_hash_table_new(NULL, NULL);
	catalog->macro_calls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return catalog;
}

JuliaCatalog *julia_catalog_ref(JuliaCatalog *catalog)
{
	return g_atomic_rc_box_acquire(catalog);
}

static void catalog_clear(void *data)
{
	JuliaCatalog *catalog = data;

	g_free(catalog->prefix);
	g_mutex_clear(&catalog->lock);
	g_hash_table_unref(catalog->files);
	g_hash_table_unref(catalog->methods);
	g_hash_table_unref(catalog->macro_calls);
	g_hash_table_unref(catalog->paths_with_modules);
}

void julia_catalog_unref(JuliaCatalog *catalog)
{
	if (catalog)
		g_atomic_rc_box_release_full(catalog, catalog_clear);
}

static const char *intern_component(const char *path)
{
	g_autofree char *component = g_strndup(path, strcspn(path, "/"));

	return julia_intern(component);
}

/* `name` goes on from share/julia. */
static JuliaFile own_file(const JuliaCatalog *catalog, const char *name)
{
	g_autofree char *path = g_strconcat(catalog->prefix, SHARE, name, NULL);
	const char *library =
	    g_str_has_prefix(name, "stdlib/") ? strchr(name + strlen("stdlib/"), '/') : NULL;
	const char *module = "Base";

	if (library)
		module = library + 1;
	else if (g_str_has_prefix(name, "Compiler/") || g_str_has_prefix(name, "base/compiler/"))
		module = "Compiler";
	else if (strcmp(name, "base/boot.jl") == 0)
		module = "Core";
	return (JuliaFile){ julia_intern(path), intern_component(module), true };
}

/* A package has the file src/NAME.jl. The package manager installs it in packages/NAME/SLUG, and it
 * is developed in NAME or NAME.jl. */
static const char *find_package(const JuliaCatalog *catalog, const char *path)
{
	const char *sources = g_strrstr(path, "/src/");
	g_autofree char *root = g_strndup(path, sources ? (size_t)(sources - path) : 0);
	g_auto(GStrv) parts = g_strsplit(root, "/", -1);
	guint count = g_strv_length(parts);

	if (count > 3 && strcmp(parts[count - 3], "packages") == 0 &&
	    strlen(parts[count - 1]) == SLUG_BYTES)
		return julia_intern(parts[count - 2]);
	if (count < 2)
		return NULL;
	g_autofree char *name = g_strndup(parts[count - 1], strcspn(parts[count - 1], "."));

	return has_file(catalog, g_strconcat(root, "/src/", name, ".jl", NULL)) ? julia_intern(name)
	                                                                        : NULL;
}

/* Base's files go by relative names, and the rest of Julia's by where they were built. */
static JuliaFile locate_file(const JuliaCatalog *catalog, const char *compiled)
{
	const char *name = g_str_has_prefix(compiled, "./") ? compiled + strlen("./") : compiled;
	const char *shared = g_strrstr(name, SHARE), *parser = strstr(name, "/base/JuliaSyntax/");

	shared = shared ? shared + strlen(SHARE) : "";
	if (g_str_has_prefix(shared, "stdlib/v1.") || g_str_has_prefix(shared, "Compiler/") ||
	    g_str_has_prefix(shared, "base/"))
		return own_file(catalog, shared);
	if (parser)
		return own_file(catalog, parser + 1);
	if (*name != '/' && g_str_has_suffix(name, ".jl") &&
	    (!catalog->has_base || is_in_base(catalog, name))) {
		g_autofree char *in_base = g_strconcat("base/", name, NULL);
		return own_file(catalog, in_base);
	}
	return (JuliaFile){ julia_intern(name), find_package(catalog, name), false };
}

JuliaFile julia_catalog_file(JuliaCatalog *catalog, const char *compiled)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	JuliaFile *file = g_hash_table_lookup(catalog->files, compiled);

	if (!file) {
		file = g_new(JuliaFile, 1);
		*file = locate_file(catalog, compiled);
		g_hash_table_insert(catalog->files, g_strdup(compiled), file);
	}
	return *file;
}

/* By its indentation. 0 unless a macro call begins at line `first`. */
static uint32_t find_macro_call_end(FILE *file, uint32_t first)
{
	g_autofree char *text = NULL;
	size_t capacity = 0, indent = 0;
	uint32_t last = 0;

	for (uint32_t at = 1; getline(&text, &capacity, file) > 0; at++) {
		size_t spaces = strspn(text, " \t");
		const char *code = text + spaces;
		bool goes_on = spaces > indent || strchr("#)]\r\n", *code) || g_str_has_prefix(code, "end");

		if (at < first)
			continue;
		if (at == first ? code[strcspn(code, "@ (=#\"")] != '@' : !goes_on)
			break;
		indent = at == first ? spaces : indent;
		last = at;
	}
	return last;
}

bool julia_catalog_is_outside_macro_call(JuliaCatalog *catalog, const char *path, uint32_t first,
                                         uint32_t line)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	g_autofree char *key = g_strdup_printf("%s:%u", path, first);
	void *found = NULL;

	if (!g_hash_table_lookup_extended(catalog->macro_calls, key, NULL, &found)) {
		int fd = *path == '/' ? module_open_path(catalog->library, path) : -1;
		FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;

		found =
		    GUINT_TO_POINTER(file ? find_macro_call_end(file, first) : first + TYPED_LINES_MOST);
		g_hash_table_insert(catalog->macro_calls, g_steal_pointer(&key), found);
		if (file)
			fclose(file);
	}
	return found && (line < first || line > GPOINTER_TO_UINT(found));
}

static GArray *namesakes_of(JuliaCatalog *catalog, const char *name)
{
	void *key = (void *)(uintptr_t)julia_shown_name(name, NULL);
	GArray *methods = g_hash_table_lookup(catalog->methods, key);

	if (!methods) {
		methods = g_array_new(FALSE, FALSE, sizeof(JuliaMethod));
		g_hash_table_insert(catalog->methods, key, methods);
	}
	return methods;
}

void julia_catalog_add(JuliaCatalog *catalog, const JuliaMethod *method)
{
	JuliaMethod added = *method;

	added.file = julia_catalog_file(catalog, method->file).path;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	GArray *methods = namesakes_of(catalog, added.name);

	for (guint i = 0; i < methods->len; i++) {
		const JuliaMethod *known = &g_array_index(methods, JuliaMethod, i);
		if (known->name == added.name && known->file == added.file && known->line == added.line &&
		    known->module == added.module)
			return;
	}
	g_array_append_val(methods, added);
	if (strcmp(added.module, "Main") != 0)
		g_hash_table_add(catalog->paths_with_modules, (void *)(uintptr_t)added.file);
}

bool julia_catalog_is_all_in_main(JuliaCatalog *catalog, const char *path)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);

	return !g_hash_table_contains(catalog->paths_with_modules, path);
}

bool julia_catalog_has_namesake(JuliaCatalog *catalog, const JuliaMethod *method)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	const GArray *methods = namesakes_of(catalog, method->name);

	for (guint i = 0; i < methods->len; i++) {
		const JuliaMethod *known = &g_array_index(methods, JuliaMethod, i);
		if (known->name == method->name && known->file == method->file)
			return true;
	}
	return false;
}

bool julia_catalog_find(JuliaCatalog *catalog, const char *name, const char *path, uint32_t line,
                        JuliaMethod *method)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	const GArray *methods = namesakes_of(catalog, name);
	JuliaMethod best = { 0 };

	for (guint i = 0; i < methods->len; i++) {
		const JuliaMethod *known = &g_array_index(methods, JuliaMethod, i);
		if (known->name != name || known->file != path ||
		    (line > 0 && (known->line > line || known->line < best.line)))
			continue;
		if (!best.name || (line > 0 && known->line > best.line)) {
			best = *known;
			continue;
		}
		best.module = best.module == known->module ? best.module : NULL;
		best.line = best.line == known->line ? best.line : 0;
	}
	if (best.module)
		*method = best;
	return best.module;
}

bool julia_catalog_has_keyword_body(JuliaCatalog *catalog, const JuliaMethod *method)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catalog->lock);
	const GArray *methods = namesakes_of(catalog, method->name);

	for (guint i = 0; i < methods->len; i++)
		if (julia_passes_keywords_to(method, &g_array_index(methods, JuliaMethod, i)))
			return true;
	return false;
}
