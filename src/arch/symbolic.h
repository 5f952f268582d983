/* Runs instructions without their data: each register, and each word that is saved on the stack, is
 * kept as an expression over the registers and memory that were there at the start. */
#pragma once

#include "arch/effect.h"

enum { SYMBOLIC_MAX_LOADS = 2, SYMBOLIC_SLOTS = 24 };

/* A base plus offsets[0]. Then, `loads` times: the word at that address plus the next offset. */
typedef struct {
	/* A register's number stands for its first value. Higher numbers are values that are unknown
	 * but distinct, such as SP once it has been aligned. */
	uint32_t base : 30;
	uint32_t loads : 2;
	int32_t offsets[SYMBOLIC_MAX_LOADS + 1];
} Expression;

typedef struct {
	Expression address, value;
} SavedWord;

typedef struct {
	Expression registers[REGISTER_COUNT]; /* the PC's is that of the next instruction */
	uint32_t saved_count;
	SavedWord saved[SYMBOLIC_SLOTS];
} SymbolicState;

static inline Expression expression_of(unsigned number, int32_t offset)
{
	return (Expression){ number & (G_MAXUINT32 >> 2), .offsets = { offset } };
}

/* Whether the first registers and memory determine its value. */
static inline bool expression_is_known(Expression expression)
{
	return expression.base < REGISTER_COUNT;
}

Expression expression_plus(Expression expression, int64_t offset);

/* The word that was at an address at the start. */
Expression expression_load(Expression address);

/* Where the last load of an expression that has one reads. */
Expression expression_address(Expression loaded);

/* Whether two expressions differ only by a constant. That is then `to` less `from`. */
bool expression_distance(Expression from, Expression to, int64_t *distance);

void symbolic_init(SymbolicState *state);

/* Runs an instruction, but for any transfer of control. */
void symbolic_run(SymbolicState *state, const Effect *effect);

/* What the effect copies or loads: for an indirect transfer, its target. */
Expression symbolic_source(const SymbolicState *state, const Effect *effect);

Expression symbolic_load(const SymbolicState *state, Expression address);

/* Gives SP a new unknown value, to which later addresses can be relative. */
void symbolic_lose_sp(SymbolicState *state);
