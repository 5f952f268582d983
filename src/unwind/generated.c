#include "unwind/generated.h"

#include "arch/code_prologue.h"
#include "unwind/inference.h"
#include "unwind/jit_table.h"

enum {
	RECORD_BYTES = 2 * WORD_BYTES, /* of a frame record: the caller's FP and the return address */
	FRAMELESS_WORDS_MOST = 32,
	FRAMELESS_CALLERS_MOST = 4,
	UNSEEN_FRAME_MAX_BYTES = 2048,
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

static bool holds_code_address(StackWalk *walk, uint64_t slot)
{
	uint64_t word = 0;

	return walk_read(walk, slot, &word) && walk_locate(walk, word).module;
}

/* The site that the word at `slot` would return to, if a call in generated code can have put it
 * there. */
static CodeSite *find_return_site(const GeneratedFrame *frame, uint64_t slot)
{
	uint64_t address = 0;
	CodeSite *site = walk_read(frame->walk, slot, &address)
	                     ? code_sites_find(frame->walk->sites, &frame->source, address, true)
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

/* Whether a call can have left the word at `slot`, as far as its code can be seen. */
static bool may_be_return_address(const GeneratedFrame *frame, uint64_t slot)
{
	StackWalk *walk = frame->walk;
	uint64_t address = 0;
	if (slot % CALL_ALIGNMENT != WORD_BYTES || !walk_read(walk, slot, &address))
		return false;
	const CodeSite *site = code_sites_find(walk->sites, &frame->source, address, true);
	CodeAddress caller = walk_locate(walk, address - 1);

	return site ? site->follows_call
	            : caller.module && rules_is_return_site(rules_find(walk->rules, caller));
}

/* A dispatch stub, or a function that only throws, has neither a return nor a frame record, so that
 * FP would skip its caller. Returns how many words may be the return address of such a frame, and
 * sets `slot` to the last. Few stale ones pass, since the code must be able to push just the words
 * below. */
static int find_frameless_slots(const GeneratedFrame *frame, uint64_t fp, uint64_t *slot)
{
	int count = 0;

	for (uint64_t words = 0, at = frame->sp; words < FRAMELESS_WORDS_MOST && at != fp;
	     words++, at += WORD_BYTES) {
		if (!may_be_return_address(frame, at) ||
		    look_back(frame, frame->site)->fp_offset != FP_NOT_SET ||
		    !(frame->site->possible_depths >> words & 1))
			continue;
		*slot = at;
		if (returns_to_frame(frame, at, fp))
			return 1;
		count++;
	}
	/* Unless FP is seen to be a caller's, a record there may as well be this frame's own. */
	return count > 0 && fp >= frame->sp && holds_code_address(frame->walk, fp + WORD_BYTES)
	           ? count + 1
	           : count;
}

/* The method's caller is in the record of the replaced frame, which lies just above this one. */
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

static StepResult step_by_record(const GeneratedFrame *frame, CodeAddress place, uint64_t fp)
{
	/* Java moves the return address down to make room for an interpreted method's arguments. */
	frame->walk->inexact_sp = fp + RECORD_BYTES;
	return inference_follow_fp(frame->walk, place, frame->sp);
}

static StepResult step_without_exit(const GeneratedFrame *frame, CodeAddress place)
{
	StackWalk *walk = frame->walk;
	uint64_t fp = 0;

	if (!walk_register(walk, REGISTER_FP, &fp))
		return STEP_FAILED;
	if (frame->site->is_replacement)
		return step_out_of_replacement(frame, fp);
	uint64_t slot = 0;
	int candidates = find_frameless_slots(frame, fp, &slot);

	walk->failure = CHAIN_BROKEN;
	if (candidates > 0)
		return candidates == 1 ? inference_return_from(walk, slot, 0) : STEP_FAILED;
	return step_by_record(frame, place, fp);
}

/* Whether the record at `fp` may be an on-stack replacement's copy of one further up. */
static bool may_be_copy(StackWalk *walk, uint64_t fp)
{
	uint64_t saved_fp = 0, word = 0;

	walk_read(walk, fp, &saved_fp);
	for (uint64_t slot = fp + RECORD_BYTES;
	     slot != saved_fp && slot < fp + UNSEEN_FRAME_MAX_BYTES && walk_read(walk, slot, &word);
	     slot += WORD_BYTES)
		if (word == saved_fp && holds_code_address(walk, slot + WORD_BYTES))
			return true;
	return false;
}

/* For code that is gone, as after an exit. FP can skip a caller only if that one's return address
 * lies below the record. */
static StepResult step_without_code(const GeneratedFrame *frame, CodeAddress place)
{
	StackWalk *walk = frame->walk;
	uint64_t fp = 0;

	if (!walk_register(walk, REGISTER_FP, &fp))
		return STEP_FAILED;
	bool is_doubtful = fp - frame->sp > UNSEEN_FRAME_MAX_BYTES || may_be_copy(walk, fp);

	for (uint64_t slot = frame->sp; slot < fp && !is_doubtful; slot += WORD_BYTES)
		is_doubtful = holds_code_address(walk, slot);
	walk->failure = CHAIN_BROKEN;
	return is_doubtful ? STEP_FAILED : step_by_record(frame, place, fp);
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
	bool is_interrupted = place.address == pc;

	frame.site = code_sites_find(walk->sites, &frame.source, pc, !is_interrupted);
	walk_register(walk, REGISTER_SP, &frame.sp);
	if (frame.site && can_take_exit(&frame, is_interrupted) &&
	    inference_take_exit(walk, &frame.site->exit) == STEP_MADE)
		return STEP_MADE;
	if (jit_table_step(walk, &frame.source, place))
		return STEP_MADE;
	return frame.site ? step_without_exit(&frame, place) : step_without_code(&frame, place);
}
