/* What is known of a process's methods and source files, for naming code once the process may be
 * gone. For any thread. Strings are interned. */
#pragma once

#include "lang/julia/heap.h"

typedef struct JuliaCatalog JuliaCatalog;

/* `library` is one of Julia's, and tells where that is installed. */
JuliaCatalog *julia_catalog_new(const Module *library);
JuliaCatalog *julia_catalog_ref(JuliaCatalog *catalog);
void julia_catalog_unref(JuliaCatalog *catalog);

typedef struct {
	const char *path;   /* where it is; Julia's own files were compiled elsewhere */
	const char *module; /* that of its package, or of a part of Julia; else NULL */
	bool is_julias;     /* Base, the compiler or the standard library */
} JuliaFile;

/* For a file's name as a method or DWARF has it. */
JuliaFile julia_catalog_file(JuliaCatalog *catalog, const char *compiled);

/* Whether the file has a macro call at line `first` that, by its indentation, does not reach
 * `line`. If the file cannot be read, whether `line` is far from `first`. */
bool julia_catalog_is_outside_macro_call(JuliaCatalog *catalog, const char *path, uint32_t first,
                                         uint32_t line);

/* Lists a method that may have been inlined. A search is right only if the methods of one name in
 * one file are all listed, or at least the one that is sought. */
void julia_catalog_add(JuliaCatalog *catalog, const JuliaMethod *method);

/* The listed method of that name that begins last at or before the line. False if there is none, or
 * if those of several modules fit. Line 0 fits any, and if that is several, the result's line is 0.
 */
bool julia_catalog_find(JuliaCatalog *catalog, const char *name, const char *path, uint32_t line,
                        JuliaMethod *method);

/* Whether any method of that name is listed in that file. */
bool julia_catalog_has_namesake(JuliaCatalog *catalog, const JuliaMethod *method);

/* Whether the file has no listed method of a module other than Main. */
bool julia_catalog_is_all_in_main(JuliaCatalog *catalog, const char *path);

/* Whether a method that was found only passes keywords on to its body. */
bool julia_catalog_has_keyword_body(JuliaCatalog *catalog, const JuliaMethod *method);
