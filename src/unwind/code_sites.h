/* What generated code says about the frame at each of its instructions that a walk has met. That is
 * worked out once, and again if the code around the instruction changes. */
#pragma once

#include "arch/code_exit.h"
#include "unwind/code_cache.h"

typedef struct {
	CodeAddress place;
	FrameExit exit;
	bool follows_call;
	bool is_replacement; /* see code_is_replacement */

	/* From arch/code_prologue.h, once code_sites_look_back was called. */
	bool has_looked_back;
	int32_t fp_offset;
	uint64_t possible_depths;

	/* Private. */
	int64_t checked_ns; /* when the code last had this checksum */
	int64_t changed_ns; /* when code with another frame was last found to have come here */
	uint32_t checksum;
} CodeSite;

typedef struct CodeSites CodeSites;

CodeSites *code_sites_new(void);
void code_sites_free(CodeSites *sites);

/* Bounds the memory used. This is the only call that frees sites. */
void code_sites_trim(CodeSites *sites);

/* NULL unless `pc` is in generated code that could be read, and that is not seen to have replaced
 * other code since the sample. `is_in_call` for a return address. */
CodeSite *code_sites_find(CodeSites *sites, const CodeSource *source, uint64_t pc, bool is_in_call);

/* Few sites need this, and it is slow. */
void code_sites_look_back(CodeSites *sites, const CodeSource *source, CodeSite *site);
