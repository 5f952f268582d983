#include "probe/plan/branch_targets.h"

#include <string.h>

#include "module/address_search.h"
#include "module/landing_pads.h"
#include "probe/plan/branch_scan.h"
#include "symbols/elf/elf_tables.h"

#define ADA_RUNTIME_PREFIX "__gnat_"

enum { LABEL_BASES_MAX = 4, FLAG_STEPS_MAX = 32 };

unsigned branch_targets_at(const BranchTargets *targets, uint64_t address)
{
	return extent_has(targets->text, address) ? targets->bytes[address - targets->text.start] : 0;
}

Code branch_targets_code(const BranchTargets *targets, uint64_t address)
{
	return image_read_on(targets->image, address, SCAN_SLACK_BYTES);
}

static Extent find_text(const BranchTargets *targets)
{
	const ElfFile *file = targets->module->elf;
	Extent text = { UINT64_MAX, 0 };

	for (const Elf64_Phdr *header = file->segments; header < file->segments + file->segment_count;
	     header++)
		if (header->p_type == PT_LOAD && header->p_flags & PF_X &&
		    image_covers(targets->image, header->p_vaddr))
			text = (Extent){ MIN(text.start, header->p_vaddr),
				             MAX(text.end, header->p_vaddr + header->p_filesz) };
	return text.start < text.end && text.end - text.start <= SCAN_TEXT_MAX_BYTES ? text
	                                                                             : (Extent){ 0 };
}

/* Reads 32-bit distances from `base` for as long as they lead to the range's own instructions. */
static void scan_table(BranchTargets *targets, const Reference *table, uint64_t base, uint64_t end)
{
	int32_t distance = 0;
	Extent part;

	for (uint64_t at = table->address; end - at >= sizeof distance; at += sizeof distance) {
		Code entry = image_read(targets->image, at, sizeof distance);
		if (entry.size < sizeof distance)
			return;
		memcpy(&distance, entry.bytes, sizeof distance);
		uint64_t target = base + (uint64_t)(int64_t)distance;

		if (target == table->range.end) /* a case that cannot happen */
			continue;
		if (!(branch_targets_at(targets, target) & BYTE_STARTS) ||
		    !(extent_has(table->range, target) ||
		      branch_targets_find_part(targets, target, &part) ||
		      branch_targets_find_part(targets, table->range.start, &part)))
			return;
		branch_targets_mark(targets, target, BYTE_IN_TABLE);
	}
}

/* A table counts from itself, or from a label. It ends where the next thing of its range starts. */
static void scan_tables(BranchTargets *targets, const Reference *first, const Reference *end)
{
	for (const Reference *table = first; table < end; table++) {
		const Reference *next = table;
		uint32_t bases = 0;

		while (next < end && next->address == table->address)
			next++;
		uint64_t limit = next < end ? next->address : UINT64_MAX;
		if (next > table + 1 || table->address % sizeof(int32_t))
			continue;
		scan_table(targets, table, table->address, limit);
		for (const Reference *label = first; label < end && bases < LABEL_BASES_MAX; label++)
			if (extent_has(label->range, label->address) && label->address != label->range.start &&
			    label != table && ++bases)
				scan_table(targets, table, label->address, limit);
	}
}

static int by_range_and_address(const void *left, const void *right)
{
	const Reference *a = left, *b = right;
	int order = compare_starts(&a->range.start, &b->range.start);

	return order ? order : compare_starts(&a->address, &b->address);
}

static void scan_references(BranchTargets *targets, GArray *references)
{
	g_array_sort(references, by_range_and_address);
	for (uint32_t first = 0, end = 0; first < references->len; first = end) {
		const Reference *all = &g_array_index(references, Reference, 0);

		while (end < references->len && all[end].range.start == all[first].range.start)
			end++;
		scan_tables(targets, all + first, all + end);
	}
}

static void scan_words(BranchTargets *targets, Code data, size_t first, size_t stride, uint8_t bits)
{
	uint64_t word = 0;

	for (size_t at = first; data.bytes && at + sizeof word <= data.size; at += stride) {
		memcpy(&word, data.bytes + at, sizeof word);
		/* Nothing asks about code that is far from all known functions, and so was not read. */
		if (extent_has(targets->text, word) && image_has_read(targets->image, word))
			branch_targets_mark(targets, word, bits);
	}
}

/* The value of a tag in the dynamic section, or 0. */
static uint64_t dynamic_value(const BranchTargets *targets, int64_t tag, bool *found)
{
	const ElfFile *file = targets->module->elf;
	Elf64_Dyn entry;

	for (size_t i = 0; i < file->segment_count; i++) {
		size_t size = file->segments[i].p_type == PT_DYNAMIC ? file->segments[i].p_filesz : 0;
		Code data = image_read(targets->image, file->segments[i].p_vaddr, size);

		for (size_t at = 0; at + sizeof entry <= data.size; at += sizeof entry) {
			memcpy(&entry, data.bytes + at, sizeof entry);
			if ((*found = entry.d_tag == tag))
				return entry.d_un.d_val;
		}
	}
	*found = false;
	return 0;
}

/* Their address and size, without their bytes. */
static Code find_relocations(const BranchTargets *targets)
{
	bool found = false;

	return (Code){ NULL, dynamic_value(targets, DT_RELASZ, &found),
		           dynamic_value(targets, DT_RELA, &found) };
}

static void scan_addends(void *targets, Code relocations)
{
	scan_words(targets, relocations, offsetof(Elf64_Rela, r_addend), sizeof(Elf64_Rela),
	           BYTE_TAKEN);
}

static void scan_pointers(void *targets, Code data)
{
	scan_words(targets, data, 0, sizeof(uint64_t), BYTE_TAKEN);
}

/* A module that can be loaded anywhere has pointers only where the loader may write. */
static void scan_data(BranchTargets *targets)
{
	const ElfFile *file = targets->module->elf;
	Code relocations = find_relocations(targets);

	image_stream(targets->image, relocations.address, relocations.size, sizeof(Elf64_Rela),
	             scan_addends, targets);
	for (const Elf64_Phdr *header = file->segments; header < file->segments + file->segment_count;
	     header++) {
		uint64_t unaligned = MIN(-header->p_vaddr % sizeof(uint64_t), header->p_filesz);

		if (header->p_type == PT_LOAD && (file->type == ET_EXEC || header->p_flags & PF_W))
			image_stream(targets->image, header->p_vaddr + unaligned, header->p_filesz - unaligned,
			             sizeof(uint64_t), scan_pointers, targets);
	}
}

/* By convention the descriptors of sequences have a section. Some linkers leave its pointers to the
 * relocations alone. */
static void scan_sequences(BranchTargets *targets)
{
	enum { DESCRIPTOR_BYTES = 32, START_AT = 8, ABORT_AT = 24 };
	const ElfSection *section = elf_file_section(targets->module->elf, "__rseq_cs");
	if (!section)
		return;
	Code table = image_read(targets->image, section->header.sh_addr, section->header.sh_size);
	Code relocations = find_relocations(targets);
	Elf64_Rela entry;

	relocations = image_read(targets->image, relocations.address, relocations.size);
	scan_words(targets, table, START_AT, DESCRIPTOR_BYTES, BYTE_RESTARTABLE);
	scan_words(targets, table, ABORT_AT, DESCRIPTOR_BYTES, BYTE_RESTARTABLE);
	for (size_t at = 0; at + sizeof entry <= relocations.size; at += sizeof entry) {
		memcpy(&entry, relocations.bytes + at, sizeof entry);
		uint64_t offset = entry.r_offset - table.address;

		if (offset < table.size &&
		    (offset % DESCRIPTOR_BYTES == START_AT || offset % DESCRIPTOR_BYTES == ABORT_AT))
			branch_targets_mark(targets, (uint64_t)entry.r_addend, BYTE_RESTARTABLE);
	}
}

/* Ordinarily only calls can throw, and nothing else gets a landing pad. */
static bool guards_more_than_calls(const BranchTargets *targets)
{
	g_autoptr(GArray) guarded = landing_pads_guarded(targets->module);

	for (uint32_t i = 0; i < guarded->len; i++) {
		const GuardedCode *range = &g_array_index(guarded, GuardedCode, i);
		Code code = image_read(targets->image, range->start, SCAN_SLACK_BYTES);
		bool calls = false;
		Instruction first;

		for (uint64_t at = range->start; at < MIN(range->end, targets->text.end) && !calls; at++)
			calls = branch_targets_at(targets, at) & BYTE_CALLS;
		if (!calls && range->start < range->end && instruction_decode(&code, 0, &first) &&
		    first.may_fault)
			return true;
	}
	return false;
}

static bool has_ada(const BranchTargets *targets)
{
	const GArray *functions = targets->functions->functions;
	ElfSymbols symbols = elf_symbols_dynamic(targets->module->elf);
	const char *name = NULL;
	bool found = false;
	Elf64_Sym entry;

	for (size_t i = 0; !found && elf_symbols_get(&symbols, i, &entry, &name); i++)
		found = name && g_str_has_prefix(name, ADA_RUNTIME_PREFIX);
	elf_symbols_clear(&symbols);
	for (uint32_t i = 0; !found && i < functions->len; i++)
		found =
		    g_str_has_prefix(g_array_index(functions, ListedFunction, i).name, ADA_RUNTIME_PREFIX);
	return found;
}

BranchTargets *branch_targets_new(Module *module, FunctionList *functions)
{
	BranchTargets *targets = g_new0(BranchTargets, 1);

	*targets = (BranchTargets){ module, functions, .image = image_new(module->elf) };
	targets->text = find_text(targets);
	targets->bytes = g_malloc0(targets->text.end - targets->text.start);
	g_autoptr(GArray) references = branch_scan(targets);

	scan_references(targets, references);
	scan_data(targets);
	scan_sequences(targets);
	targets->throws_on_faults = has_ada(targets) || guards_more_than_calls(targets);
	if (image_has_failed(targets->image)) /* ways in may have been missed, so nothing is known */
		targets->text = (Extent){ 0 };
	return targets;
}

void branch_targets_free(BranchTargets *targets)
{
	if (!targets)
		return;
	image_free(targets->image);
	g_free(targets->bytes);
	g_free(targets);
}

const ListedFunction *branch_targets_symbol(const BranchTargets *targets, uint64_t address)
{
	GArray *functions = targets->functions->functions;
	const ListedFunction *found = last_starting_by(functions, address);

	while (found && found > &g_array_index(functions, ListedFunction, 0) &&
	       found[-1].start == found->start)
		found--;
	return found && address < found->end ? found : NULL;
}

static bool is_in_stubs(const ElfFile *file, uint64_t address)
{
	for (const ElfSection *section = file->sections; section < file->sections + file->section_count;
	     section++)
		if (address - section->header.sh_addr < section->header.sh_size && section->name &&
		    (g_str_has_prefix(section->name, ".plt") || strcmp(section->name, ".iplt") == 0))
			return true;
	return false;
}

bool branch_targets_find_part(const BranchTargets *targets, uint64_t address, Extent *part)
{
	const ListedFunction *symbol = branch_targets_symbol(targets, address);
	const CfiRange *unwound = symbol ? NULL : cfi_index_find(module_cfi(targets->module), address);

	if (symbol) {
		*part = (Extent){ symbol->start, symbol->end };
		return symbol->kind == LISTED_COLD;
	}
	if (!unwound || branch_targets_at(targets, unwound->start) & (BYTE_CALLED | BYTE_TAKEN) ||
	    is_in_stubs(targets->module->elf, address))
		return false;
	*part = (Extent){ unwound->start, unwound->end };
	return true;
}

bool branch_targets_find_unnamed(const BranchTargets *targets, uint64_t address, Extent *range)
{
	const CfiRange *unwound = cfi_index_find(module_cfi(targets->module), address);

	if (!unwound || unwound->start != address || is_in_stubs(targets->module->elf, address) ||
	    !(branch_targets_at(targets, address) & (BYTE_CALLED | BYTE_TAKEN)))
		return false;
	*range = (Extent){ unwound->start, unwound->end };
	return true;
}

bool branch_targets_takes_flags(const BranchTargets *targets, uint64_t address)
{
	Instruction instruction;

	for (int i = 0; i < FLAG_STEPS_MAX; i++) {
		Code code = branch_targets_code(targets, address);

		if (!instruction_decode(&code, 0, &instruction))
			return false;
		if (instruction.flag_use != FLAGS_IGNORED ||
		    (instruction.flow != FLOW_PLAIN && instruction.flow != FLOW_JUMP))
			return instruction.flag_use == FLAGS_READ;
		address = instruction.flow == FLOW_JUMP ? instruction.target : address + instruction.size;
	}
	return false;
}

bool branch_targets_add_pads(BranchTargets *targets, Extent range)
{
	g_autoptr(GArray) pads = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	bool read = landing_pads_add(targets->module, range.start, range.end, pads);

	for (uint32_t i = 0; i < pads->len; i++)
		branch_targets_mark(targets, g_array_index(pads, uint64_t, i), BYTE_FOREIGN);
	return read;
}

bool branch_targets_has_text_relocations(const BranchTargets *targets)
{
	bool found = false;

	if (dynamic_value(targets, DT_FLAGS, &found) & DF_TEXTREL)
		return true;
	dynamic_value(targets, DT_TEXTREL, &found);
	return found;
}
