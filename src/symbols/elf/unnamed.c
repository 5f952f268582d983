#include "symbols/elf/unnamed.h"

#include "arch/code_entries.h"
#include "module/address_search.h"
#include "module/unwind_tables.h"

/* A longer stretch is read in parts of this size, so a function may be split where two meet. */
#define PART_BYTES (UINT64_C(4) << 20)

/* The code between two unwind ranges. */
typedef struct {
	GBytes *bytes;
	GArray *entries;      /* uint64_t */
	GHashTable *verdicts; /* by entry: whether its code bears it out */
} Stretch;

struct UnnamedCode {
	Module *module;
	GHashTable *stretches; /* by start */
};

static void stretch_free(void *data)
{
	Stretch *stretch = data;

	g_bytes_unref(stretch->bytes);
	g_array_unref(stretch->entries);
	g_hash_table_unref(stretch->verdicts);
	g_free(stretch);
}

UnnamedCode *unnamed_code_new(Module *module)
{
	return g_memdup2(
	    &(UnnamedCode){ module, g_hash_table_new_full(NULL, NULL, NULL, stretch_free) },
	    sizeof(UnnamedCode));
}

void unnamed_code_free(UnnamedCode *unnamed)
{
	if (!unnamed)
		return;
	g_hash_table_unref(unnamed->stretches);
	g_free(unnamed);
}

static Range find_bounds(const CfiIndex *cfi, const Range *section, uint64_t address)
{
	const CfiRange *next = cfi_index_at(cfi, address_search_count(cfi->ranges, address));
	uint64_t start = MAX(cfi_index_gap_start(cfi, address), section->start);
	uint64_t end = next ? MIN(next->start, section->end) : section->end;

	start += (address - start) / PART_BYTES * PART_BYTES;
	return (Range){ .start = start, .end = start + MIN(end - start, PART_BYTES) };
}

static Stretch *find_stretch(UnnamedCode *unnamed, Range bounds)
{
	Stretch *stretch = g_hash_table_lookup(unnamed->stretches, GSIZE_TO_POINTER(bounds.start));
	if (stretch)
		return stretch;

	stretch = g_new(Stretch, 1);
	stretch->bytes = elf_file_image(unnamed->module->elf, bounds.start, bounds.end - bounds.start);
	Code code = code_over(stretch->bytes, bounds.start);

	stretch->entries = code_possible_entries(&code);
	stretch->verdicts = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(unnamed->stretches, GSIZE_TO_POINTER(bounds.start), stretch);
	return stretch;
}

static bool is_entry(const Stretch *stretch, size_t index)
{
	const uint64_t *entries = (const void *)stretch->entries->data;
	Code code = code_over(stretch->bytes, entries[0]);
	void *verdict = NULL;

	if (!g_hash_table_lookup_extended(stretch->verdicts, GSIZE_TO_POINTER(index), NULL, &verdict)) {
		verdict = GINT_TO_POINTER(index == 0 || code_may_be_entry(&code, entries[index]));
		g_hash_table_insert(stretch->verdicts, GSIZE_TO_POINTER(index), verdict);
	}
	return verdict != NULL;
}

Range unnamed_code_find(UnnamedCode *unnamed, const Range *section, uint64_t address)
{
	const CfiIndex *cfi = module_cfi(unnamed->module);
	const CfiRange *range = cfi_index_find(cfi, address);
	if (range)
		return (Range){ .start = range->start, .end = range->end };
	if (!section) {
		uint64_t start = cfi_index_gap_start(cfi, address);
		return (Range){ .start = start, .end = start };
	}
	Range function = find_bounds(cfi, section, address);
	const Stretch *stretch = find_stretch(unnamed, function);
	const GArray *entries = stretch->entries;
	size_t next = address_search_count(entries, address), own = next - 1;

	while (!is_entry(stretch, own))
		own--;
	while (next < entries->len && !is_entry(stretch, next))
		next++;
	function.start = g_array_index(entries, uint64_t, own);
	if (next < entries->len)
		function.end = g_array_index(entries, uint64_t, next);
	return function;
}
