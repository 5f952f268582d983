/* Turns addresses into functions, inline chains and source lines. For one thread at a time.
 * Files are read by a child process, which the symbolizer starts and waits for by itself. */
#pragma once

#include "module/jitdump/jit_function.h"
#include "module/module.h"
#include "symbols/base/function_list.h"
#include "symbols/base/outline.h"
#include "symbols/base/source_facts.h"

typedef struct Symbolizer Symbolizer;

/* `options` must outlive the symbolizer. */
Symbolizer *symbolizer_new(const SymbolOptions *options);
void symbolizer_free(Symbolizer *symbolizer);

/* Always gives a name: code with no symbol is called module+0xSTART. Results of both functions
 * stay valid until the next call of either. */
Symbol symbolizer_resolve(Symbolizer *symbolizer, CodeAddress place);
SymbolStatus symbolizer_status(Symbolizer *symbolizer, Module *module);

/* The same as symbolizer_resolve, for shared code that was called from `call`. If that tells which
 * twin ran, the result is SHARING_CHOSEN. `caller` is the function that was chosen at `call` in
 * turn, or NULL. */
Symbol symbolizer_resolve_called(Symbolizer *symbolizer, CodeAddress place, CodeAddress call,
                                 const char *caller);

/* What the unit of a Symbol says about a source file; perhaps nothing. The last Symbol
 * stays valid. Free it. */
SourceFacts *symbolizer_source_facts(Symbolizer *symbolizer, Module *module, uint32_t unit,
                                     const char *path);

/* As symbolizer_resolve, for generated code by what a jitdump file had there: `function`, or
 * nothing if that is NULL. */
Symbol symbolizer_resolve_dumped(Symbolizer *symbolizer, CodeAddress place,
                                 const JitFunction *function);

/* The variable at a place in a module's ELF file, as `name` or `name+0xOFFSET`; NULL if there is
 * none. Valid until the next call of any of these functions. */
const char *symbolizer_variable(Symbolizer *symbolizer, CodeAddress place);

/* The lines of the code from `start` to `end`, and the labels of the uint64_t `targets`, unless
 * that is NULL. The module must have an ELF file. It invalidates earlier results. Free it. */
Outline *symbolizer_outline(Symbolizer *symbolizer, Module *module, uint64_t start, uint64_t end,
                            const GArray *targets);

/* All functions that the module's symbol tables name; none if they cannot be read. It reads DWARF
 * only for clang's OpenMP regions, and the last Symbol stays valid. Free it. Demangling is most of
 * its time, so unless `name_filter` is NULL, a C++ name that has none of those words may be left
 * mangled. */
FunctionList *symbolizer_functions(Symbolizer *symbolizer, Module *module,
                                   char *const *name_filter);

/* The names, each once, of the functions that the module's DWARF shows inlined somewhere; of a huge
 * module, those found in 2 s. The last Symbol stays valid. Free it. */
GPtrArray *symbolizer_inlined(Symbolizer *symbolizer, Module *module);
