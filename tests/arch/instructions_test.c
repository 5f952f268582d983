/* The length decoder against Capstone, and the bins of times. */

#include "agent/shm.h"
#include "arch/decoder.h"
#include "arch/instruction.h"
#include "module/cfi.h"

static uint64_t capstone_target(const cs_insn *known, bool is_direct)
{
	const cs_x86 *x86 = &known->detail->x86;

	for (uint8_t i = 0; i < x86->op_count; i++) {
		if (is_direct && x86->operands[i].type == X86_OP_IMM)
			return (uint64_t)x86->operands[i].imm;
		if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == X86_REG_RIP)
			return known->address + known->size + (uint64_t)x86->operands[i].mem.disp;
	}
	return 0;
}

/* The C library has hand-written code for every vector extension. */
static void test_c_library(void)
{
	g_autoptr(ElfFile) file = elf_file_open("/lib/x86_64-linux-gnu/libc.so.6");
	g_auto(Decoder) decoder = decoder_open();
	CfiIndex *cfi = cfi_index_new(file, NULL);
	uint32_t compared = 0;
	Instruction ours;

	for (size_t i = 0; i < cfi->ranges->len; i++) {
		const CfiRange *range = cfi_index_at(cfi, i);
		g_autoptr(GBytes) bytes = elf_file_image(file, range->start, range->end - range->start);
		Code code = code_over(range->common->signal_frame ? NULL : bytes, range->start);

		for (size_t at = 0; at < code.size; at += ours.size) {
			const cs_insn *known = decoder_decode(&decoder, &code, at);

			g_assert_true(instruction_decode(&code, at, &ours));
			if (!known || code.bytes[at] == 0x9b) /* Capstone joins a wait to what follows */
				continue;
			g_assert_cmpuint(ours.size, ==, known->size);
			g_assert_cmpint(ours.flow == FLOW_RETURN, ==, known->id == X86_INS_RET);
			g_assert_cmpint(ours.flow == FLOW_CALL || ours.flow == FLOW_CALL_INDIRECT, ==,
			                known->id == X86_INS_CALL);
			g_assert_cmpint(ours.flow == FLOW_JUMP || ours.flow == FLOW_JUMP_INDIRECT, ==,
			                known->id == X86_INS_JMP);
			if (ours.flow != FLOW_FIXED)
				g_assert_cmphex(ours.target, ==,
				                capstone_target(known, instruction_is_direct(&ours)));
			compared++;
		}
	}
	g_assert_cmpuint(compared, >, 100000);
	cfi_index_free(cfi);
}

/* An instruction that is cut short is none, and what follows it does not matter. */
static void test_any_bytes(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	Instruction whole, again;

	for (int i = 0; i < 200000; i++) {
		uint8_t bytes[16];
		for (size_t k = 0; k < sizeof bytes; k++)
			bytes[k] = (uint8_t)g_rand_int(rand);
		if (!instruction_decode(&(Code){ bytes, sizeof bytes, 0 }, 0, &whole))
			continue;
		g_autofree uint8_t *exact = g_memdup2(bytes, whole.size);

		g_assert_true(instruction_decode(&(Code){ exact, whole.size, 0 }, 0, &again));
		g_assert_cmphex(again.target, ==, whole.target);
		g_assert_false(instruction_decode(&(Code){ exact, whole.size - 1U, 0 }, 0, &again));
	}
}

static void test_bins(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);

	for (int i = 0; i < 100000; i++) {
		int64_t ns = (int64_t)(((uint64_t)g_rand_int(rand) << 10) >> g_rand_int_range(rand, 0, 42));
		uint32_t bin = time_bin_of((uint64_t)ns);

		g_assert_cmpint(time_bin_start(bin), <=, ns);
		g_assert_cmpint(ns, <, time_bin_start(bin + 1));
		g_assert_cmpint(time_bin_start(bin + 1) - time_bin_start(bin), <=, MAX(ns / 16, 1));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/instructions/c-library", test_c_library);
	g_test_add_func("/instructions/any-bytes", test_any_bytes);
	g_test_add_func("/instructions/bins", test_bins);
	return g_test_run();
}
