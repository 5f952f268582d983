#include "record/source/source_fit.h"

#include <string.h>

#include "text/text.h"

/* The share of places that may be wrong, as one in so many. Compilers misplace a few. */
enum { CLOSE_TOLERANCE = 32, RULED_OUT_TOLERANCE = 8 };

/* In an unrelated file, about two lines in three have code, and a token begins at one in four of
 * the places. */
enum { LINES_PER_BIT = 2, BITS_PER_COLUMN = 2 };

bool source_has_md5(GBytes *text, const char *md5)
{
	g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, text);
	if (strcmp(digest, md5) == 0)
		return true;

	/* The GNU assembler takes the digest for a number, and writes its bytes in reverse. */
	g_strreverse(digest);
	for (char *pair = digest; *pair; pair += 2)
		memcpy(pair, (char[]){ pair[1], pair[0] }, 2);
	return strcmp(digest, md5) == 0;
}

static TextLine skip(TextLine text, size_t count)
{
	return (TextLine){ text.start + count, text.length - count };
}

static TextLine skip_spaces(TextLine text)
{
	while (text.length > 0 && g_ascii_isspace(*text.start))
		text = skip(text, 1);
	return text;
}

static bool starts_with(TextLine text, const char *prefix)
{
	return text.length >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static bool is_word_byte(char byte)
{
	return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static bool has_code(TextLine line)
{
	line = skip_spaces(line);
	return line.length > 0 && !starts_with(line, "//");
}

static bool ends_with(TextLine text, const char *suffix)
{
	return text.length >= strlen(suffix) &&
	       starts_with(skip(text, text.length - strlen(suffix)), suffix);
}

/* Rust also puts code just after the brace that ends a block. clang puts some just after a pragma,
 * and at the last letter of `= default`. */
static bool begins_token(TextLine line, uint32_t column)
{
	size_t at = column - 1;
	if (at > line.length)
		return false;
	TextLine before = { line.start, at };

	if (at == line.length || g_ascii_isspace(line.start[at]))
		return ends_with(before, "}") || starts_with(skip_spaces(before), "#pragma");
	return at == 0 || !is_word_byte(line.start[at - 1]) || !is_word_byte(line.start[at]) ||
	       ends_with(before, "defaul");
}

/* JavaScript counts columns in UTF-16 units, of which a character of four bytes has two. */
static TextLine from_utf16_column(TextLine line, uint32_t column)
{
	for (uint64_t at = 1; line.length > 0; line = skip(line, 1)) {
		uint8_t byte = (uint8_t)*line.start;
		if ((byte & 0xc0) == 0x80)
			continue;
		if (at >= column)
			break;
		at += byte >= 0xf0 ? 2 : 1;
	}
	return line;
}

/* V8 puts a function at its parameters, or else at a keyword; and a script at its first byte. Newer
 * versions put the code that sets a class's fields at the first of them. */
static bool begins_script_function(const LineIndex *lines, SourcePlace place)
{
	static const char *const openings[] = { "(", "async", "class", "static" };
	TextLine line = line_index_get(lines, place.line), rest = from_utf16_column(line, place.column);
	bool begins_word = rest.start == line.start || !is_word_byte(rest.start[-1]);

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (starts_with(rest, openings[i]))
			return true;
	size_t length = 0;

	while (length < rest.length && (is_word_byte(rest.start[length]) || rest.start[length] == '#'))
		length++;
	TextLine after = length > 0 ? skip_spaces(skip(rest, length)) : rest;
	bool is_field_or_parameter = after.length == 0 || *after.start == '=' || *after.start == ';';

	return (begins_word && length > 0 && is_field_or_parameter) ||
	       (place.line == 1 && place.column == 1);
}

static bool has_extension(const char *path, const char *const *extensions)
{
	const char *extension = strrchr(text_base_name(path), '.');

	return g_strv_contains(extensions, extension ? extension : "");
}

/* Whether a column is the byte at which a token begins. gfortran gives the end of a statement, GNAT
 * expands tabs, and the columns for a grammar or the like are those of the C that was made of it.
 */
static bool has_token_columns(const char *path)
{
	static const char *const extensions[] = { "",     ".c",  ".h",   ".C",   ".cc",  ".cpp", ".cxx",
		                                      ".c++", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp",
		                                      ".tcc", ".cu", ".m",   ".mm",  ".d",   ".rs",  NULL };

	return has_extension(path, extensions);
}

/* After an action, flex and the like add code of their own, which counts as the next line. */
static bool follows_action(const LineIndex *lines, const char *path, uint32_t line)
{
	static const char *const grammars[] = { ".l",  ".ll",  ".lex", ".lpp", ".lxx", ".flex", ".y",
		                                    ".yy", ".ypp", ".yxx", ".rl",  ".re",  NULL };

	return has_extension(path, grammars) && has_code(line_index_get(lines, line - 1));
}

SourceFit source_fit_measure(const LineIndex *lines, const char *path, const SourceFacts *facts)
{
	bool uses_columns = !facts->is_script && has_token_columns(path);
	SourceFit fit = { 0 };
	uint32_t last_with_column = 0;

	for (guint i = 0; i < facts->places->len; i++) {
		SourcePlace place = g_array_index(facts->places, SourcePlace, i);
		TextLine line = line_index_get(lines, place.line);
		bool fits = facts->is_script ? begins_script_function(lines, place) : has_code(line);
		if (!fits && follows_action(lines, path, place.line))
			continue;

		fit.places++;
		fit.wrong_lines += !fits;
		if (uses_columns && place.column > 0) {
			fits &= begins_token(line, place.column);
			fit.with_column++;
			fit.leftmost += place.line != last_with_column;
			fit.wrong_leftmost += place.line != last_with_column && !fits;
			last_with_column = place.line;
		}
		fit.wrong_places += !fits;
	}
	return fit;
}

bool source_fit_is_close(SourceFit fit)
{
	return fit.wrong_places <= fit.places / CLOSE_TOLERANCE;
}

bool source_fit_is_ruled_out(SourceFit fit)
{
	return fit.wrong_lines > fit.places / RULED_OUT_TOLERANCE ||
	       (fit.wrong_leftmost > 1 && fit.wrong_leftmost * 2 >= fit.leftmost);
}

uint32_t source_fit_bits(SourceFit fit)
{
	return fit.with_column * BITS_PER_COLUMN + (fit.places - fit.with_column) / LINES_PER_BIT;
}
