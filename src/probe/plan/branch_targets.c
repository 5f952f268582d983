#include "probe/plan/branch_targets.h"

#include <string.h>

#include "module/address_search.h"
#include "module/landing_pads.h"
#include "probe/plan/branch_scan.h"
#include "symbols/elf/elf_tables.h"

#define ADA_RUNTIME_PREFIX "__gnat_"

enum { LABEL_BASES_MAX = 4 };

/* Reads a jump table of 32-bit offsets from `base`, for as long as they lead to instructions of the
 * function that refers to the table. */
static void scan_table(CodeScan *scan, const CodeReference *table, uint64_t base, uint64_t end)
{
	int32_t distance = 0;
	Extent fragment;

	for (uint64_t at = table->address; end - at >= sizeof distance; at += sizeof distance) {
		Code entry = image_read(scan->image, at, sizeof distance);
		if (entry.size < sizeof distance)
			return;
		memcpy(&distance, entry.bytes, sizeof distance);
		uint64_t target = base + (uint64_t)(int64_t)distance;

		if (target == table->range.end) /* a case that cannot happen */
			continue;
		if (!(code_scan_flags(scan, target) & BYTE_STARTS) ||
		    !(extent_has(table->range, target) ||
		      code_scan_find_fragment(scan, target, &fragment) ||
		      code_scan_find_fragment(scan, table->range.start, &fragment)))
			return;
		code_scan_mark(scan, target, BYTE_IN_TABLE);
	}
}

/* The references are one function's. A table's offsets count from the table itself, or from a label
 * (computed goto). The table ends at the next address that the function refers to. */
static void scan_tables(CodeScan *scan, const CodeReference *first, const CodeReference *end)
{
	for (const CodeReference *table = first; table < end; table++) {
		const CodeReference *next = table;
		uint32_t bases = 0;

		while (next < end && next->address == table->address)
			next++;
		uint64_t limit = next < end ? next->address : UINT64_MAX;
		if (next > table + 1 || table->address % sizeof(int32_t))
			continue;
		scan_table(scan, table, table->address, limit);
		for (const CodeReference *label = first; label < end && bases < LABEL_BASES_MAX; label++)
			if (extent_has(label->range, label->address) && label->address != label->range.start &&
			    label != table && ++bases)
				scan_table(scan, table, label->address, limit);
	}
}

static int by_range_and_address(const void *left, const void *right)
{
	const CodeReference *a = left, *b = right;
	int order = address_search_compare(&a->range.start, &b->range.start);

	return order ? order : address_search_compare(&a->address, &b->address);
}

static void scan_references(CodeScan *scan, GArray *references)
{
	g_array_sort(references, by_range_and_address);
	for (uint32_t first = 0, end = 0; first < references->len; first = end) {
		const CodeReference *all = &g_array_index(references, CodeReference, 0);

		while (end < references->len && all[end].range.start == all[first].range.start)
			end++;
		scan_tables(scan, all + first, all + end);
	}
}

static void scan_words(CodeScan *scan, Code data, size_t first, size_t stride, uint8_t bits)
{
	uint64_t word = 0;

	for (size_t at = first; data.bytes && at + sizeof word <= data.size; at += stride) {
		memcpy(&word, data.bytes + at, sizeof word);
		/* Code far from all known functions was not read, and gets no probe, so needs no mark. */
		if (extent_has(scan->text, word) && image_has_read(scan->image, word))
			code_scan_mark(scan, word, bits);
	}
}

/* The address and size of the dynamic relocations, without their bytes. */
static Code find_relocations(const ElfFile *file)
{
	return (Code){ NULL, elf_dynamic_value(file, DT_RELASZ, 0),
		           elf_dynamic_value(file, DT_RELA, 0) };
}

static void scan_addends(void *scan, Code relocations)
{
	scan_words(scan, relocations, offsetof(Elf64_Rela, r_addend), sizeof(Elf64_Rela), BYTE_TAKEN);
}

static void scan_pointers(void *scan, Code data)
{
	scan_words(scan, data, 0, sizeof(uint64_t), BYTE_TAKEN);
}

/* Marks code addresses in data. A position-independent module has them only in relocations and
 * writable segments. */
static void scan_data(CodeScan *scan)
{
	const ElfFile *file = scan->module->elf;
	Code relocations = find_relocations(file);

	image_stream(scan->image, relocations.address, relocations.size, sizeof(Elf64_Rela),
	             scan_addends, scan);
	for (const Elf64_Phdr *header = file->segments; header < file->segments + file->segment_count;
	     header++) {
		uint64_t unaligned = MIN(-header->p_vaddr % sizeof(uint64_t), header->p_filesz);

		if (header->p_type == PT_LOAD && (file->type == ET_EXEC || header->p_flags & PF_W))
			image_stream(scan->image, header->p_vaddr + unaligned, header->p_filesz - unaligned,
			             sizeof(uint64_t), scan_pointers, scan);
	}
}

/* Marks restartable sequences, whose descriptors are by convention in __rseq_cs. Some linkers leave
 * the pointers there 0, and give the addresses only in relocations. */
static void scan_sequences(CodeScan *scan)
{
	enum { DESCRIPTOR_BYTES = 32, START_AT = 8, ABORT_AT = 24 };
	const ElfSection *section = elf_file_section(scan->module->elf, "__rseq_cs");
	if (!section)
		return;
	Code table = image_read(scan->image, section->header.sh_addr, section->header.sh_size);
	Code relocations = find_relocations(scan->module->elf);
	Elf64_Rela entry;

	relocations = image_read(scan->image, relocations.address, relocations.size);
	scan_words(scan, table, START_AT, DESCRIPTOR_BYTES, BYTE_RESTARTABLE);
	scan_words(scan, table, ABORT_AT, DESCRIPTOR_BYTES, BYTE_RESTARTABLE);
	for (size_t at = 0; at + sizeof entry <= relocations.size; at += sizeof entry) {
		memcpy(&entry, relocations.bytes + at, sizeof entry);
		uint64_t offset = entry.r_offset - table.address;

		if (offset < table.size &&
		    (offset % DESCRIPTOR_BYTES == START_AT || offset % DESCRIPTOR_BYTES == ABORT_AT))
			code_scan_mark(scan, (uint64_t)entry.r_addend, BYTE_RESTARTABLE);
	}
}

/* Detects -fnon-call-exceptions: without it, only code with a call gets a landing pad. */
static bool guards_more_than_calls(const CodeScan *scan)
{
	g_autoptr(GArray) guarded = landing_pads_guarded(scan->module);

	for (uint32_t i = 0; i < guarded->len; i++) {
		const GuardedCode *range = &g_array_index(guarded, GuardedCode, i);
		Code code = image_read(scan->image, range->start, SCAN_SLACK_BYTES);
		bool calls = false;
		Instruction first;

		for (uint64_t at = range->start; at < MIN(range->end, scan->text.end) && !calls; at++)
			calls = code_scan_flags(scan, at) & BYTE_CALLS;
		if (!calls && range->start < range->end && instruction_decode(&code, 0, &first) &&
		    first.may_fault)
			return true;
	}
	return false;
}

static bool has_ada(const CodeScan *scan)
{
	const GArray *functions = scan->functions->functions;
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(scan->module->elf);
	bool found = false;

	while (!found && elf_symbols_next(&symbols))
		found = symbols.name && g_str_has_prefix(symbols.name, ADA_RUNTIME_PREFIX);
	for (uint32_t i = 0; !found && i < functions->len; i++)
		found =
		    g_str_has_prefix(g_array_index(functions, ListedFunction, i).name, ADA_RUNTIME_PREFIX);
	return found;
}

CodeScan *branch_targets_find(Module *module, FunctionList *functions)
{
	CodeScan *scan = code_scan_new(module, functions);
	g_autoptr(GArray) references = branch_scan_run(scan);

	scan->has_text_relocations =
	    elf_dynamic_value(module->elf, DT_TEXTREL, UINT64_MAX) != UINT64_MAX ||
	    elf_dynamic_value(module->elf, DT_FLAGS, 0) & DF_TEXTREL;
	scan_references(scan, references);
	scan_data(scan);
	scan_sequences(scan);
	scan->throws_on_faults = has_ada(scan) || guards_more_than_calls(scan);
	/* Targets may have been missed, so trust none of the scan. */
	if (scan->image->has_failed || elf_file_changed(module->elf))
		scan->text = (Extent){ 0 };
	return scan;
}
