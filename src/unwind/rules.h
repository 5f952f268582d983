/* libunwind's register states, cached by link-time address so that every process shares them. */
#pragma once

#include <libunwind.h>

#include "arch/code_exit.h"
#include "arch/code_patterns.h"
#include "module/module.h"

/* What a function of Go does to the stack. */
typedef enum {
	GO_PLAIN,
	GO_SCHEDULER, /* its callees may have given the thread another goroutine */
	GO_OUTERMOST,
	/* The rest can have their caller on another stack. */
	GO_LEAVES_TASK, /* it starts afresh on another stack, and does not come back */
	GO_GROWS_STACK,
	GO_CALLS_BACK, /* from C code on the system stack, to Go code on the goroutine's */
	GO_CALLS_C,
	GO_SETS_SP,
} GoRole;

/* How to unwind from one address, and what its code says about the frame. */
typedef struct {
	void *state;         /* for unw_apply_reg_state; NULL if no table describes the address */
	bool signal_frame;   /* the next frame was interrupted here, and made no call */
	bool is_fake_return; /* the next byte begins a function, yet no call ends here (makecontext) */
	bool is_stub;        /* a PLT stub starts here */
	CallKind call;       /* that ends here; code that cannot be read is taken on trust */
	int64_t call_distance; /* of a direct call's target, from the next byte */

	FrameExit *epilogue; /* if it has a state, and the code from here runs straight to an exit */

	bool is_go; /* then this is from Go's own table: */
	struct {
		GoRole role;
		int32_t depth;  /* bytes from SP up to the return address; -1 if the table does not say */
		uint64_t start; /* of the function */
	} go;

	/* Filled in when a step first needs them. */
	bool fp_searched;
	int32_t fp_offset; /* FP less SP; -1 if it is not constant */
	uint64_t exit_pc;  /* what `exit` is for: this address, or the next one in a caller */
	FrameExit *exit;
} UnwindRule;

/* Whether the next byte can be a return address. */
static inline bool rules_is_return_site(const UnwindRule *rule)
{
	return rule->call != CALL_NONE || rule->signal_frame || rule->is_fake_return;
}

static inline bool rules_may_switch_stacks(const UnwindRule *rule)
{
	return rule->is_go && rule->go.role >= GO_LEAVES_TASK;
}

typedef struct UnwindRules UnwindRules;

UnwindRules *rules_new(void);
void rules_free(UnwindRules *rules);

/* Never NULL, and valid as long as `rules`. */
UnwindRule *rules_find(UnwindRules *rules, CodeAddress place);

/* Steps a cursor by a range that is about to be freed, and so caches nothing. False unless that
 * leads to a caller. */
bool rules_apply_once(UnwindRules *rules, const CfiRange *range, uint64_t address,
                      unw_cursor_t *cursor);

/* A state's DWARF expressions lie at addresses that no process can have. Whoever applies one must
 * let this serve those reads; it returns false for any other address. */
bool rules_read(const UnwindRules *rules, uint64_t address, unw_word_t *value);

/* libunwind-ptrace's accessors, less those that search a process for unwind information. */
unw_accessors_t rules_base_accessors(void);
