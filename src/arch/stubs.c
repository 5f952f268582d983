#include "arch/stubs.h"

#include <string.h>
#include <sys/syscall.h>

#include "arch/syscalls.h"

#define PUT(assembler, ...)                                                                        \
	g_byte_array_append((assembler)->bytes, (const uint8_t[]){ __VA_ARGS__ },                      \
	                    sizeof(const uint8_t[]){ __VA_ARGS__ })

enum { PUSH_RAX = 0x50, PUSH_RCX, POP_RAX = 0x58, POP_RCX, RET = 0xc3 };

static void put_number(Assembler *assembler, uint64_t number, guint size)
{
	g_byte_array_append(assembler->bytes, (const uint8_t *)&number, size);
}

/* Sets the displacement at `at` in an instruction that has just been written. */
static void aim(Assembler *assembler, size_t at, uint64_t target)
{
	int64_t distance = (int64_t)(target - assembler_here(assembler));
	int32_t displacement = (int32_t)distance;

	assembler->out_of_reach |= displacement != distance;
	memcpy(assembler->bytes->data + at, &displacement, sizeof displacement);
}

static void put_relative(Assembler *assembler, uint64_t target)
{
	put_number(assembler, 0, 4);
	aim(assembler, assembler->bytes->len - 4, target);
}

static void set_depth(const Assembler *assembler, int depth)
{
	if (assembler->on_depth)
		assembler->on_depth(assembler->data, (uint16_t)depth);
}

/* Each of these returns the new depth. */
static int push(Assembler *assembler, int depth, uint8_t opcode)
{
	PUT(assembler, opcode);
	depth += opcode < POP_RAX ? WORD_BYTES : -WORD_BYTES;
	set_depth(assembler, depth);
	return depth;
}

static int lower_stack(Assembler *assembler, int depth, int bytes)
{
	PUT(assembler, 0x48, 0x8d, 0xa4, 0x24); /* lea n(%rsp), %rsp */
	put_number(assembler, (uint64_t)-bytes, 4);
	set_depth(assembler, depth + bytes);
	return depth + bytes;
}

static int call_agent(Assembler *assembler, int depth, const AgentPlaces *places, uint32_t hook)
{
	PUT(assembler, 0x68); /* push $hook */
	put_number(assembler, hook, 4);
	set_depth(assembler, depth + WORD_BYTES);
	PUT(assembler, 0xff, 0x15); /* call *slot(%rip) */
	put_relative(assembler, places->hook_slot);
	return depth + WORD_BYTES;
}

void stub_hook(Assembler *assembler, const AgentPlaces *places, uint32_t hook)
{
	int depth = call_agent(assembler, lower_stack(assembler, 0, RED_ZONE_BYTES), places, hook);

	lower_stack(assembler, depth, -depth);
}

/* Returns what to give land(). */
static guint skip(Assembler *assembler, uint8_t opcode)
{
	PUT(assembler, opcode, 0);
	return assembler->bytes->len;
}

static void land(const Assembler *assembler, guint from)
{
	assembler->bytes->data[from - 1] = (uint8_t)(assembler->bytes->len - from);
}

/* May change RAX, RCX and the flags. */
static void add_one(Assembler *assembler, int depth, const AgentPlaces *places, CellPlace cell,
                    uint32_t hook)
{
	PUT(assembler, 0x64, 0x69, 0x04, 0x25, 0, 0, 0, 0); /* imul $factor, %fs:0, %eax */
	put_number(assembler, places->key_factor, 4);
	PUT(assembler, 0xc1, 0xe8, (uint8_t)(32 - places->key_bits)); /* shr $n, %eax */
	PUT(assembler, 0x48, 0xb9);                                   /* mov $slots, %rcx */
	put_number(assembler, places->slots, 8);
	PUT(assembler, 0x48, 0x8b, 0x0c, 0xc1, 0x48, 0x85, 0xc9); /* mov (%rcx,%rax,8), %rcx; test */
	guint no_slot = skip(assembler, 0x74);                    /* je */
	PUT(assembler, 0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0); /* mov %fs:0, %rax */
	PUT(assembler, 0x48, 0x39, 0x01);                         /* cmp %rax, (%rcx) */
	guint other_slot = skip(assembler, 0x75);                 /* jne */
	PUT(assembler, 0x48, 0x8b, 0x89);                         /* mov in_slot(%rcx), %rcx */
	put_number(assembler, cell.in_slot, 4);
	PUT(assembler, 0x48, 0x85, 0xc9);    /* test %rcx, %rcx */
	guint known = skip(assembler, 0x75); /* jne */
	land(assembler, no_slot);
	land(assembler, other_slot);
	push(assembler, call_agent(assembler, depth, places, hook), POP_RCX);
	guint done = skip(assembler, 0xeb); /* jmp */
	land(assembler, known);
	PUT(assembler, 0x48, 0xff, 0x81); /* incq in_block(%rcx) */
	put_number(assembler, cell.in_block, 4);
	land(assembler, done);
}

void stub_count(Assembler *assembler, const AgentPlaces *places, CellPlace cell, uint32_t hook,
                bool at_entry)
{
	int depth = push(assembler, at_entry ? 0 : lower_stack(assembler, 0, RED_ZONE_BYTES), PUSH_RAX);

	if (!at_entry) {
		PUT(assembler, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto %al */
		depth = push(assembler, depth, PUSH_RAX);
	}
	depth = push(assembler, depth, PUSH_RCX);
	add_one(assembler, depth, places, cell, hook);
	depth = push(assembler, push(assembler, depth, POP_RCX), POP_RAX);
	if (!at_entry) {
		PUT(assembler, 0x04, 0x7f, 0x9e); /* add $127, %al; sahf */
		lower_stack(assembler, push(assembler, depth, POP_RAX), -RED_ZONE_BYTES);
	}
}

void stub_count_alone(Assembler *assembler, uint64_t cell)
{
	PUT(assembler, 0x48, 0xff, 0x05); /* incq cell(%rip) */
	put_relative(assembler, cell);
}

void stub_jump(Assembler *assembler, uint64_t target)
{
	PUT(assembler, 0xe9);
	put_relative(assembler, target);
}

void stub_copy(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
               uint64_t bias)
{
	guint start = assembler->bytes->len;

	g_byte_array_append(assembler->bytes, bytes, instruction->size);
	if (instruction->relative_at)
		aim(assembler, start + instruction->relative_at, instruction->target + bias);
}

void stub_branch(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
                 uint64_t target)
{
	uint8_t opcode = bytes[instruction->opcode_at];

	if (opcode >> 4 != 0xe) {
		PUT(assembler, 0x0f, 0x80 | (opcode & 0x0f));
		put_relative(assembler, target);
		return;
	}
	/* loop and jrcxz have only a short form. */
	g_byte_array_append(assembler->bytes, bytes, instruction->opcode_at + 1U);
	PUT(assembler, SHORT_JUMP_BYTES, 0xeb, NEAR_JUMP_BYTES);
	stub_jump(assembler, target);
}

static void store_on_stack(Assembler *assembler, uint8_t offset, uint64_t value)
{
	for (uint8_t half = 0; half < 2; half++) {
		PUT(assembler, 0xc7, 0x44, 0x24, (uint8_t)(offset + 4 * half)); /* movl $n, offset(%rsp) */
		put_number(assembler, value >> 32 * half, 4);
	}
}

/* Turns an indirect call or jump into a push of where it leads. */
static void push_operand(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
                         uint64_t bias)
{
	guint modrm_at = assembler->bytes->len + instruction->opcode_at + 1;

	stub_copy(assembler, instruction, bytes, bias);
	assembler->bytes->data[modrm_at] |= 6 << 3;
}

/* None of this changes a flag. */
void stub_redirect_jump(Assembler *assembler, const Instruction *jump, const uint8_t *bytes,
                        uint64_t bias, uint64_t sought, uint64_t instead)
{
	int depth = push(assembler, lower_stack(assembler, 0, RED_ZONE_BYTES), PUSH_RCX);

	depth = push(assembler, depth, PUSH_RAX);
	push_operand(assembler, jump, bytes, bias);
	set_depth(assembler, depth + WORD_BYTES);
	push(assembler, depth + WORD_BYTES, POP_RAX);
	PUT(assembler, 0x48, 0xb9); /* mov $-sought, %rcx */
	put_number(assembler, -sought, 8);
	PUT(assembler, 0x48, 0x8d, 0x0c, 0x01); /* lea (%rcx,%rax), %rcx */
	depth = push(assembler, depth, POP_RAX);
	guint found = skip(assembler, 0xe3); /* jrcxz */
	lower_stack(assembler, push(assembler, depth, POP_RCX), -RED_ZONE_BYTES);
	guint done = skip(assembler, 0xeb);
	land(assembler, found);
	set_depth(assembler, depth);
	lower_stack(assembler, push(assembler, depth, POP_RCX), -RED_ZONE_BYTES);
	stub_jump(assembler, instead);
	land(assembler, done);
}

/* The process may turn on a shadow stack after its probes are in. Without one, rdssp does nothing.
 * None of this changes a flag. */
static void call_if_shadowed(Assembler *assembler, const Instruction *instruction,
                             const uint8_t *bytes, uint64_t bias)
{
	int depth = push(assembler, 0, PUSH_RCX);

	PUT(assembler, 0xb9, 0, 0, 0, 0, 0xf3, 0x48, 0x0f, 0x1e, 0xc9); /* mov $0, %ecx; rdsspq %rcx */
	guint has_none = skip(assembler, 0xe3);                         /* jrcxz */
	push(assembler, depth, POP_RCX);
	if (instruction->flow == FLOW_CALL) {
		PUT(assembler, 0xe8);
		put_relative(assembler, instruction->target + bias);
	} else {
		stub_copy(assembler, instruction, bytes, bias);
	}
	stub_jump(assembler, instruction->address + instruction->size + bias);
	land(assembler, has_none);
	set_depth(assembler, depth);
	push(assembler, depth, POP_RCX);
}

void stub_call(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
               uint64_t bias)
{
	uint64_t back = instruction->address + instruction->size + bias;

	call_if_shadowed(assembler, instruction, bytes, bias);
	/* A real call, so that the processor mispredicts only this return and not all outer ones. */
	if (instruction->flow == FLOW_CALL) {
		PUT(assembler, 0xe8, 1, 0, 0, 0, BREAKPOINT);
		set_depth(assembler, WORD_BYTES);
		store_on_stack(assembler, 0, back);
		stub_jump(assembler, instruction->target + bias);
		return;
	}
	push_operand(assembler, instruction, bytes, bias);
	set_depth(assembler, WORD_BYTES);
	PUT(assembler, 0xff, 0x34, 0x24); /* push (%rsp) */
	set_depth(assembler, 2 * WORD_BYTES);
	store_on_stack(assembler, WORD_BYTES, back);
	PUT(assembler, RET);
}

void stub_return(Assembler *assembler)
{
	PUT(assembler, RET);
}

void stub_return_result(Assembler *assembler)
{
	PUT(assembler, 0x48, 0x85, 0xc0, 0x74, 1, RET); /* test %rax, %rax; je */
}

size_t stub_skippable_size(const uint8_t bytes[SKIPPABLE_BYTES])
{
	static const uint8_t known[][SKIPPABLE_BYTES] = {
		{ 0x0f, 0x31 }, /* rdtsc */
		{ 0x48, 0xad }, /* lodsq */
		{ 0xf3, 0xa4 }, /* rep movsb */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (memcmp(bytes, known[i], SKIPPABLE_BYTES) == 0)
			return SKIPPABLE_BYTES;
	return 0;
}

bool jump_encode(uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
	int64_t distance = (int64_t)(target - address - size);

	bytes[0] = size == NEAR_JUMP_BYTES ? 0xe9 : 0xeb;
	memcpy(bytes + 1, &distance, size - 1);
	return distance == (size == NEAR_JUMP_BYTES ? (int32_t)distance : (int8_t)distance);
}

void stub_system_call(Assembler *assembler, const KernelRegisters *saved)
{
	int64_t result = (int64_t)saved->orig_rax < 0 ? 0 : (int64_t)saved->rax;
	bool restarts = result == RESULT_RESTART || result == RESULT_RESTART_ALWAYS ||
	                result == RESULT_RESTART_UNLESS_HANDLED || result == RESULT_RESUME;
	uint64_t number = result == RESULT_RESUME ? SYS_restart_syscall : saved->orig_rax;
	const uint64_t values[][2] = {
		{ 0, restarts ? number : saved->rax },
		{ 1, saved->rcx },
		{ 2, saved->rdx },
		{ 6, saved->rsi },
		{ 7, saved->rdi },
		{ 8, saved->r8 },
		{ 9, saved->r9 },
		{ 10, saved->r10 },
		{ 11, saved->r11 },
	};

	PUT(assembler, 0x0f, 0x05);
	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		PUT(assembler, (uint8_t)(0x48 | values[i][0] >> 3), (uint8_t)(0xb8 | (values[i][0] & 7)));
		put_number(assembler, values[i][1], 8);
	}
	PUT(assembler, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	put_number(assembler, saved->rip - (restarts ? SYSCALL_BYTES : 0), 8);
}
