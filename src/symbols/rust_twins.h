/* When rustc folds a private function, it leaves neither a symbol nor DWARF of it. The source still
 * shows such a twin if it is a copy of the survivor, in the same file. */
#pragma once

#include "symbols/symbolizer.h"

typedef struct RustTwins RustTwins;

/* `symbolizer` must outlive the result. */
RustTwins *rust_twins_new(Symbolizer *symbolizer);
void rust_twins_free(RustTwins *twins);

/* The shared name for a Rust function whose declaration is in `source`, or NULL if it has no such
 * twin. It lives as long as `twins`. The symbolizer's last Symbol stays valid. */
const char *rust_twins_name(RustTwins *twins, Module *module, const SymbolFrame *function,
                            GBytes *source);
