#include "text/rust_source.h"

#include <stdbool.h>
#include <string.h>

enum { COPIES_MAX = 64, FUNCTION_MAX_BYTES = 1 << 14 };

typedef struct {
	const char *start, *end;
} TextSpan;

static bool is_word(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

static size_t length_of(TextSpan span)
{
	return (size_t)(span.end - span.start);
}

/* The first place from `from` on where `word` stands as a whole word, or NULL. */
static const char *find_word(TextSpan text, const char *from, const char *word)
{
	size_t length = strlen(word);

	for (; (from = memmem(from, (size_t)(text.end - from), word, length)); from++)
		if ((from == text.start || !is_word(from[-1])) &&
		    (from + length == text.end || !is_word(from[length])))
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
	for (name.end = name.start; name.end < text.end && is_word(*name.end);)
		name.end++;
	return name;
}

/* Whether two functions agree from after their names to the ends of their bodies. */
static bool are_alike(TextSpan text, const char *a, const char *b)
{
	for (int depth = 0, left = FUNCTION_MAX_BYTES; left > 0; left--, a++, b++) {
		a = skip_blank(text, a);
		b = skip_blank(text, b);
		if (a == text.end || b == text.end || *a != *b)
			return false;
		depth += (*a == '{') - (*a == '}');
		if (*a == '}' && depth <= 0)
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

GPtrArray *rust_source_copies(GBytes *bytes, uint32_t line)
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
		if (at == keyword || length_of(other) == 0 || !are_alike(text, own.end, other.end))
			continue;
		g_autofree char *name = g_strndup(other.start, length_of(other));

		alike++;
		if ((length_of(own) != length_of(other) || memcmp(own.start, name, length_of(own)) != 0) &&
		    are_in_one_block(at, keyword) &&
		    !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL) &&
		    is_mentioned_twice(text, name))
			g_ptr_array_add(names, g_steal_pointer(&name));
	}
	return names;
}
