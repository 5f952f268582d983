/* Private to cxx_rewrite.c: the input, the output and the table of substitutions on which the rules
 * of its grammar work. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { DEPTH_MAX = 2048, COPIED_MAX_BYTES = 1 << 26 };

#define UNKNOWN_TYPE "6{type}"

/* What a substitution can stand for. */
typedef struct {
	const char *function; /* of a name: "Z...E" if it is local, else "". NULL for other types. */
	const char *text;     /* of a name: its components, without N and E */
} Candidate;

typedef struct {
	const char *at;
	GString *out;
	GArray *candidates;
	GStringChunk *strings;
	guint sure_count; /* later candidates have a number that depends on the compiler */
	unsigned depth;
	size_t copied_bytes;
	bool failed;
} Rewriter;

typedef void Rule(Rewriter *r);

/* Ends the input, and so every loop. */
static inline void fail(Rewriter *r)
{
	r->failed = true;
	r->at = "";
}

static inline bool is_one_of(char character, const char *set)
{
	return character && strchr(set, character);
}

/* Whether the input goes on with `first`, and then one of `seconds`. */
static inline bool is_at(const Rewriter *r, char first, const char *seconds)
{
	return r->at[0] == first && is_one_of(r->at[1], seconds);
}

static inline void copy(Rewriter *r, size_t length)
{
	if (strnlen(r->at, length) < length) {
		fail(r);
		return;
	}
	g_string_append_len(r->out, r->at, (gssize)length);
	r->at += length;
}

static inline void copy_run(Rewriter *r, const char *set)
{
	copy(r, strspn(r->at, set));
}

/* Passes over `text` if it comes next. */
static inline bool skip(Rewriter *r, const char *text)
{
	bool found = strncmp(r->at, text, strlen(text)) == 0;

	r->at += found ? strlen(text) : 0;
	return found;
}

/* Copies `text` if it comes next. */
static inline bool take(Rewriter *r, const char *text)
{
	bool found = skip(r, text);

	if (found)
		g_string_append(r->out, text);
	return found;
}

static inline void expect(Rewriter *r, const char *text)
{
	if (!take(r, text))
		fail(r);
}

/* Digits, if any, and an underscore. */
static inline void index_number(Rewriter *r)
{
	copy_run(r, G_CSET_DIGITS);
	expect(r, "_");
}

/* Every cycle of the grammar goes through here. */
static inline void descend(Rewriter *r, Rule *rule)
{
	if (++r->depth > DEPTH_MAX || r->copied_bytes > COPIED_MAX_BYTES || !*r->at)
		fail(r);
	else
		rule(r);
	r->depth--;
}

static inline void repeat_until(Rewriter *r, Rule *rule, const char *end)
{
	while (!r->failed && !take(r, end))
		descend(r, rule);
}

static inline void leave_out(Rewriter *r, Rule *rule)
{
	size_t length = r->out->len;

	descend(r, rule);
	g_string_truncate(r->out, length);
}

/* A lasting copy of the output from `start` on. */
static inline const char *written_since(Rewriter *r, size_t start)
{
	r->copied_bytes += r->out->len - start;
	return g_string_chunk_insert(r->strings, r->out->str + start);
}

static inline void add_candidate(Rewriter *r, const char *function, size_t start)
{
	g_array_append_vals(r->candidates, &(Candidate){ function, written_since(r, start) }, 1);
}

/* After the S. */
static inline Candidate substitution(Rewriter *r)
{
	enum { BASE = 36 };
	size_t digits = strspn(r->at, G_CSET_DIGITS G_CSET_A_2_Z);
	guint64 number = digits ? MIN(g_ascii_strtoull(r->at, NULL, BASE), G_MAXINT) + 1 : 0;
	Candidate found = { "", UNKNOWN_TYPE };

	r->at += digits;
	if (!skip(r, "_") || (number < r->sure_count && number >= r->candidates->len))
		fail(r);
	else if (number < r->sure_count)
		found = g_array_index(r->candidates, Candidate, number);
	r->copied_bytes += strlen(found.text) + (found.function ? strlen(found.function) : 0);
	return found;
}
