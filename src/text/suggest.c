#include "text/suggest.h"

#include <string.h>

#include "text/shorten.h"

enum { WORD_LETTERS_LEAST = 3 }; /* fewer are a part of too many words */
enum { TYPOS_MOST = 2, COMPARED_BYTES_MOST = 100 };

/* The fewest letters to add, drop, replace or swap. SUGGEST_FAR if a word is very long, or the
 * lengths alone differ by more than TYPOS_MOST. */
static int edit_distance(const char *a, const char *b)
{
	enum { ROWS = 3 };
	int length = (int)strnlen(b, COMPARED_BYTES_MOST), costs[ROWS][COMPARED_BYTES_MOST + 1], i = 0;

	if (b[length] || abs((int)strnlen(a, 2UL * COMPARED_BYTES_MOST) - length) > TYPOS_MOST)
		return SUGGEST_FAR;
	for (int k = 0; k <= length; k++)
		costs[0][k] = k;
	for (; a[i]; i++) {
		const int *above = costs[i % ROWS];
		int *row = costs[(i + 1) % ROWS];

		row[0] = i + 1;
		for (int k = 0; k < length; k++) {
			row[k + 1] = MIN(above[k] + (a[i] != b[k]), 1 + MIN(above[k + 1], row[k]));
			if (i > 0 && k > 0 && a[i] == b[k - 1] && a[i - 1] == b[k])
				row[k + 1] = MIN(row[k + 1], 1 + costs[(i - 1) % ROWS][k - 1]);
		}
	}
	return costs[i % ROWS][length];
}

int suggest_distance(const char *wanted, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	int whole = edit_distance(wanted, lower),
	    own = edit_distance(wanted, lower + name_own_part(name));
	int typos = MIN(whole, own);

	if (typos <= TYPOS_MOST && 2 * (size_t)typos < strlen(wanted))
		return typos;
	return *wanted && strstr(lower, wanted) ? TYPOS_MOST + (int)strnlen(name, COMPARED_BYTES_MOST)
	                                        : SUGGEST_FAR;
}

const char *suggest_word(const char *const *words, const char *typed)
{
	g_autofree char *wanted = g_ascii_strdown(typed, -1);
	const char *nearest = NULL;

	for (int least = SUGGEST_FAR; *words && strlen(wanted) >= WORD_LETTERS_LEAST; words++) {
		int distance = suggest_distance(wanted, *words);

		nearest = distance < least ? *words : nearest;
		least = MIN(least, distance);
	}
	return nearest;
}
