#include "record/borrowed_callers.h"

/* Stops come as often as the timer's samples, but most may skid out of the growth. If none lands
 * there any more, stacks are incomplete rather than stale. */
enum { LOANS_MOST = 48 };

void borrowed_callers_clear(BorrowedCallers *borrowed)
{
	for (size_t i = 0; i < G_N_ELEMENTS(borrowed->lenders); i++)
		g_clear_pointer(&borrowed->lenders[i].callers, g_array_unref);
}

static void keep(CallerLender *lender, pid_t tid, const CallChain *chain)
{
	GArray *callers = lender->callers ?: g_array_new(FALSE, FALSE, sizeof(ChainFrame));

	g_array_append_vals(g_array_set_size(callers, 0), call_chain_at(chain, chain->task_depth),
	                    chain->frames->len - chain->task_depth);
	*lender = (CallerLender){ tid, callers, LOANS_MOST };
}

/* After an exec, the callers are of another module. */
static void lend(CallerLender *lender, CallChain *chain)
{
	const Module *module = call_chain_at(chain, chain->frames->len - 1)->place.module;
	if (lender->loans_left == 0 ||
	    g_array_index(lender->callers, ChainFrame, 0).place.module != module)
		return;

	lender->loans_left--;
	g_array_append_vals(chain->frames, lender->callers->data, lender->callers->len);
	chain->end = CHAIN_WHOLE;
}

void borrowed_callers_apply(BorrowedCallers *borrowed, const Capture *capture)
{
	pid_t tid = capture->thread->tid;
	CallerLender *lender = &borrowed->lenders[(uint32_t)tid % G_N_ELEMENTS(borrowed->lenders)];
	CallChain *chain = capture->chain;

	if (capture->kind == CAPTURE_TIMER && chain->end == CHAIN_NEEDS_TASK && lender->tid == tid)
		lend(lender, chain);
	else if (capture->kind == CAPTURE_OBSERVATION && capture->observation.kind == OBSERVED_USAGE &&
	         chain->end == CHAIN_WHOLE && chain->task_depth > 0)
		keep(lender, tid, chain);
}
