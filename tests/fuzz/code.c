/* The harness for machine code that goes through Capstone. */
#include "arch/disassembly.h"
#include "harnesses.h"

/* Where it lies, a place in it, and code, as read for listings and for unwinding without tables. */
void fuzz_code(Reader input)
{
	uint64_t address = reader_fixed(&input, 1) % 2 ? UINT64_MAX - 20 : 0x1000, target = 0;
	uint64_t place = address + reader_fixed(&input, 1);
	Code code = { input.at, reader_left(&input), address };
	g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
	g_autoptr(GArray) instructions = code_disassemble(&code, strings);
	size_t covered = 0;

	for (guint i = 0; i < instructions->len; i++)
		covered += g_array_index(instructions, Disassembled, i).size;
	g_assert_cmpuint(covered, ==, code.size);
	g_array_unref(code_possible_targets(&code));
	code_frame_shape(&code, place, &(FrameShape){ 0 });
	code_frame_exit(&code, place);
	code_returns_from_signal(&code);
	code_ending_call(&code, &target);
	code_stub_slot(&code);
}
