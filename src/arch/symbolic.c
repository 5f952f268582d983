#include "arch/symbolic.h"

enum { OFFSET_LIMIT = 1 << 28 };

static const Expression unknown = { .base = REGISTER_NONE };

Expression expression_plus(Expression expression, int64_t offset)
{
	int64_t sum = expression.offsets[expression.loads] + offset;

	if (sum < -OFFSET_LIMIT || sum > OFFSET_LIMIT)
		return unknown;
	expression.offsets[expression.loads] = (int32_t)sum;
	return expression;
}

Expression expression_load(Expression address)
{
	if (!expression_is_known(address) || address.loads == SYMBOLIC_MAX_LOADS)
		return unknown;
	address.loads++;
	return address;
}

Expression expression_address(Expression loaded)
{
	loaded.offsets[loaded.loads--] = 0;
	return loaded;
}

bool expression_distance(Expression from, Expression to, int64_t *distance)
{
	if (from.base != to.base || from.base == REGISTER_NONE || from.loads != to.loads)
		return false;
	for (unsigned i = 0; i < from.loads; i++)
		if (from.offsets[i] != to.offsets[i])
			return false;
	*distance = (int64_t)to.offsets[to.loads] - from.offsets[from.loads];
	return true;
}

void symbolic_init(SymbolicState *state)
{
	*state = (SymbolicState){ 0 };
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		state->registers[number] = expression_of(number, 0);
}

/* `saved_count` if nothing was saved there. */
static uint32_t find_saved(const SymbolicState *state, Expression address)
{
	int64_t distance = 0;
	uint32_t slot = 0;

	while (slot < state->saved_count &&
	       !(expression_distance(state->saved[slot].address, address, &distance) && distance == 0))
		slot++;
	return slot;
}

Expression symbolic_load(const SymbolicState *state, Expression address)
{
	uint32_t slot = find_saved(state, address);

	return slot < state->saved_count ? state->saved[slot].value : expression_load(address);
}

static void forget(SymbolicState *state, Expression address)
{
	uint32_t slot = find_saved(state, address);

	if (slot < state->saved_count)
		state->saved[slot] = state->saved[--state->saved_count];
}

/* A function saves registers first, and later fills memory with its data. So the first words are
 * kept, and of those that are not pushed, only the ones that are not data from elsewhere. A word
 * that is kept stays so, since the sample's copy of it is out of date. */
static void store(SymbolicState *state, Expression address, Expression value, bool is_push)
{
	bool may_be_frame = value.base != REGISTER_NONE && value.loads == 0;
	uint32_t slot = find_saved(state, address);

	if (slot < state->saved_count)
		state->saved[slot].value = value;
	else if (address.base != REGISTER_NONE && (is_push || may_be_frame) && slot < SYMBOLIC_SLOTS)
		state->saved[state->saved_count++] = (SavedWord){ address, value };
}

static Expression get(const SymbolicState *state, unsigned number)
{
	return number < REGISTER_COUNT ? state->registers[number] : unknown;
}

void symbolic_lose_sp(SymbolicState *state)
{
	enum { FIRST_UNKNOWN = 1 << 29 };
	unsigned place = (unsigned)state->registers[REGISTER_PC].offsets[0];

	state->registers[REGISTER_SP] = expression_of(FIRST_UNKNOWN + place, 0);
}

static void set(SymbolicState *state, unsigned number, Expression value)
{
	if (number == REGISTER_SP && value.base == REGISTER_NONE)
		symbolic_lose_sp(state);
	else if (number < REGISTER_COUNT)
		state->registers[number] = value;
}

static void pop(SymbolicState *state, unsigned number)
{
	Expression sp = state->registers[REGISTER_SP], value = symbolic_load(state, sp);

	forget(state, sp);
	set(state, REGISTER_SP, expression_plus(sp, WORD_BYTES));
	set(state, number, value);
}

Expression symbolic_source(const SymbolicState *state, const Effect *effect)
{
	Expression address = expression_plus(get(state, effect->base), effect->offset);

	if (effect->kind == EFFECT_LOAD)
		return symbolic_load(state, address);
	return effect->kind == EFFECT_COPY ? address : unknown;
}

void symbolic_run(SymbolicState *state, const Effect *effect)
{
	Expression data = get(state, effect->data), sp = state->registers[REGISTER_SP];

	state->registers[REGISTER_PC].offsets[0] += effect->size;
	switch (effect->kind) {
	case EFFECT_COPY:
	case EFFECT_LOAD:
		set(state, effect->data, symbolic_source(state, effect));
		break;
	case EFFECT_STORE:
		store(state, expression_plus(get(state, effect->base), effect->offset), data, false);
		break;
	case EFFECT_SWAP:
		set(state, effect->data, get(state, effect->base));
		set(state, effect->base, data);
		break;
	case EFFECT_PUSH:
		if (effect->data == REGISTER_NONE)
			data = symbolic_load(state, expression_plus(get(state, effect->base), effect->offset));
		set(state, REGISTER_SP, expression_plus(sp, -WORD_BYTES));
		store(state, state->registers[REGISTER_SP], data, true);
		break;
	case EFFECT_LEAVE:
		set(state, REGISTER_SP, state->registers[REGISTER_FP]);
		pop(state, REGISTER_FP);
		break;
	case EFFECT_POP:
		pop(state, effect->data);
		break;
	default:
		for (unsigned left = effect->changed; left; left &= left - 1)
			set(state, (unsigned)__builtin_ctz(left), unknown);
	}
}
