#include "text/rust_source.h"

#include <stdbool.h>
#include <string.h>

#include "text/text.h"

enum { COPIES_MAX = 64, RENAMED_MAX = 32, FUNCTION_MAX_BYTES = 1 << 14 };

typedef struct {
	const char *start, *end;
} TextSpan;

static size_t length_of(TextSpan span)
{
	return (size_t)(span.end - span.start);
}

/* The first place from `from` on where `word` stands as a whole word, or NULL. */
static const char *find_word(TextSpan text, const char *from, const char *word)
{
	size_t length = strlen(word);

	for (; (from = memmem(from, (size_t)(text.end - from), word, length)); from++)
		if ((from == text.start || !text_is_word(from[-1])) &&
		    (from + length == text.end || !text_is_word(from[length])))
			return from;
	return NULL;
}

/* Past any spaces and line comments. */
static const char *skip_blank(TextSpan text, const char *at)
{
	for (bool in_comment = false; at < text.end; at++) {
		in_comment = *at != '\n' && (in_comment || (text.end - at > 1 && !memcmp(at, "//", 2)));
		if (!in_comment && !g_ascii_isspace(*at))
			break;
	}
	return at;
}

/* The name after the `fn` at `keyword`; empty in the type of a function pointer. */
static TextSpan name_after(TextSpan text, const char *keyword)
{
	TextSpan name = { keyword + strlen("fn"), NULL };

	while (name.start < text.end && *name.start == ' ')
		name.start++;
	for (name.end = name.start; name.end < text.end && text_is_word(*name.end);)
		name.end++;
	return name;
}

static bool spans_equal(TextSpan a, TextSpan b)
{
	return length_of(a) == length_of(b) && memcmp(a.start, b.start, length_of(a)) == 0;
}

static bool span_is(TextSpan span, const char *word)
{
	return spans_equal(span, (TextSpan){ word, word + strlen(word) });
}

/* The word or other character that follows `token`; empty at the end. */
static TextSpan next_token(TextSpan text, TextSpan token)
{
	const char *start = skip_blank(text, token.end), *end = start;

	while (end < text.end && text_is_word(*end))
		end++;
	return (TextSpan){ start, end + (end == start && end < text.end) };
}

/* Whether `token` is where a parameter or a variable gets its name. */
static bool declares(TextSpan text, TextSpan before, TextSpan token, int depth)
{
	return span_is(before, "let") || span_is(before, "for") ||
	       (depth == 0 ? span_is(next_token(text, token), ":") : span_is(before, "mut"));
}

/* The names that differ between two functions, in pairs. */
typedef struct {
	TextSpan pairs[RENAMED_MAX][2];
	unsigned count;
} Renaming;

static bool is_renamed(const Renaming *renaming, TextSpan a, TextSpan b)
{
	for (unsigned i = 0; i < renaming->count; i++)
		if (spans_equal(renaming->pairs[i][0], a) && spans_equal(renaming->pairs[i][1], b))
			return true;
	return false;
}

/* Whether the functions that are named at `a` and `b` agree to the ends of their bodies. */
static bool are_alike(TextSpan text, TextSpan a, TextSpan b)
{
	Renaming renaming = { { { a, b } }, 1 };
	const char *start = a.end;

	for (int depth = 0; a.end - start < FUNCTION_MAX_BYTES;) {
		TextSpan before = a;

		a = next_token(text, a);
		b = next_token(text, b);
		if (length_of(a) == 0 || length_of(b) == 0)
			return false;
		if (!spans_equal(a, b) && !is_renamed(&renaming, a, b)) {
			if (!text_is_word(*a.start) || !text_is_word(*b.start) ||
			    !declares(text, before, a, depth) || renaming.count == RENAMED_MAX)
				return false;
			renaming.pairs[renaming.count][0] = a;
			renaming.pairs[renaming.count++][1] = b;
		}
		depth += span_is(a, "{") - span_is(a, "}");
		if (span_is(a, "}") && depth <= 0)
			return depth == 0;
	}
	return false;
}

static bool are_in_one_block(const char *a, const char *b)
{
	int depth = 0;

	for (const char *at = MIN(a, b); at < MAX(a, b) && depth >= 0; at++)
		depth += (*at == '{') - (*at == '}');
	return depth == 0;
}

static TextSpan line_of(TextSpan text, uint32_t line)
{
	for (const char *start = text.start; start < text.end;) {
		const char *end = memchr(start, '\n', (size_t)(text.end - start));

		if (--line == 0)
			return (TextSpan){ start, end ? end : text.end };
		start = end ? end + 1 : text.end;
	}
	return (TextSpan){ text.end, text.end };
}

static bool is_mentioned_twice(TextSpan text, const char *name)
{
	const char *first = find_word(text, text.start, name);

	return first && find_word(text, first + 1, name);
}

GPtrArray *rust_source_copies(GBytes *bytes, uint32_t line, const char *scope)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	gsize size = 0;
	const char *data = g_bytes_get_data(bytes, &size);
	if (size == 0)
		return names;
	TextSpan text = { data, data + size }, declaration = line_of(text, line);
	const char *keyword = find_word(declaration, declaration.start, "fn");
	if (!keyword)
		return names;
	TextSpan own = name_after(text, keyword);
	unsigned alike = 0;

	for (const char *at = data; alike < COPIES_MAX && (at = find_word(text, at, "fn")); at++) {
		TextSpan other = name_after(text, at);
		if (at == keyword || length_of(other) == 0 || !are_alike(text, own, other))
			continue;
		g_autofree char *name = g_strndup(other.start, length_of(other));

		alike++;
		if (spans_equal(own, other) || !is_mentioned_twice(text, name))
			continue;
		g_autofree char *full = g_strconcat(are_in_one_block(at, keyword) ? scope : "", name, NULL);

		if (!g_ptr_array_find_with_equal_func(names, full, g_str_equal, NULL))
			g_ptr_array_add(names, g_steal_pointer(&full));
	}
	return names;
}
