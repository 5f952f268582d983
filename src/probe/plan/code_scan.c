#include "probe/plan/code_scan.h"

#include "module/address_search.h"
#include "module/landing_pads.h"
#include "module/unwind_tables.h"

enum { FLAG_INSNS_MAX = 32 };

static Extent find_text(const CodeScan *scan)
{
	const ElfFile *file = scan->module->elf;
	Extent text = { UINT64_MAX, 0 };

	for (const Elf64_Phdr *header = file->segments; header < file->segments + file->segment_count;
	     header++)
		if (header->p_type == PT_LOAD && header->p_flags & PF_X &&
		    image_covers(scan->image, header->p_vaddr))
			text = (Extent){ MIN(text.start, header->p_vaddr),
				             MAX(text.end, header->p_vaddr + header->p_filesz) };
	return text.start < text.end && text.end - text.start <= SCAN_TEXT_MAX_BYTES ? text
	                                                                             : (Extent){ 0 };
}

CodeScan *code_scan_new(Module *module, FunctionList *functions)
{
	CodeScan *scan = g_new0(CodeScan, 1);

	*scan = (CodeScan){ module, functions, .image = image_new(module->elf) };
	scan->text = find_text(scan);
	scan->bytes = g_malloc0(scan->text.end - scan->text.start);
	return scan;
}

void code_scan_free(CodeScan *scan)
{
	if (!scan)
		return;
	image_free(scan->image);
	g_free(scan->bytes);
	g_free(scan);
}

unsigned code_scan_flags(const CodeScan *scan, uint64_t address)
{
	return extent_has(scan->text, address) ? scan->bytes[address - scan->text.start] : 0;
}

Code code_scan_bytes(const CodeScan *scan, uint64_t address)
{
	return image_read_on(scan->image, address, SCAN_SLACK_BYTES);
}

const ListedFunction *code_scan_symbol(const CodeScan *scan, uint64_t address)
{
	GArray *functions = scan->functions->functions;
	const ListedFunction *found = address_search_last(functions, address);

	while (found && found > &g_array_index(functions, ListedFunction, 0) &&
	       found[-1].start == found->start)
		found--;
	return found && address < found->end ? found : NULL;
}

static bool is_in_plt(const ElfFile *file, uint64_t address)
{
	for (const ElfSection *section = file->sections; section < file->sections + file->section_count;
	     section++)
		if (address - section->header.sh_addr < section->header.sh_size && section->name &&
		    (g_str_has_prefix(section->name, ".plt") || strcmp(section->name, ".iplt") == 0))
			return true;
	return false;
}

bool code_scan_find_fragment(const CodeScan *scan, uint64_t address, Extent *fragment)
{
	const ListedFunction *symbol = code_scan_symbol(scan, address);
	const CfiRange *unwound = symbol ? NULL : cfi_index_find(module_cfi(scan->module), address);

	if (symbol) {
		*fragment = (Extent){ symbol->start, symbol->end };
		return symbol->kind == LISTED_COLD;
	}
	if (!unwound || code_scan_flags(scan, unwound->start) & (BYTE_CALLED | BYTE_TAKEN) ||
	    is_in_plt(scan->module->elf, address))
		return false;
	*fragment = (Extent){ unwound->start, unwound->end };
	return true;
}

bool code_scan_find_unnamed(const CodeScan *scan, uint64_t address, Extent *range)
{
	const CfiRange *unwound = cfi_index_find(module_cfi(scan->module), address);

	if (!unwound || unwound->start != address || is_in_plt(scan->module->elf, address) ||
	    !(code_scan_flags(scan, address) & (BYTE_CALLED | BYTE_TAKEN)))
		return false;
	*range = (Extent){ unwound->start, unwound->end };
	return true;
}

bool code_scan_reads_cpu_flags(const CodeScan *scan, uint64_t address)
{
	Instruction instruction;

	for (int i = 0; i < FLAG_INSNS_MAX; i++) {
		Code code = code_scan_bytes(scan, address);

		if (!instruction_decode(&code, 0, &instruction))
			return false;
		if (instruction.flag_use != FLAGS_IGNORED ||
		    (instruction.flow != FLOW_PLAIN && instruction.flow != FLOW_JUMP))
			return instruction.flag_use == FLAGS_READ;
		address = instruction.flow == FLOW_JUMP ? instruction.target : address + instruction.size;
	}
	return false;
}

bool code_scan_add_landing_pads(CodeScan *scan, Extent range)
{
	g_autoptr(GArray) guarded = g_array_new(FALSE, FALSE, sizeof(GuardedCode));
	bool read = landing_pads_add(scan->module, range.start, range.end, guarded);

	for (uint32_t i = 0; i < guarded->len; i++)
		code_scan_mark(scan, g_array_index(guarded, GuardedCode, i).pad, BYTE_FOREIGN);
	return read;
}
