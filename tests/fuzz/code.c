/* The harnesses for machine code, and for the finisher's frame. */
#include "arch/code_entries.h"
#include "arch/code_exit.h"
#include "arch/code_frame.h"
#include "arch/code_patterns.h"
#include "arch/code_prologue.h"
#include "arch/disassembly.h"
#include "arch/finisher.h"
#include "arch/wait_loops.h"
#include "harnesses.h"

/* Where it lies, a place in it, and code, as read for listings and for unwinding without tables. */
void fuzz_code(ByteReader input)
{
	uint64_t address = byte_reader_fixed(&input, 1) % 2 ? UINT64_MAX - 20 : 0x1000, target = 0;
	uint64_t place = address + byte_reader_fixed(&input, 1);
	Code code = { input.at, byte_reader_left(&input), address };
	g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
	g_autoptr(GArray) instructions = code_disassemble(&code, strings);
	size_t covered = 0;

	for (guint i = 0; i < instructions->len; i++)
		covered += g_array_index(instructions, Disassembled, i).size;
	g_assert_cmpuint(covered, ==, code.size);
	g_array_unref(code_possible_targets(&code));
	code_frame_shape(&code, place, &(FrameShape){ 0 });
	code_frame_exit(&code, place, place % 2);
	code_epilogue_exit(&code);
	g_array_unref(code_possible_entries(&code));
	code_possible_depths(&code, place);
	code_prologue_fp_offset(&code, place);
	code_is_replacement(&code, place);
	code_returns_from_signal(&code);
	code_ending_call(&code, &target);
	code_stub_slot(&code);
	wait_code_at(&code, place, &target);
	code_is_leaf(&code, &target);
	code_find_third_argument(&code, place, 0x800700);
}

/* A place in the finisher, a cursor, and the frame that a thread's stack holds. */
void fuzz_finisher(ByteReader input)
{
	FinisherFrame frame = { 0 };
	KernelRegisters registers = { .rip = FINISHER_OFFSET + byte_reader_fixed(&input, 1) };
	uint32_t side = 0;

	registers.rbx = byte_reader_fixed(&input, 2);
	memcpy(&frame, input.at, MIN(byte_reader_left(&input), sizeof frame));
	finisher_leave(&frame, &registers, &side);
	g_assert_cmpint(kernel_registers_result(&registers), >=, 0);
}
