#include "arch/code_frame.h"

#include "arch/code_patterns.h"
#include "arch/decoder.h"
#include "arch/registers.h"

enum {
	DEPTH_VARIES = INT32_MIN,
	DEPTH_LIMIT = 1 << 28,
	CALL_ALIGNMENT = 16,
	EXIT_ORIGIN = 1 << 24,
};

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

/* Whether the next instruction cannot follow one of this kind. */
static bool ends_flow(unsigned id)
{
	return id == X86_INS_JMP || id == X86_INS_RET || id == X86_INS_UD2 || id == X86_INS_INT3 ||
	       id == X86_INS_HLT;
}

static int32_t moved(int32_t depth, int64_t bytes)
{
	if (depth == DEPTH_VARIES || bytes < -DEPTH_LIMIT || bytes > DEPTH_LIMIT ||
	    depth + bytes > DEPTH_LIMIT || depth + bytes < 0)
		return DEPTH_VARIES;
	return (int32_t)(depth + bytes);
}

/* The depth after an instruction whose destination is SP. */
static int32_t depth_after_write(const cs_insn *instruction, FrameShape shape)
{
	const cs_x86_op *source = &instruction->detail->x86.operands[1];
	int32_t at_fp = shape.fp_depth >= 0 ? shape.fp_depth : DEPTH_VARIES;

	if (instruction->id == X86_INS_SUB && source->type == X86_OP_IMM)
		return moved(shape.depth, source->imm);
	if (instruction->id == X86_INS_ADD && source->type == X86_OP_IMM)
		return moved(shape.depth, -source->imm);
	if (instruction->id == X86_INS_MOV && is_register(source, X86_REG_RBP))
		return at_fp;
	if (instruction->id == X86_INS_LEA && source->mem.index == X86_REG_INVALID) {
		if (source->mem.base == X86_REG_RSP)
			return moved(shape.depth, -source->mem.disp);
		if (source->mem.base == X86_REG_RBP)
			return moved(at_fp, -source->mem.disp);
	}
	return DEPTH_VARIES;
}

static FrameShape shape_after(const cs_insn *instruction, FrameShape shape)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *first = &x86->operands[0];
	bool writes = x86->op_count > 0 && (first->access & CS_AC_WRITE);

	if (instruction->id == X86_INS_PUSH || instruction->id == X86_INS_PUSHFQ)
		shape.depth = moved(shape.depth, WORD_BYTES);
	else if (instruction->id == X86_INS_POP || instruction->id == X86_INS_POPFQ)
		shape.depth = moved(shape.depth, -WORD_BYTES);
	else if (instruction->id == X86_INS_LEAVE)
		return (FrameShape){ moved(shape.fp_depth, -WORD_BYTES), -1 };
	else if (writes && is_register(first, X86_REG_RSP))
		shape.depth = depth_after_write(instruction, shape);

	if (!writes || !(is_register(first, X86_REG_RBP) || is_register(first, X86_REG_EBP)))
		return shape;
	const cs_x86_op *source = &x86->operands[1];
	shape.fp_depth = -1;
	if (instruction->id == X86_INS_MOV && is_register(source, X86_REG_RSP))
		shape.fp_depth = MAX(shape.depth, -1);
	else if (instruction->id == X86_INS_LEA && source->mem.base == X86_REG_RSP &&
	         source->mem.index == X86_REG_INVALID)
		shape.fp_depth = MAX(moved(shape.depth, -source->mem.disp), -1);
	return shape;
}

typedef struct {
	FrameShape shape;
	bool reached;
	uint8_t length;
} CodePoint;

typedef struct {
	Decoder decoder;
	const Code *code;
	CodePoint *points; /* one per byte */
	GArray *work;      /* offsets to visit */
	bool has_switch;
	FrameShape at_switch;
} ShapeSearch;

/* Where two paths disagree, nothing is known; each point thus changes at most twice. */
static void search_reach(ShapeSearch *search, uint64_t offset, FrameShape shape)
{
	if (offset >= search->code->size)
		return;
	CodePoint *point = &search->points[offset];
	if (point->reached) {
		if (shape.depth != point->shape.depth)
			shape.depth = DEPTH_VARIES;
		if (shape.fp_depth != point->shape.fp_depth)
			shape.fp_depth = -1;
		if (shape.depth == point->shape.depth && shape.fp_depth == point->shape.fp_depth)
			return;
	}
	point->reached = true;
	point->shape = shape;
	g_array_append_val(search->work, offset);
}

static void search_visit(ShapeSearch *search, uint64_t offset)
{
	const cs_insn *instruction = decoder_decode(&search->decoder, search->code, offset);
	if (!instruction)
		return;
	const cs_x86_op *target = &instruction->detail->x86.operands[0];
	FrameShape after = shape_after(instruction, search->points[offset].shape);
	unsigned id = instruction->id;

	search->points[offset].length = (uint8_t)instruction->size;
	if (cs_insn_group(search->decoder.handle, instruction, CS_GRP_JUMP)) {
		if (target->type == X86_OP_IMM) {
			search_reach(search, (uint64_t)target->imm - search->code->address, after);
		} else if (after.depth != 0) { /* with the frame gone it is a tail call */
			bool agrees = !search->has_switch || search->at_switch.depth == after.depth;
			search->at_switch = agrees ? after : (FrameShape){ DEPTH_VARIES, -1 };
			search->has_switch = true;
		}
	}
	if (!ends_flow(id))
		search_reach(search, offset + instruction->size, after);
}

static void search_from(ShapeSearch *search, uint64_t offset, FrameShape shape)
{
	search_reach(search, offset, shape);
	while (search->work->len > 0) {
		offset = g_array_index(search->work, uint64_t, search->work->len - 1);
		g_array_set_size(search->work, search->work->len - 1);
		search_visit(search, offset);
	}
}

/* Code that no direct jump reaches is a case of a switch, and starts with the switch's frame. */
static void search_switch_cases(ShapeSearch *search, uint64_t wanted)
{
	for (uint64_t offset = 0; offset <= wanted && !search->points[wanted].reached;) {
		if (search->points[offset].length > 0) {
			offset += search->points[offset].length;
			continue;
		}
		const cs_insn *instruction = decoder_decode(&search->decoder, search->code, offset);
		if (!instruction)
			return;
		uint64_t next = offset + instruction->size;
		if (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3)
			search_from(search, offset, search->at_switch);
		offset = next;
	}
}

bool code_frame_shape(const Code *code, uint64_t address, FrameShape *shape)
{
	uint64_t wanted = address - code->address;
	if (wanted >= code->size)
		return false;
	ShapeSearch search = {
		.decoder = decoder_open(),
		.code = code,
		.points = g_new0(CodePoint, code->size),
		.work = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};

	search_from(&search, 0, (FrameShape){ 0, -1 });
	if (search.has_switch)
		search_switch_cases(&search, wanted);
	*shape = search.points[wanted].shape;
	bool known = search.points[wanted].reached && shape->depth != DEPTH_VARIES;

	g_array_unref(search.work);
	g_free(search.points);
	decoder_clear(&search.decoder);
	return known;
}

/* One path on from an instruction. The true depth is unknown, so depths count from EXIT_ORIGIN. */
typedef struct {
	uint64_t offset;
	FrameShape shape;
	int32_t fp_slot;
	int32_t call_depth; /* at its first call, or -1 */
	unsigned previous;  /* instruction */
} ExitPath;

typedef struct {
	FrameExit exit;
	bool undecided;
} ExitSearch;

static void add_return(ExitSearch *search, const ExitPath *path)
{
	int32_t depth = EXIT_ORIGIN - path->shape.depth;

	/* A path that runs off a call that never returns, into the next function, can be told: by that
	 * path's depths, the call was made with a misaligned stack. */
	if (depth < 0 || (path->call_depth >= 0 &&
	                  (path->call_depth - path->shape.depth) % CALL_ALIGNMENT != WORD_BYTES))
		return;
	search->undecided |= search->exit.kind == EXIT_RETURNS && search->exit.depth != depth;
	search->exit.kind = EXIT_RETURNS;
	search->exit.depth = depth;
	search->exit.fp_slot = path->fp_slot;
}

/* Moves the path past an instruction, and adds any branch to `paths`. False where it ends. */
static bool path_advance(ExitPath *path, const Decoder *decoder, const Code *code, GArray *paths,
                         ExitSearch *search)
{
	const cs_insn *instruction = decoder_decode(decoder, code, path->offset);
	if (!instruction)
		return false;
	const cs_x86_op *operand = &instruction->detail->x86.operands[0];
	unsigned id = instruction->id;
	bool jumps = cs_insn_group(decoder->handle, instruction, CS_GRP_JUMP);

	if (id == X86_INS_RET ||
	    (jumps && operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP))
		add_return(search, path);
	if (id == X86_INS_HLT && path->previous == X86_INS_SYSCALL && path->call_depth < 0 &&
	    search->exit.kind == EXIT_UNKNOWN)
		search->exit.kind = EXIT_NEVER;
	if (id == X86_INS_CALL && path->call_depth < 0)
		path->call_depth = path->shape.depth;
	if (id == X86_INS_POP && is_register(operand, X86_REG_RBP))
		path->fp_slot = MAX(EXIT_ORIGIN - path->shape.depth, -1);
	path->shape = shape_after(instruction, path->shape);
	path->offset += instruction->size;
	path->previous = id;
	if (path->shape.depth == DEPTH_VARIES) {
		search->undecided |= id == X86_INS_LEAVE || id == X86_INS_MOV || id == X86_INS_LEA;
		return false;
	}
	if (jumps && operand->type == X86_OP_IMM) {
		ExitPath branch = *path;
		branch.offset = (uint64_t)operand->imm - code->address;
		g_array_append_val(paths, branch);
	}
	return !ends_flow(id);
}

FrameExit code_frame_exit(const Code *code, uint64_t address)
{
	g_auto(Decoder) decoder = decoder_open();
	g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(ExitPath));
	g_autofree bool *seen = g_new0(bool, code->size);
	ExitPath first = { address - code->address, { EXIT_ORIGIN, -1 }, -1, -1, X86_INS_INVALID };
	ExitSearch search = { 0 };
	if (first.offset >= code->size)
		return search.exit;

	const Code before = { code->bytes + first.offset - MIN(first.offset, CALL_MAX_BYTES),
		                  MIN(first.offset, CALL_MAX_BYTES), 0 };
	uint64_t target = 0;
	bool after_call = code_ending_call(&before, &target) != CALL_NONE;
	g_array_append_val(paths, first);
	for (guint i = 0; i < paths->len; i++) {
		ExitPath path = g_array_index(paths, ExitPath, i);
		while (path.offset < code->size && !seen[path.offset]) {
			seen[path.offset] = true;
			if (!path_advance(&path, &decoder, code, paths, &search))
				break;
		}
	}
	bool misaligned = after_call && search.exit.kind == EXIT_RETURNS &&
	                  search.exit.depth % CALL_ALIGNMENT != WORD_BYTES;
	if (search.undecided || misaligned)
		search.exit.kind = EXIT_UNKNOWN;
	search.exit.after_syscall =
	    before.size >= SYSCALL_BYTES && code_is_syscall(before.bytes + before.size - SYSCALL_BYTES);
	return search.exit;
}
