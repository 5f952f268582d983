/* When gcc folds a function and then clones or inlines the survivor, the twin leaves no symbol. It
 * does leave an orphan: a definition that has no code or symbol and was not inlined. Nothing links
 * that to the survivor, so it is taken for a twin if it has the same parameters and variables. */
#pragma once

#include "symbols/dwarf/function_names.h"
#include "symbols/elf/symbol_table.h"

typedef struct Orphans Orphans;

/* The arguments must outlive the result. */
Orphans *orphans_new(FunctionNames *names, SymbolTable *table);
void orphans_free(Orphans *orphans);

/* Offers a function's entry that has no code. Offer all of a unit's before asking about any. */
void orphans_offer(Orphans *orphans, CompileUnit *unit, const DieCursor *cursor, uint64_t offset);

/* The DieRefs of the twins of a function that was cloned or inlined; NULL if there are none.
 * `abstract` is the entry that its copies refer to. */
const GArray *orphans_like(Orphans *orphans, DieRef abstract);

/* A name for the function and those twins; NULL if there are none. */
const FunctionName *orphans_shared_name(Orphans *orphans, DieRef abstract);
