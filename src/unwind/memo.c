#include "unwind/memo.h"

typedef struct {
	uint64_t address, value;
} MemoRead;

typedef struct {
	uint64_t pc, sp; /* the PC is 0 unless it is a return address */
	CodeAddress place;
	guint reads; /* in a kept walk, those of this frame and all outer ones; else, of inner ones */
} MemoFrame;

typedef struct {
	GArray *frames, *reads;
} MemoWalk;

struct Memo {
	MemoWalk kept;    /* outermost first */
	MemoWalk current; /* innermost first */
	Maps *maps;       /* of the kept walk */
	const Snapshot *snapshot;
	guint usable; /* how many of the kept frames may still turn up */
	bool is_completed, is_irregular;
};

#define frame_at(walk, index) (&g_array_index((walk).frames, MemoFrame, index))
#define read_at(walk, index) (&g_array_index((walk).reads, MemoRead, index))

static MemoWalk walk_init(void)
{
	return (MemoWalk){ g_array_new(FALSE, FALSE, sizeof(MemoFrame)),
		               g_array_new(FALSE, FALSE, sizeof(MemoRead)) };
}

static void walk_cut(MemoWalk walk, guint frames, guint reads)
{
	g_array_set_size(walk.frames, frames);
	g_array_set_size(walk.reads, reads);
}

Memo *memo_new(void)
{
	return g_memdup2(&(Memo){ walk_init(), .current = walk_init() }, sizeof(Memo));
}

void memo_free(Memo *memo)
{
	if (!memo)
		return;
	g_array_unref(memo->kept.frames);
	g_array_unref(memo->kept.reads);
	g_array_unref(memo->current.frames);
	g_array_unref(memo->current.reads);
	maps_unref(memo->maps);
	g_free(memo);
}

void memo_begin(Memo *memo, const Snapshot *snapshot)
{
	const MapsSpan *span = &snapshot->maps;

	/* Probes' frames, code that comes or goes, and callers that are in no word of the stack are
	 * left to the unwinder. */
	memo->is_irregular =
	    !span->before || span->after || span->before->areas->len > 0 || snapshot->by_fp;
	memo->usable = memo->is_irregular || span->before != memo->maps ? 0 : memo->kept.frames->len;
	memo->is_completed = false;
	memo->snapshot = snapshot;
	walk_cut(memo->current, 0, 0);
}

void memo_note_read(Memo *memo, uint64_t address, uint64_t value)
{
	g_array_append_vals(memo->current.reads, &(MemoRead){ address, value }, 1);
}

bool memo_has_frame(Memo *memo, uint64_t pc, uint64_t sp)
{
	while (memo->usable > 0 && frame_at(memo->kept, memo->usable - 1)->sp < sp)
		memo->usable--;
	return memo->usable > 0 && !memo->is_irregular &&
	       frame_at(memo->kept, memo->usable - 1)->sp == sp &&
	       frame_at(memo->kept, memo->usable - 1)->pc == pc;
}

/* A word from below the frame was a register that an inner frame had saved, and may be kept
 * elsewhere now. Nearly always that is the frame pointer. */
static bool is_unchanged(const Snapshot *snapshot, const MemoRead *read, uint64_t sp, uint64_t fp)
{
	uint64_t value = 0;

	if (read->address < sp)
		return read->value == fp;
	return snapshot_read_word(snapshot, read->address, &value) && value == read->value;
}

bool memo_complete(Memo *memo, uint64_t fp, CallChain *chain)
{
	const MemoFrame *first = frame_at(memo->kept, memo->usable - 1);
	guint known = chain->frames->len, read = first->reads;

	while (read > 0 && is_unchanged(memo->snapshot, read_at(memo->kept, read - 1), first->sp, fp))
		read--;
	if (read > 0) { /* so no frame within that word's can be completed either */
		while (memo->usable > 0 && frame_at(memo->kept, memo->usable - 1)->reads >= read)
			memo->usable--;
		return false;
	}
	g_array_set_size(chain->frames, known + memo->usable);
	for (guint i = 0; i < memo->usable; i++) {
		const MemoFrame *frame = frame_at(memo->kept, memo->usable - 1 - i);
		*call_chain_at(chain, known + i) = (ChainFrame){ frame->place, .sp = frame->sp };
	}
	chain->stack_extent =
	    frame_at(memo->kept, 0)->sp - memo->snapshot->registers.value[REGISTER_SP];
	memo->is_completed = true;
	return true;
}

void memo_note_frame(Memo *memo, uint64_t pc, uint64_t sp, bool is_caller, CodeAddress place)
{
	MemoWalk current = memo->current;
	MemoFrame frame = { is_caller ? pc : 0, sp, place, current.reads->len };

	memo->is_irregular |= current.frames->len > 0 &&
	                      (!is_caller || sp < frame_at(current, current.frames->len - 1)->sp);
	g_array_append_val(current.frames, frame);
}

void memo_end(Memo *memo, const CallChain *chain)
{
	MemoWalk current = memo->current, kept = memo->kept;
	guint outer = memo->is_completed ? memo->usable : 0, end = current.reads->len;
	if (memo->is_irregular || chain->end != CHAIN_WHOLE)
		return;

	walk_cut(kept, outer, outer > 0 ? frame_at(kept, outer - 1)->reads : 0);
	/* The inner frames that had saved these registers are gone, and their words are stale. */
	for (guint i = 0; i < kept.reads->len; i++)
		if (read_at(kept, i)->address < frame_at(kept, outer - 1)->sp)
			read_at(kept, i)->address = 0;
	for (guint i = current.frames->len; i-- > 0;) {
		MemoFrame frame = *frame_at(current, i);

		g_array_append_vals(kept.reads, &g_array_index(current.reads, MemoRead, frame.reads),
		                    end - frame.reads);
		end = frame.reads;
		frame.reads = kept.reads->len;
		g_array_append_val(kept.frames, frame);
	}
	Maps *maps = maps_ref(memo->snapshot->maps.before);
	maps_unref(memo->maps);
	memo->maps = maps;
}
