/* The way from an instruction to its function's return, and the effects that it is worked out from.
 */
#include "arch/code_exit.h"
#include "arch/code_frame.h"
#include "arch/decoder.h"
#include "module/cfi.h"

enum { BASE = 0x1000, RAX = 0, RBX = 3, RDI = 5, R12 = 12 };

#define CODE(text) (&(Code){ (const uint8_t *)(text), sizeof(text) - 1, BASE })
#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp,%rbp */
#define ALIGN "\x48\x83\xe4\xe0"    /* and $-32,%rsp */
#define RET "\xc3"
#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"

static void assert_slots(const Code *code, uint64_t offset, int32_t depth, int32_t fp_slot)
{
	FrameExit exit = code_frame_exit(code, BASE + offset, false);

	g_assert_cmpint(frame_exit_slot(&exit, REGISTER_PC), ==, depth);
	g_assert_cmpint(frame_exit_slot(&exit, REGISTER_FP), ==, fp_slot);
}

static void assert_kind(const Code *code, uint64_t offset, ExitKind kind)
{
	g_assert_cmpint(code_frame_exit(code, BASE + offset, false).kind, ==, kind);
}

static void assert_register(const Code *code, uint64_t offset, int number, Expression expected)
{
	FrameExit exit = code_frame_exit(code, BASE + offset, false);
	int64_t distance = -1;

	g_assert_true(expression_distance(exit.registers[number], expected, &distance));
	g_assert_cmpint(distance, ==, 0);
}

static void test_plain_frames(void)
{
	assert_slots(CODE("\x48\x83\xc4\x18\x5d\x5b" RET), 0, 40, 24); /* add; pops */
	assert_slots(CODE(PROLOGUE "\x50\xc9" RET), 0, 0, -1);
	assert_register(CODE(PROLOGUE "\x50\xc9" RET), 4, REGISTER_SP, expression_of(REGISTER_FP, 16));
	assert_slots(CODE("\xff\x25\x10\0\0\0"), 0, 0, -1);   /* a stub */
	assert_slots(CODE("\x5d\x59\xff\xe1"), 0, 8, 0);      /* pop %rbp; pop %rcx; jmp *%rcx */
	assert_slots(CODE("\xb4\x01\xb5\x01" RET), 0, 0, -1); /* %ah and %ch are encoded as SP and FP */
}

static void test_aligned_frames(void)
{
	/* push %rbx; mov %rsp,%rbx; and; mov %rbx,%rsp; pop %rbx */
	const Code *in_register = CODE("\x53\x48\x89\xe3" ALIGN "\x48\x89\xdc\x5b" RET);
	/* mov %rsp,%rax; and; sub $32,%rsp; mov %rax,8(%rsp); xor %eax,%eax; mov 8(%rsp),%rsp */
	const Code *in_memory = CODE("\x48\x89\xe0" ALIGN "\x48\x83\xec\x20\x48\x89\x44\x24\x08\x31\xc0"
	                             "\x48\x8b\x64\x24\x08" RET);

	assert_slots(in_register, 0, 0, -1);
	assert_register(in_register, 0, RBX, expression_of(RBX, 0));
	assert_register(in_register, 8, REGISTER_SP, expression_of(RBX, 16));
	assert_register(in_register, 8, RBX, expression_load(expression_of(RBX, 0)));
	assert_register(in_register, 8, R12, expression_of(R12, 0));
	assert_slots(in_memory, 0, 0, -1);
	assert_register(in_memory, 7, REGISTER_SP, expression_of(RAX, 8));
	assert_register(in_memory, 16, REGISTER_SP,
	                expression_plus(expression_load(expression_of(REGISTER_SP, 8)), 8));
	assert_kind(CODE("\x31\xdb\x48\x89\xdc" RET), 0, EXIT_UNKNOWN); /* the register is lost */
}

static void test_retpolines(void)
{
#define TRAP "\xe8\x07\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9" /* call; pause; lfence; jmp */
#define JUMP TRAP "\x48\x89\x04\x24" RET                  /* mov %rax,(%rsp) */
	const Code *jump = CODE(JUMP);

	assert_slots(CODE(TRAP "\x48\x8d\x64\x24\x08" RET), 0, 0, -1); /* lea 8(%rsp),%rsp */
	assert_kind(jump, 0, EXIT_JUMPS);
	assert_register(jump, 0, REGISTER_PC, expression_of(RAX, 0));
	assert_register(jump, 0, REGISTER_SP, expression_of(REGISTER_SP, 0));
	assert_register(jump, 12, REGISTER_SP, expression_of(REGISTER_SP, 8));
	g_assert_cmpint(code_epilogue_exit(jump).kind, ==, EXIT_JUMPS);
	assert_slots(CODE("\x5d\x48\x8b\x07" JUMP), 0, 8, 0); /* pop %rbp; mov (%rdi),%rax */
	/* A switch of stacks is none: mov 8(%rdi),%rsp; push (%rdi) */
	assert_register(CODE("\x48\x8b\x67\x08\xff\x37" RET), 0, REGISTER_PC,
	                expression_load(expression_of(RDI, 0)));
}

static void test_paths_that_cannot_be_taken(void)
{
	/* A call that never returns, padding, and the next function. */
	assert_kind(CODE("\xff\xd0\x90\x53\x5b" RET), 0, EXIT_UNKNOWN);
	g_assert_cmpint(code_frame_exit(CODE("\xff\xd0\x90\x53\x5b" RET), BASE + 2, true).kind, ==,
	                EXIT_UNKNOWN);
	assert_kind(CODE("\xe8\x01\0\0\0" RET "\xf4"), 0, EXIT_UNKNOWN);
	assert_slots(CODE("\xe8\x01\0\0\0" RET RET), 0, 0, -1); /* but this callee does return */
	/* A loop that pushes an unknown number of words, and then drops four. */
	assert_kind(CODE("\x50\x75\xfd\x48\x83\xc4\x20" RET), 0, EXIT_UNKNOWN);
	assert_register(CODE("\x50\x75\xfd\xc9" RET), 0, REGISTER_SP, expression_of(REGISTER_FP, 16));
}

static void test_fiber_switches(void)
{
	/* push %rbp; mov %rsp,%rax or mov %rsp,(%rsi); mov %rdi,%rsp; pop %rbp */
	for (uint64_t offset = 1; offset <= 4; offset += 3) {
		assert_slots(CODE("\x55\x48\x89\xe0\x48\x89\xfc\x5d" RET), offset, 8, 0);
		assert_slots(CODE("\x55\x48\x89\x26\x48\x89\xfc\x5d" RET), offset, 8, 0);
	}
}

static void test_other_endings(void)
{
	assert_kind(CODE("\x0f\x05\xf4" RET), 0, EXIT_NEVER); /* syscall; hlt */
	assert_kind(CODE("\xff\xd0\xf4" RET), 0, EXIT_NEVER);
	assert_kind(CODE("\xff\xd0\x0f\x0b" RET), 0, EXIT_UNKNOWN); /* ud2, as after abort */
	assert_kind(CODE("\xff\xe0"), 0, EXIT_JUMPS);
	assert_register(CODE("\x90\x90\x48"), 0, REGISTER_PC,
	                expression_of(REGISTER_PC, 2)); /* cut off */
	assert_register(CODE("\xff\xe0"), 0, REGISTER_PC, expression_of(RAX, 0));
	assert_register(CODE("\xe9\0\x10\0\0"), 0, REGISTER_PC, expression_of(REGISTER_PC, 0x1005));
	assert_slots(CODE("\x48\x01\xc8\xff\xe0\x90\x5b" RET), 0, 8, -1); /* add; jmp *%rax; a case */
}

static uint16_t capstone_writes(const Decoder *decoder, const cs_insn *known)
{
	static const x86_reg names[][4] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	const cs_x86 *x86 = &known->detail->x86;
	unsigned written = 0;

	if (known->id == X86_INS_TEST || known->id == X86_INS_NOP || x86->op_count == 0 ||
	    x86->operands[0].type != X86_OP_REG || !(x86->operands[0].access & CS_AC_WRITE) ||
	    cs_insn_group(decoder->handle, known, CS_GRP_CALL))
		return 0;
	for (unsigned number = 0; number < 8; number++) {
		x86_reg name = x86->operands[0].reg;
		for (unsigned width = 0; width < 4; width++)
			written |= (unsigned)(name == names[number][width]) << number;
		if (name == X86_REG_R8 + number || name == X86_REG_R8D + number ||
		    name == X86_REG_R8W + number || name == X86_REG_R8B + number)
			written |= 1U << (8 + number);
	}
	return (uint16_t)written;
}

/* No destination is missed, and SP and FP are never taken for one. */
static void test_effects_against_capstone(void)
{
	g_autoptr(ElfFile) file = elf_file_open(LIBC);
	g_auto(Decoder) decoder = decoder_open();
	CfiIndex *cfi = cfi_index_new(file, NULL);
	uint32_t compared = 0;
	Effect effect;

	for (size_t i = 0; i < cfi->ranges->len; i++) {
		const CfiRange *range = cfi_index_at(cfi, i);
		g_autoptr(GBytes) bytes = elf_file_image(file, range->start, range->end - range->start);
		Code code = code_over(range->common->signal_frame ? NULL : bytes, range->start);

		for (size_t at = 0; effect_decode(&code, at, &effect); at += effect.size) {
			const cs_insn *known = decoder_decode(&decoder, &code, at);
			if (!known || known->id == X86_INS_LEAVE || known->id == X86_INS_XCHG ||
			    known->id == X86_INS_XADD || known->id == X86_INS_MULX)
				continue;
			uint16_t written = capstone_writes(&decoder, known);

			for (unsigned number = 0; number < REGISTER_PC; number++) {
				bool is_exact = number == REGISTER_SP || number == REGISTER_FP;
				if ((written >> number & 1 || is_exact) &&
				    effect_writes(&effect, number) != (written >> number & 1))
					g_error("register %u of %s %s", number, known->mnemonic, known->op_str);
			}
			compared++;
		}
	}
	g_assert_cmpuint(compared, >, 100000);
	cfi_index_free(cfi);
}

/* Whether a range begins a function, unlike a cold part, whose rules start at its first byte. */
static bool starts_function(const CfiRange *range)
{
	enum { NOP, ADVANCE = 1, ADVANCE_LONG_LAST = 4 };
	uint8_t first = range->instructions_size ? range->instructions[0] : NOP;

	return !range->common->signal_frame && (first <= ADVANCE_LONG_LAST || first >> 6 == ADVANCE);
}

/* The way on to the return must find the depth that the way from the function's start finds. Only
 * code that leads nowhere but into a call that never returns can mislead it. */
static void test_exits_against_entries(void)
{
	g_autoptr(ElfFile) file = elf_file_open(LIBC);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const ElfSection *text = elf_file_section(file, ".text");
	g_autoptr(GBytes) bytes = elf_file_contents(file, text);
	const Code all = code_over(bytes, text->header.sh_addr);
	CfiIndex *cfi = cfi_index_new(file, NULL);
	uint32_t asked = 0, answered = 0, wrong = 0;
	Instruction instruction;

	for (size_t i = 0; i < cfi->ranges->len; i++) {
		const CfiRange *range = cfi_index_at(cfi, i);
		if (!starts_function(range) || range->start - all.address >= all.size)
			continue;
		Code code = { all.bytes + (range->start - all.address), range->end - range->start,
			          range->start };

		for (size_t at = 0; instruction_decode(&code, at, &instruction); at += instruction.size) {
			FrameShape shape;
			if (g_rand_int_range(random, 0, 40) > 0 || instruction.is_filler ||
			    !code_frame_shape(&code, instruction.address, &shape))
				continue;
			FrameExit exit = code_frame_exit(&all, instruction.address, false);
			int32_t depth = frame_exit_slot(&exit, REGISTER_PC);

			asked++;
			answered += exit.kind == EXIT_RETURNS || exit.kind == EXIT_JUMPS;
			if (depth >= 0 && depth != shape.depth) {
				g_assert_false(exit.is_certain);
				wrong++;
			}
		}
	}
	g_test_message("%u asked, %u answered, %u wrong", asked, answered, wrong);
	g_assert_cmpuint(asked, >, 3000);
	g_assert_cmpuint(answered, >, asked * 95 / 100);
	g_assert_cmpuint(wrong, <=, asked / 1000);
	cfi_index_free(cfi);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/exit/plain", test_plain_frames);
	g_test_add_func("/exit/aligned", test_aligned_frames);
	g_test_add_func("/exit/retpolines", test_retpolines);
	g_test_add_func("/exit/impossible-paths", test_paths_that_cannot_be_taken);
	g_test_add_func("/exit/fiber-switches", test_fiber_switches);
	g_test_add_func("/exit/other-endings", test_other_endings);
	g_test_add_func("/exit/effects", test_effects_against_capstone);
	g_test_add_func("/exit/entries", test_exits_against_entries);
	return g_test_run();
}
