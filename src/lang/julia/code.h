/* The Julia functions of one module, an image or a compiled object, and how they are named. DWARF
 * gives the inlined calls and lines, and the process the methods. */
#pragma once

#include "lang/julia/catalog.h"
#include "lang/julia/names.h"
#include "symbols/base/symbol.h"

#define JULIA_MODULE_PATH "[julia]"
#define JULIA_TOP_LEVEL "top-level scope"

/* The interned path by which a profile knows a Julia module, or the runtime itself for NULL. */
const char *julia_module_path(const char *module);

/* What was read of a function in the process. */
typedef struct {
	JuliaMethod method;      /* without a name if it has none, as top-level code */
	bool has_listed_calls;   /* the catalog has what it has inlined */
	bool is_catalog_partial; /* but only if that belongs to a function of the program's modules */
} JuliaFacts;

typedef struct {
	CodeNamer namer;
	JuliaCatalog *catalog;
	GArray *symbols;            /* JuliaSymbol */
	JuliaFacts *_Atomic *facts; /* by symbol */
} JuliaCode;

/* Makes it the module's namer, unless it has one. `process` is as in a CodeNamer. */
JuliaCode *julia_code_of(Module *module, JuliaCatalog *catalog, Module *process);

/* NULL until they are set. Processes share an image, and the first to set them wins. */
const JuliaFacts *julia_code_facts(const JuliaCode *code, const JuliaSymbol *symbol);
void julia_code_set_facts(JuliaCode *code, const JuliaSymbol *symbol, JuliaFacts facts);

typedef struct {
	JuliaFile file;
	uint32_t line;
} JuliaPlace;

/* How a method is shown, whose file is a JuliaFile's path. `places` has the JuliaPlace of a
 * statement, if that is known, and then those of the macros that it expands. */
SymbolFrame julia_shown_frame(JuliaCatalog *catalog, const JuliaMethod *method,
                              const GArray *places);

/* Where a macro makes up a top-level statement, as @time does, Julia gives the user's file with a
 * line of the macro's, or with none. This puts the statement's `first` line there. */
void julia_correct_top_level_line(JuliaCatalog *catalog, JuliaPlace first, GArray *places);
