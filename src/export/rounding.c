/* Rounding each stack by itself loses all those under half a unit. Carrying the error to the next
 * stack keeps the whole, but can give one of two alternating functions all the cost of the other.
 * So an error is kept for each function too, and a stack is rounded the way that evens them out. */
#include "export/rounding.h"

#include <math.h>

/* An error is what rounding has so far taken away from a sum; it can be negative. */
typedef struct {
	double self, total;
	uint32_t on_path; /* how often the function is on the current stack */
} FunctionError;

typedef struct {
	double unit;
	double error;          /* of the whole; always less than a unit either way */
	FunctionError *errors; /* by function */
	GPtrArray *path;     /* the FunctionError of each frame of the current stack, outermost first */
	GPtrArray *distinct; /* the same, with only the outermost frame of a recursive function */
} Rounding;

static void move_to(Rounding *rounding, const Row *row)
{
	FunctionError *entered = &rounding->errors[row->function];

	while (rounding->path->len > row->depth) {
		FunctionError *left = g_ptr_array_steal_index(rounding->path, rounding->path->len - 1);
		if (--left->on_path == 0)
			g_ptr_array_steal_index(rounding->distinct, rounding->distinct->len - 1);
	}
	g_ptr_array_add(rounding->path, entered);
	if (entered->on_path++ == 0)
		g_ptr_array_add(rounding->distinct, entered);
}

/* If the whole's error allows either way, chooses the one with the least sum of squared errors. */
static bool rounds_up(const Rounding *rounding, const FunctionError *leaf, double remainder)
{
	double error = leaf->self;

	if (rounding->error + remainder <= 0 || rounding->error + remainder >= rounding->unit)
		return rounding->error + remainder > 0;
	for (uint32_t i = 0; i < rounding->distinct->len; i++)
		error += ((const FunctionError *)rounding->distinct->pdata[i])->total;
	return error / (1 + rounding->distinct->len) + remainder > rounding->unit / 2;
}

static double round_stack(Rounding *rounding, FunctionError *leaf, double amount)
{
	double remainder = fmod(amount, rounding->unit);
	double taken = remainder > 0 && rounds_up(rounding, leaf, remainder)
	                   ? remainder - rounding->unit
	                   : remainder;

	rounding->error += taken;
	leaf->self += taken;
	for (uint32_t i = 0; taken != 0 && i < rounding->distinct->len; i++)
		((FunctionError *)rounding->distinct->pdata[i])->total += taken;
	return (amount - taken) / rounding->unit;
}

void rounding_to_units(double *amounts, const Rows *tree, uint32_t function_count, double unit)
{
	g_autofree FunctionError *errors = g_new0(FunctionError, function_count);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_autoptr(GPtrArray) distinct = g_ptr_array_new();
	double whole = 0;

	for (uint32_t at = 0; at < tree->array->len; at++)
		whole += amounts[at];
	/* Starting with the error of rounding the whole leaves none at the end. */
	Rounding rounding = { unit, round(whole / unit) * unit - whole, errors, path, distinct };

	for (uint32_t at = 0; at < tree->array->len; at++) {
		move_to(&rounding, rows_at(tree, at));
		amounts[at] = round_stack(&rounding, &errors[rows_at(tree, at)->function], amounts[at]);
	}
}
