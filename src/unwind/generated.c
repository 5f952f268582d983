#include "unwind/generated.h"

#include "unwind/inference.h"
#include "unwind/jit_table.h"

enum {
	RECORD_BYTES = 2 * WORD_BYTES, /* of a frame record: the caller's FP and the return address */
	FRAMELESS_WORDS_MOST = 32,
	FRAMELESS_CALLERS_MOST = 4,
};

/* The cursor's frame. */
typedef struct {
	StackWalk *walk;
	CodeSource source;
	CodeSite *site;
	uint64_t sp;
} GeneratedFrame;

static const CodeSite *look_back(const GeneratedFrame *frame, CodeSite *site)
{
	code_sites_look_back(frame->walk->sites, &frame->source, site);
	return site;
}

/* The site that the word at `slot` would return to, if a call in generated code can have put it
 * there. */
static CodeSite *find_return_site(const GeneratedFrame *frame, uint64_t slot)
{
	uint64_t address = 0;
	CodeSite *site = walk_read(frame->walk, slot, &address)
	                     ? code_sites_find(frame->walk->sites, &frame->source, address)
	                     : NULL;

	return site && site->follows_call ? site : NULL;
}

/* Whether the word at `slot` returns to the frame that `fp` marks, perhaps through a few callers
 * that leave FP alone. */
static bool returns_to_frame(const GeneratedFrame *frame, uint64_t slot, uint64_t fp)
{
	for (int i = 0; i < FRAMELESS_CALLERS_MOST && slot < fp; i++) {
		CodeSite *caller = find_return_site(frame, slot);
		uint64_t sp = slot + WORD_BYTES;
		if (!caller)
			return false;
		int32_t depth = frame_exit_slot(&caller->exit, REGISTER_PC);
		int32_t fp_slot = frame_exit_slot(&caller->exit, REGISTER_FP);
		if (depth >= 0 && fp_slot < 0) {
			slot = sp + (uint64_t)depth;
			continue;
		}
		return (fp_slot >= 0 && sp + (uint64_t)fp_slot == fp) ||
		       (look_back(frame, caller)->fp_offset >= 0 && sp + (uint64_t)caller->fp_offset == fp);
	}
	return false;
}

/* A dispatch stub, or a function that only throws, has neither a return nor a frame record, so that
 * FP would skip its caller. The stack may also hold stale return addresses, but the code cannot
 * have pushed just the words below one of those. */
static bool step_out_of_frameless(const GeneratedFrame *frame, uint64_t fp)
{
	for (uint64_t words = 0; words < FRAMELESS_WORDS_MOST; words++) {
		uint64_t slot = frame->sp + words * WORD_BYTES;
		if (returns_to_frame(frame, slot, fp) &&
		    (look_back(frame, frame->site)->possible_depths >> words & 1))
			return inference_return_from(frame->walk, slot, 0) == STEP_MADE;
	}
	return false;
}

/* The method's caller is in the record of the replaced frame, which starts just above this one's.
 */
static StepResult step_out_of_replacement(const GeneratedFrame *frame, uint64_t fp)
{
	StackWalk *walk = frame->walk;
	CodeSite *replaced = find_return_site(frame, fp + WORD_BYTES);
	if (!replaced || look_back(frame, replaced)->fp_offset < 0)
		return STEP_FAILED;
	uint64_t record = fp + RECORD_BYTES + (uint64_t)replaced->fp_offset;
	uint64_t copy = 0, saved_fp = 0;

	if (!walk_read(walk, fp, &copy) || !walk_read(walk, record, &saved_fp) || copy != saved_fp)
		return STEP_FAILED;
	return inference_return_from(walk, record + WORD_BYTES, record);
}

static StepResult step_without_exit(const GeneratedFrame *frame, CodeAddress place)
{
	StackWalk *walk = frame->walk;
	uint64_t fp = 0;

	if (!walk_register(walk, REGISTER_FP, &fp))
		return STEP_FAILED;
	if (frame->site->is_replacement)
		return step_out_of_replacement(frame, fp);
	if (step_out_of_frameless(frame, fp))
		return STEP_MADE;
	walk->failure = CHAIN_BROKEN;
	/* Java moves the return address down to make room for an interpreted method's arguments. */
	walk->inexact_sp = fp + RECORD_BYTES;
	return inference_follow_fp(walk, place, frame->sp);
}

/* Whether the site's exit holds for this frame. */
static bool can_take_exit(const GeneratedFrame *frame, bool is_interrupted)
{
	const CodeSite *site = frame->site;

	/* An interpreter pushes return addresses of its own, to code that first sets SP. */
	if (!is_interrupted && !site->follows_call)
		return false;
	return frame->sp != frame->walk->inexact_sp || site->is_replacement ||
	       frame_exit_slot(&site->exit, REGISTER_FP) < 0;
}

StepResult generated_step(StackWalk *walk, CodeAddress place, uint64_t pc)
{
	const Maps *latest = walk->maps->after ? walk->maps->after : walk->maps->before;
	GeneratedFrame frame = { walk, .source = { walk->maps, latest->tid, walk->time_ns } };

	frame.site = code_sites_find(walk->sites, &frame.source, pc);
	/* The process is gone, or the sample may be from before the code was replaced. */
	if (!frame.site || (walk->snapshot && frame.site->changed_ns > walk->time_ns))
		return jit_table_step(walk, &frame.source, place) ? STEP_MADE : STEP_FAILED;
	walk_register(walk, REGISTER_SP, &frame.sp);
	if (can_take_exit(&frame, place.address == pc) &&
	    inference_take_exit(walk, &frame.site->exit) == STEP_MADE)
		return STEP_MADE;
	return jit_table_step(walk, &frame.source, place) ? STEP_MADE
	                                                  : step_without_exit(&frame, place);
}
