/* Rounding each stack by itself loses all those under half a unit. Carrying the error to the next
 * stack keeps the whole, but can give one of two alternating functions all the cost of the other.
 * So an error is kept for each function too, and a stack is rounded the way that evens them out. */
#include "export/rounding.h"

#include <math.h>

/* What is "owed" is what rounding has so far taken away from a sum; it can be negative. */
typedef struct {
	double self_owed, total_owed;
	uint32_t on_path; /* how often the current stack has it */
} Account;

typedef struct {
	double unit;
	double owed;         /* to the whole; always less than a unit either way */
	Account *accounts;   /* by function */
	GPtrArray *path;     /* the Account of each frame of the current stack, outermost first */
	GPtrArray *distinct; /* the same, with only the outermost frame of a recursive function */
} Rounding;

static void move_to(Rounding *rounding, const Row *row)
{
	Account *entered = &rounding->accounts[row->function];

	while (rounding->path->len > row->depth) {
		Account *left = g_ptr_array_steal_index(rounding->path, rounding->path->len - 1);
		if (--left->on_path == 0)
			g_ptr_array_steal_index(rounding->distinct, rounding->distinct->len - 1);
	}
	g_ptr_array_add(rounding->path, entered);
	if (entered->on_path++ == 0)
		g_ptr_array_add(rounding->distinct, entered);
}

/* Where the whole leaves a choice, this makes the sum of the squares of the errors least. */
static bool rounds_up(const Rounding *rounding, const Account *leaf, double remainder)
{
	double owed = leaf->self_owed;

	if (rounding->owed + remainder <= 0 || rounding->owed + remainder >= rounding->unit)
		return rounding->owed + remainder > 0;
	for (uint32_t i = 0; i < rounding->distinct->len; i++)
		owed += ((const Account *)rounding->distinct->pdata[i])->total_owed;
	return owed / (1 + rounding->distinct->len) + remainder > rounding->unit / 2;
}

static double round_stack(Rounding *rounding, Account *leaf, double amount)
{
	double remainder = fmod(amount, rounding->unit);
	double taken = remainder > 0 && rounds_up(rounding, leaf, remainder)
	                   ? remainder - rounding->unit
	                   : remainder;

	rounding->owed += taken;
	leaf->self_owed += taken;
	for (uint32_t i = 0; taken != 0 && i < rounding->distinct->len; i++)
		((Account *)rounding->distinct->pdata[i])->total_owed += taken;
	return (amount - taken) / rounding->unit;
}

void rounding_to_units(double *amounts, const Rows *tree, uint32_t function_count, double unit)
{
	g_autofree Account *accounts = g_new0(Account, function_count);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_autoptr(GPtrArray) distinct = g_ptr_array_new();
	double whole = 0;

	for (uint32_t at = 0; at < tree->array->len; at++)
		whole += amounts[at];
	/* Starting with the error of rounding the whole leaves none at the end. */
	Rounding rounding = { unit, round(whole / unit) * unit - whole, accounts, path, distinct };

	for (uint32_t at = 0; at < tree->array->len; at++) {
		move_to(&rounding, rows_at(tree, at));
		amounts[at] = round_stack(&rounding, &accounts[rows_at(tree, at)->function], amounts[at]);
	}
}
