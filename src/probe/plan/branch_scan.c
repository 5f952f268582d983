#include "probe/plan/branch_scan.h"

#include "arch/sweep.h"
#include "module/address_search.h"

enum { SHARE_LEAST_BYTES = 1 << 20, THREADS_MOST = 8 };

/* A function, or a stretch of an unwind range that no symbol covers. */
typedef struct {
	Extent range;
	Code code; /* it goes on beyond the range, unless its segment ends */
} Stretch;

/* One thread's work. No byte is in the stretches of two shares, so it marks their bytes itself, and
 * keeps the marks for other places until all threads have ended. */
typedef struct {
	const BranchTargets *targets;
	const Stretch *first, *end;
	GArray *marks; /* uint64_t: an offset in the survey's bytes, and below that 8 BYTE_ bits */
	GArray *references;
	GThread *thread; /* NULL if the caller did the work */
} Share;

#define EACH_BYTE(bits) ((bits)*UINT64_C(0x0101010101010101))

/* The part of a range that is code, as offsets in `bytes`. */
static Extent offsets_of(const BranchTargets *targets, Extent range)
{
	Extent text = targets->text;

	return (Extent){ CLAMP(range.start, text.start, text.end) - text.start,
		             CLAMP(range.end, text.start, text.end) - text.start };
}

static void mark_covered(BranchTargets *targets, Extent range)
{
	Extent part = offsets_of(targets, range);
	uint8_t *bytes = targets->bytes;
	uint64_t word = 0;

	for (; part.start + sizeof word <= part.end; part.start += sizeof word) {
		memcpy(&word, bytes + part.start, sizeof word);
		word |= EACH_BYTE(BYTE_COVERED);
		memcpy(bytes + part.start, &word, sizeof word);
	}
	for (; part.start < part.end; part.start++)
		bytes[part.start] |= BYTE_COVERED;
}

/* The first stretch of code in `range` that is not covered yet; empty if there is none. */
static Extent find_uncovered(const BranchTargets *targets, Extent range)
{
	Extent part = offsets_of(targets, range);
	uint64_t word = 0;

	for (; part.start + sizeof word <= part.end; part.start += sizeof word) {
		memcpy(&word, targets->bytes + part.start, sizeof word);
		if (~word & EACH_BYTE(BYTE_COVERED))
			break;
	}
	while (part.start < part.end && targets->bytes[part.start] & BYTE_COVERED)
		part.start++;
	uint64_t end = part.start;

	while (end < part.end && !(targets->bytes[end] & BYTE_COVERED))
		end++;
	return (Extent){ targets->text.start + part.start, targets->text.start + end };
}

static void add_stretch(BranchTargets *targets, Extent range, GArray *stretches)
{
	uint64_t size = MIN(range.end - range.start, SCAN_TEXT_MAX_BYTES);
	Stretch stretch = { range, image_read(targets->image, range.start, size + SCAN_SLACK_BYTES) };

	mark_covered(targets, (Extent){ range.start, range.start + MIN(size, stretch.code.size) });
	g_array_append_val(stretches, stretch);
}

/* They come by address. */
static GArray *list_stretches(BranchTargets *targets)
{
	const GArray *functions = targets->functions->functions;
	const CfiIndex *cfi = module_cfi(targets->module);
	GArray *stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
	Extent last = { 0 };

	for (uint32_t i = 0; i < functions->len; i++) {
		const ListedFunction *function = &g_array_index(functions, ListedFunction, i);
		Extent range = { function->start, function->end };

		branch_targets_mark(targets, range.start, BYTE_FOREIGN);
		if (range.start != last.start || range.end > last.end)
			add_stretch(targets, last = range, stretches);
	}
	for (size_t i = 0; i < cfi_index_size(cfi); i++) {
		Extent rest = { cfi_index_at(cfi, i)->start, cfi_index_at(cfi, i)->end };
		Extent gap = find_uncovered(targets, rest);

		for (; gap.start < gap.end; gap = find_uncovered(targets, (Extent){ gap.end, rest.end }))
			add_stretch(targets, gap, stretches);
	}
	g_array_sort(stretches, compare_starts);
	return stretches;
}

static void mark_later(Share *share, uint64_t address, uint8_t bits)
{
	Extent text = share->targets->text;

	if (extent_has(text, address))
		g_array_append_vals(share->marks, &(uint64_t){ (address - text.start) << 8 | bits }, 1);
}

static void scan_stretch(Share *share, Sweep *sweep, const Stretch *stretch)
{
	const BranchTargets *targets = share->targets;
	const Extent range = stretch->range;
	const Code code = stretch->code;
	size_t size = MIN(code.size, range.end - range.start);
	bool is_fixed = targets->module->elf->type == ET_EXEC;
	Swept swept;

	for (size_t at = 0; sweep_at(sweep, &code, at, size, &swept); at += swept.size) {
		Instruction kind = { .flow = swept.flow };
		bool is_direct = instruction_is_direct(&kind);

		branch_targets_mark(targets, range.start + at,
		                    BYTE_STARTS | (instruction_comes_back(&kind) ? BYTE_CALLS : 0));
		if (swept.flow == FLOW_CALL) {
			mark_later(share, swept.target, BYTE_CALLED | BYTE_FOREIGN);
		} else if (is_direct && !extent_has(range, swept.target)) {
			mark_later(share, swept.target, BYTE_FOREIGN);
		} else if (!is_direct && swept.target && image_covers(targets->image, swept.target)) {
			mark_later(share, swept.target, BYTE_TAKEN);
			g_array_append_vals(share->references, &(Reference){ range, swept.target }, 1);
		}
		for (size_t i = 0; is_fixed && i < G_N_ELEMENTS(swept.constants); i++)
			mark_later(share, swept.constants[i], BYTE_TAKEN);
	}
}

static void *scan_share(void *data)
{
	Share *share = data;
	g_autofree Sweep *sweep = sweep_new();

	for (const Stretch *stretch = share->first; stretch < share->end; stretch++)
		scan_stretch(share, sweep, stretch);
	return NULL;
}

static uint64_t size_of(const Stretch *stretch)
{
	return MIN(stretch->code.size, stretch->range.end - stretch->range.start);
}

static GArray *share_out(const BranchTargets *targets, const GArray *stretches)
{
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(Share));
	uint64_t total = 0;

	for (uint32_t i = 0; i < stretches->len; i++)
		total += size_of(&g_array_index(stretches, Stretch, i));
	uint64_t each = MAX(total / MIN(g_get_num_processors(), THREADS_MOST) + 1, SHARE_LEAST_BYTES);

	for (uint32_t first = 0, end = 0; first < stretches->len; first = end) {
		const Stretch *all = &g_array_index(stretches, Stretch, 0);

		for (uint64_t taken = 0, reach = 0;
		     end < stretches->len && (taken < each || all[end].range.start < reach); end++) {
			taken += size_of(all + end);
			reach = MAX(reach, all[end].range.start + size_of(all + end));
		}
		Share share = { targets,
			            all + first,
			            all + end,
			            g_array_new(FALSE, FALSE, sizeof(uint64_t)),
			            g_array_new(FALSE, FALSE, sizeof(Reference)),
			            NULL };
		g_array_append_val(shares, share);
	}
	return shares;
}

static void take_findings(BranchTargets *targets, Share *share, GArray *references)
{
	for (uint32_t i = 0; i < share->marks->len; i++) {
		uint64_t mark = g_array_index(share->marks, uint64_t, i);
		targets->bytes[mark >> 8] |= (uint8_t)mark;
	}
	g_array_append_vals(references, share->references->data, share->references->len);
	g_array_unref(share->marks);
	g_array_unref(share->references);
}

GArray *branch_scan(BranchTargets *targets)
{
	g_autoptr(GArray) stretches = list_stretches(targets);
	g_autoptr(GArray) shares = share_out(targets, stretches);
	GArray *references = g_array_new(FALSE, FALSE, sizeof(Reference));

	for (uint32_t i = 0; i < shares->len; i++) {
		Share *share = &g_array_index(shares, Share, i);

		if (i + 1 < shares->len)
			share->thread = g_thread_try_new("branch-scan", scan_share, share, NULL);
		if (!share->thread)
			scan_share(share);
	}
	for (uint32_t i = 0; i < shares->len; i++)
		if (g_array_index(shares, Share, i).thread)
			g_thread_join(g_array_index(shares, Share, i).thread);
	for (uint32_t i = 0; i < shares->len; i++)
		take_findings(targets, &g_array_index(shares, Share, i), references);
	return references;
}
