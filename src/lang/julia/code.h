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

typedef struct {
	JuliaFile file;
	uint32_t line;
} JuliaPlace;

/* What was read of a function in the process. */
typedef struct {
	JuliaMethod method;      /* without a name if it has none, as top-level code */
	bool has_listed_calls;   /* the catalog has what it has inlined */
	bool is_catalog_partial; /* but for most of Julia's own methods */
	JuliaPlace statement;    /* of top-level code, as for julia_correct_top_level */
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

/* How a method is shown, whose file is a JuliaFile's path. `places` has the JuliaPlace of a
 * statement, if that is known, and then those of the macros that it expands. */
SymbolFrame julia_shown_frame(JuliaCatalog *catalog, const JuliaMethod *method,
                              const GArray *places);

/* Top-level code with a macro, such as @time, may have the macro's file, the macro's line, both or
 * no line at all as the first of its `places`, of which there must be one. This puts the statement
 * there: where it begins if that is known, else the `first` place of its code. Returns the path. */
const char *julia_correct_top_level(JuliaCatalog *catalog, JuliaPlace statement, JuliaPlace first,
                                    GArray *places);
