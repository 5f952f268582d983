/* Gathers what a disassembly will need once the program is gone: the code of each function that
 * has samples, its lines, and the names of what it calls. */
#pragma once

#include "profile/profile.h"
#include "symbols/symbolizer.h"

typedef struct CodeStore CodeStore;

typedef struct {
	uint64_t address;
	GBytes *bytes;
	Outline *outline; /* with only the labels that are new */
} KeptCode;

/* `symbolizer` must outlive the store. */
CodeStore *code_store_new(Symbolizer *symbolizer);
void code_store_free(CodeStore *store);

/* Starts afresh, for another profile. */
void code_store_forget(CodeStore *store);

/* NULL if this piece was read before, or cannot be. */
KeptCode *code_store_read(CodeStore *store, Module *module, uint64_t start, uint64_t end);

/* The code of a generated function, to be saved at `address`. NULL if there is none. */
KeptCode *kept_code_of_generated(const JitFunction *function, uint64_t address);
void kept_code_free(KeptCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeptCode, kept_code_free)

/* For ProfileCode; NULL if there are none. `files` has the id of each of the outline's files. */
GBytes *kept_code_lines(const KeptCode *code, const uint32_t *files);
void kept_code_add(const KeptCode *code, Profile *profile, uint32_t function, uint32_t module,
                   GBytes *lines);
