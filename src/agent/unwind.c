/* Lets the target's own unwinder, libgcc's, get past the probes' code. A signal can land there, and
 * its handler may throw, cancel the thread or take a backtrace.
 *
 * A stub becomes a frame of its own, whose caller is the original function at the instruction that
 * the stub stands for. So that function's unwind rules and landing pads apply. */
#include "agent/call.h"
#include "module/area_format.h"

enum { NEAR_JUMP = 0xe9, NEAR_JUMP_BYTES = 5 };

/* libgcc's dwarf_eh_bases. x86-64 has no use for the first two fields, so they carry a stub's
 * AreaMark to the expressions in stub_fde. */
struct UnwindBases {
	uint64_t original; /* the base of DW_EH_PE_textrel */
	uint64_t depth;    /* that of DW_EH_PE_datarel */
	uint64_t function;
};

#pragma GCC visibility push(hidden)
extern const char text_start[], text_end[], eh_frame_start[], eh_frame_end[], stub_fde[];
#pragma GCC visibility pop

/* The one FDE for all stubs. DW_OP_GNU_encoded_addr (0xf1) adds a base only to a value other than
 * 0. Unwinders look up the byte before a return address, so that is `original` + 1. */
__asm__(".section .rodata\n.balign 8\n"
        "stub_cie: .long stub_fde - . - 4, 0\n"
        ".byte 1, 0, 1, 0x78, 16\n" /* version, no augmentation, factors 1 and -8, column of PC */
        ".balign 8, 0\n"
        "stub_fde: .long 1f - . - 4\n.long . - stub_cie\n.quad 0, -1\n"
        ".byte 0x0f, 7, 0x77, 0x7f, 0xf1, 0x32, 1, 0, 0x22\n" /* CFA = SP - 1 + (depth + 1) */
        ".byte 0x16, 16, 4, 0xf1, 0x22, 1, 0\n"               /* PC = original + 1 */
        ".balign 8, 0\n1:\n.text\n");

/* An FDE as compilers write it, with a start that is relative to its own field. */
typedef struct {
	uint32_t length, cie;
	int32_t start;
	uint32_t size;
} Fde;

static const void *find_in_agent(uint64_t pc, UnwindBases *bases)
{
	for (const char *at = eh_frame_start; at + sizeof(Fde) <= eh_frame_end;) {
		const Fde *fde = (const void *)at;
		uint64_t start = (uint64_t)&fde->start + (uint64_t)(int64_t)fde->start;

		if (fde->cie && pc - start < fde->size) {
			bases->original = bases->depth = 0;
			bases->function = start;
			return fde;
		}
		at += sizeof fde->length + fde->length;
	}
	return NULL;
}

static const AreaMark *find_mark(const KnownArea *area, uint64_t address)
{
	const AreaHeader *header = (const AreaHeader *)area->start;

	return area_marks_find((const AreaMark *)(area->start + header->mark_offset),
	                       header->mark_count, address - area->start);
}

/* An island is a long jump to a stub, put in unused bytes of a function for a short jump to reach.
 * A thread there is really at the short jump's instruction. */
static const AreaMark *find_island(const KnownArea *area, uint64_t pc)
{
	const struct __attribute__((packed)) {
		uint8_t opcode;
		int32_t distance;
	} *jump = (const void *)pc;

	if (pc - area->module_start >= area->module_size || jump->opcode != NEAR_JUMP)
		return NULL;
	uint64_t target = pc + NEAR_JUMP_BYTES + (uint64_t)(int64_t)jump->distance;
	const AreaMark *mark = target - area->start < area->size ? find_mark(area, target) : NULL;

	return mark && area->start + mark->offset == target && mark->original != pc ? mark : NULL;
}

const void *unwind_find(const KnownArea *areas, uint64_t pc, UnwindBases *bases)
{
	if (pc >= (uint64_t)text_start && pc < (uint64_t)text_end)
		return find_in_agent(pc, bases);
	/* The bases are still those of the frame before. If that was a stub's, `pc` means the original
	 * instruction, even where an island now lies. */
	if (bases->original == pc)
		return NULL;
	for (const KnownArea *area = areas; area->start; area++) {
		const AreaMark *mark =
		    pc - area->start < area->size ? find_mark(area, pc) : find_island(area, pc);

		if (mark) {
			bases->original = mark->original;
			bases->depth = mark->depth;
			bases->function = pc;
			return stub_fde;
		}
	}
	return NULL;
}
