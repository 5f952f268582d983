#include "lang/python/prologue.h"

#include "arch/code_frame.h"
#include "arch/instruction.h"

/* The first branch checks the thread state, and the second, which comes after the stores, the depth
 * of recursion or whether to throw. Neither is run again for the frames that the loop calls. */
PyPrologue py_prologue_find(const PyLayout *layout, const CodeMapping *code)
{
	enum { PROLOGUE_MOST_BYTES = 512, BRANCHES = 2 };
	const ElfFile *file = code->module->elf;
	uint64_t loop = layout->cframe.previous ? elf_file_find_export(file, PY_LOOP_NAME) : 0;
	g_autoptr(GBytes) bytes = loop ? elf_file_image(file, loop, PROLOGUE_MOST_BYTES) : NULL;
	Code start = code_over(bytes, code->bias + loop);
	PyPrologue prologue = { 0 };
	Instruction instruction;
	FrameShape shape;
	int branches = 0;

	for (size_t at = 0; instruction_decode(&start, at, &instruction) &&
	                    code_frame_shape(&start, instruction.address, &shape);
	     at += instruction.size) {
		if ((uint64_t)shape.depth != prologue.frame_bytes)
			prologue = (PyPrologue){ instruction.address, .frame_bytes = (uint64_t)shape.depth };
		prologue.end = instruction.address + instruction.size;
		if (instruction.flow == FLOW_BRANCH && ++branches == BRANCHES)
			return prologue;
	}
	return (PyPrologue){ 0 };
}

/* Whether _PyCFrames lead from this one up the stack, from above `low`, to the state's root. */
static bool leads_to_root(PyReader *reader, uint64_t cframe, uint64_t low, uint64_t state)
{
	enum { GAP_MOST_BYTES = 1 << 23, STEPS_MOST = 1 << 16 };
	uint64_t root = state + reader->layout->cframe.root;

	for (int steps = 0; steps == 0 || cframe != root; steps++) {
		if (cframe <= low || cframe - low > GAP_MOST_BYTES || steps == STEPS_MOST)
			return false;
		low = cframe;
		cframe = py_read_word(reader, cframe + reader->layout->cframe.previous);
	}
	return true;
}

/* The one before is in a register until it has been stored. Both places can also hold one that is
 * further out, so the nearest is taken. */
uint64_t py_prologue_find_top(const PyPrologue *prologue, PyReader *reader,
                              const Registers *registers, uint64_t state)
{
	uint64_t top = py_read_word(reader, state + reader->layout->thread.frame), nearest = 0;
	uint64_t pc = registers->value[REGISTER_PC], sp = registers->value[REGISTER_SP];
	if (pc < prologue->start || pc >= prologue->end || top - sp >= prologue->frame_bytes)
		return top;

	for (int number = 0; number <= REGISTER_COUNT; number++) {
		uint64_t cframe = number < REGISTER_COUNT
		                      ? registers->value[number]
		                      : py_read_word(reader, top + reader->layout->cframe.previous);

		if ((!nearest || cframe < nearest) &&
		    leads_to_root(reader, cframe, sp + prologue->frame_bytes, state))
			nearest = cframe;
	}
	return nearest;
}
