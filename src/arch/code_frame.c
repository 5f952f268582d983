#include "arch/code_frame.h"

#include "arch/effect.h"
#include "arch/instruction.h"

enum { DEPTH_VARIES = INT32_MIN, DEPTH_LIMIT = 1 << 28 };

static int32_t moved(int32_t depth, int64_t bytes)
{
	if (depth == DEPTH_VARIES || bytes < -DEPTH_LIMIT || bytes > DEPTH_LIMIT ||
	    depth + bytes > DEPTH_LIMIT || depth + bytes < 0)
		return DEPTH_VARIES;
	return (int32_t)(depth + bytes);
}

/* The depth of the address that an effect copies into a register. */
static int32_t copied_depth(const Effect *effect, FrameShape shape)
{
	if (effect->kind != EFFECT_COPY)
		return DEPTH_VARIES;
	if (effect->base == REGISTER_SP)
		return moved(shape.depth, -(int64_t)effect->offset);
	if (effect->base == REGISTER_FP && shape.fp_depth >= 0)
		return moved(shape.fp_depth, -(int64_t)effect->offset);
	return DEPTH_VARIES;
}

static FrameShape shape_after(const Effect *effect, FrameShape before)
{
	FrameShape after = before;

	if (effect->kind == EFFECT_LEAVE)
		return (FrameShape){ moved(before.fp_depth, -WORD_BYTES), -1 };
	if (effect->kind == EFFECT_PUSH || effect->kind == EFFECT_POP)
		after.depth = moved(before.depth, effect->kind == EFFECT_PUSH ? WORD_BYTES : -WORD_BYTES);
	if (effect_writes(effect, REGISTER_SP))
		after.depth = copied_depth(effect, before);
	if (effect_writes(effect, REGISTER_FP))
		after.fp_depth = MAX(copied_depth(effect, before), -1);
	return after;
}

typedef struct {
	FrameShape shape;
	bool reached;
	uint8_t length;
} CodePoint;

typedef struct {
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
	Effect effect;
	if (!effect_decode(search->code, offset, &effect))
		return;
	FrameShape after = shape_after(&effect, search->points[offset].shape);
	uint64_t next = offset + effect.size;

	search->points[offset].length = effect.size;
	if (effect.flow == FLOW_BRANCH || effect.flow == FLOW_JUMP)
		search_reach(search, next + (uint64_t)effect.offset, after);
	if (effect.flow == FLOW_JUMP_INDIRECT && after.depth != 0) { /* else it is a tail call */
		bool agrees = !search->has_switch || search->at_switch.depth == after.depth;
		search->at_switch = agrees ? after : (FrameShape){ DEPTH_VARIES, -1 };
		search->has_switch = true;
	}
	if (flow_goes_on(effect.flow))
		search_reach(search, next, after);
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
		Instruction instruction;
		if (!instruction_decode(search->code, offset, &instruction))
			return;
		if (!instruction.is_filler)
			search_from(search, offset, search->at_switch);
		offset += instruction.size;
	}
}

bool code_frame_shape(const Code *code, uint64_t address, FrameShape *shape)
{
	uint64_t wanted = address - code->address;
	if (wanted >= code->size)
		return false;
	ShapeSearch search = {
		.code = code,
		.points = g_new0(CodePoint, code->size),
		.work = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};

	search_from(&search, 0, (FrameShape){ 0, -1 });
	if (search.has_switch)
		search_switch_cases(&search, wanted);
	if (search.points[wanted].reached)
		*shape = search.points[wanted].shape;
	bool known = search.points[wanted].reached && shape->depth != DEPTH_VARIES;

	g_array_unref(search.work);
	g_free(search.points);
	return known;
}
