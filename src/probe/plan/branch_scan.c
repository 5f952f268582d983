#include "probe/plan/branch_scan.h"

#include "arch/sweep.h"
#include "module/address_search.h"
#include "module/unwind_tables.h"

enum { TASK_LEAST_BYTES = 1 << 20, THREADS_MOST = 8 };

/* A function, or a part of an unwind range that no symbol covers. */
typedef struct {
	Extent range;
	Code code; /* extends beyond the range, unless its segment ends */
} CodePiece;

/* One thread's work. The pieces of two tasks never overlap, so a task marks their bytes without a
 * lock. It saves its marks for other places until all threads have ended. */
typedef struct {
	const CodeScan *scan;
	const CodePiece *first, *end;
	GArray *marks; /* uint64_t: an offset in the scan's `bytes` << 8 | BYTE_ flags */
	GArray *references;
	GThread *thread; /* NULL if the caller did the work */
} ScanTask;

#define EACH_BYTE(bits) ((bits)*UINT64_C(0x0101010101010101))

/* The part of a range that is code, as offsets in `bytes`. */
static Extent offsets_of(const CodeScan *scan, Extent range)
{
	Extent text = scan->text;

	return (Extent){ CLAMP(range.start, text.start, text.end) - text.start,
		             CLAMP(range.end, text.start, text.end) - text.start };
}

static void mark_covered(CodeScan *scan, Extent range)
{
	Extent part = offsets_of(scan, range);
	uint8_t *bytes = scan->bytes;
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
static Extent find_uncovered(const CodeScan *scan, Extent range)
{
	Extent part = offsets_of(scan, range);
	uint64_t word = 0;

	for (; part.start + sizeof word <= part.end; part.start += sizeof word) {
		memcpy(&word, scan->bytes + part.start, sizeof word);
		if (~word & EACH_BYTE(BYTE_COVERED))
			break;
	}
	while (part.start < part.end && scan->bytes[part.start] & BYTE_COVERED)
		part.start++;
	uint64_t end = part.start;

	while (end < part.end && !(scan->bytes[end] & BYTE_COVERED))
		end++;
	return (Extent){ scan->text.start + part.start, scan->text.start + end };
}

static void add_piece(CodeScan *scan, Extent range, GArray *pieces)
{
	uint64_t size = MIN(range.end - range.start, SCAN_TEXT_MAX_BYTES);
	CodePiece piece = { range, image_read(scan->image, range.start, size + SCAN_SLACK_BYTES) };

	mark_covered(scan, (Extent){ range.start, range.start + MIN(size, piece.code.size) });
	g_array_append_val(pieces, piece);
}

/* The result is sorted by address. */
static GArray *list_pieces(CodeScan *scan)
{
	const GArray *functions = scan->functions->functions;
	const CfiIndex *cfi = module_cfi(scan->module);
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(CodePiece));
	Extent last = { 0 };

	for (uint32_t i = 0; i < functions->len; i++) {
		const ListedFunction *function = &g_array_index(functions, ListedFunction, i);
		Extent range = { function->start, function->end };

		code_scan_mark(scan, range.start, BYTE_FOREIGN);
		if (range.start != last.start || range.end > last.end)
			add_piece(scan, last = range, pieces);
	}
	for (size_t i = 0; i < cfi->ranges->len; i++) {
		Extent rest = { cfi_index_at(cfi, i)->start, cfi_index_at(cfi, i)->end };
		Extent gap = find_uncovered(scan, rest);

		for (; gap.start < gap.end; gap = find_uncovered(scan, (Extent){ gap.end, rest.end }))
			add_piece(scan, gap, pieces);
	}
	g_array_sort(pieces, address_search_compare);
	return pieces;
}

static void mark_later(ScanTask *task, uint64_t address, uint8_t bits)
{
	Extent text = task->scan->text;

	if (extent_has(text, address))
		g_array_append_vals(task->marks, &(uint64_t){ (address - text.start) << 8 | bits }, 1);
}

static void scan_piece(ScanTask *task, Sweep *sweep, const CodePiece *piece)
{
	const CodeScan *scan = task->scan;
	const Extent range = piece->range;
	const Code code = piece->code;
	size_t size = MIN(code.size, range.end - range.start);
	bool is_fixed = scan->module->elf->type == ET_EXEC;
	Swept swept;

	for (size_t at = 0; sweep_at(sweep, &code, at, size, &swept); at += swept.size) {
		Instruction kind = { .flow = swept.flow };
		bool is_direct = instruction_is_direct(&kind);

		code_scan_mark(scan, range.start + at,
		               BYTE_STARTS | (instruction_comes_back(&kind) ? BYTE_CALLS : 0));
		if (swept.flow == FLOW_CALL) {
			mark_later(task, swept.target, BYTE_CALLED | BYTE_FOREIGN);
		} else if (is_direct && !extent_has(range, swept.target)) {
			mark_later(task, swept.target, BYTE_FOREIGN);
		} else if (!is_direct && swept.target && image_covers(scan->image, swept.target)) {
			mark_later(task, swept.target, BYTE_TAKEN);
			g_array_append_vals(task->references, &(CodeReference){ range, swept.target }, 1);
		}
		for (size_t i = 0; is_fixed && i < G_N_ELEMENTS(swept.constants); i++)
			mark_later(task, swept.constants[i], BYTE_TAKEN);
	}
}

static void *run_task(void *data)
{
	ScanTask *task = data;
	g_autofree Sweep *sweep = sweep_new();

	for (const CodePiece *piece = task->first; piece < task->end; piece++)
		scan_piece(task, sweep, piece);
	return NULL;
}

static uint64_t size_of(const CodePiece *piece)
{
	return MIN(piece->code.size, piece->range.end - piece->range.start);
}

static GArray *divide_work(const CodeScan *scan, const GArray *pieces)
{
	GArray *tasks = g_array_new(FALSE, FALSE, sizeof(ScanTask));
	uint64_t total = 0;

	for (uint32_t i = 0; i < pieces->len; i++)
		total += size_of(&g_array_index(pieces, CodePiece, i));
	uint64_t each = MAX(total / MIN(g_get_num_processors(), THREADS_MOST) + 1, TASK_LEAST_BYTES);

	for (uint32_t first = 0, end = 0; first < pieces->len; first = end) {
		const CodePiece *all = &g_array_index(pieces, CodePiece, 0);

		for (uint64_t taken = 0, reach = 0;
		     end < pieces->len && (taken < each || all[end].range.start < reach); end++) {
			taken += size_of(all + end);
			reach = MAX(reach, all[end].range.start + size_of(all + end));
		}
		ScanTask task = { scan,
			              all + first,
			              all + end,
			              g_array_new(FALSE, FALSE, sizeof(uint64_t)),
			              g_array_new(FALSE, FALSE, sizeof(CodeReference)),
			              NULL };
		g_array_append_val(tasks, task);
	}
	return tasks;
}

static void merge_task(CodeScan *scan, ScanTask *task, GArray *references)
{
	for (uint32_t i = 0; i < task->marks->len; i++) {
		uint64_t mark = g_array_index(task->marks, uint64_t, i);
		scan->bytes[mark >> 8] |= (uint8_t)mark;
	}
	g_array_append_vals(references, task->references->data, task->references->len);
	g_array_unref(task->marks);
	g_array_unref(task->references);
}

GArray *branch_scan_run(CodeScan *scan)
{
	g_autoptr(GArray) pieces = list_pieces(scan);
	g_autoptr(GArray) tasks = divide_work(scan, pieces);
	GArray *references = g_array_new(FALSE, FALSE, sizeof(CodeReference));

	for (uint32_t i = 0; i < tasks->len; i++) {
		ScanTask *task = &g_array_index(tasks, ScanTask, i);

		if (i + 1 < tasks->len)
			task->thread = g_thread_try_new("branch-scan", run_task, task, NULL);
		if (!task->thread)
			run_task(task);
	}
	for (uint32_t i = 0; i < tasks->len; i++)
		if (g_array_index(tasks, ScanTask, i).thread)
			g_thread_join(g_array_index(tasks, ScanTask, i).thread);
	for (uint32_t i = 0; i < tasks->len; i++)
		merge_task(scan, &g_array_index(tasks, ScanTask, i), references);
	return references;
}
