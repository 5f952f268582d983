#include "table/listing/extent.h"

#include <string.h>

enum { LINES_BEFORE = 2, HEAD_LINES_MOST = 40 };

/* Enough of C, C++, D, Go and Rust to count their brackets. */
typedef struct {
	int braces, parentheses;
	bool opened; /* a brace was seen */
	bool in_comment;
	int conditions;   /* the depth of #if */
	int skipped_from; /* that depth at the #else that is being skipped, or 0 */
} BraceScanner;

static TextLine trimmed(TextLine line)
{
	while (line.length > 0 && g_ascii_isspace(line.start[line.length - 1]))
		line.length--;
	while (line.length > 0 && g_ascii_isspace(*line.start))
		line = (TextLine){ line.start + 1, line.length - 1 };
	return line;
}

static bool has_at(TextLine line, size_t at, const char *text)
{
	return at + strlen(text) <= line.length && memcmp(line.start + at, text, strlen(text)) == 0;
}

uint32_t extent_first_line(FileLines *lines, uint32_t file, uint32_t declared)
{
	uint32_t first = declared;

	for (; first > 1 && declared - first < LINES_BEFORE; first--) {
		TextLine above = trimmed(file_lines_get(lines, file, first - 1));
		if (above.length == 0 || *above.start == '#' ||
		    strchr("{};", above.start[above.length - 1]))
			break;
	}
	return first;
}

/* Each branch of an #if can open a brace that only one line closes, so only the first counts. */
static bool is_in_first_branch(BraceScanner *scanner, TextLine line)
{
	if (scanner->in_comment || !has_at(line, 0, "#") || has_at(line, 0, "#["))
		return scanner->skipped_from == 0;
	TextLine directive = trimmed((TextLine){ line.start + 1, line.length - 1 });

	if (has_at(directive, 0, "if"))
		scanner->conditions++;
	else if (has_at(directive, 0, "el") && scanner->skipped_from == 0)
		scanner->skipped_from = MAX(scanner->conditions, 1);
	else if (has_at(directive, 0, "endif")) {
		scanner->conditions = MAX(scanner->conditions - 1, 0);
		if (scanner->conditions < scanner->skipped_from)
			scanner->skipped_from = 0;
	}
	return false;
}

/* Where the literal that opens at `at` closes. A lifetime or a digit separator is not one. */
static size_t literal_end(TextLine line, size_t at)
{
	char quote = line.start[at];

	if (quote == '\'' && !has_at(line, at + 1, "\\"))
		return has_at(line, at + 2, "'") ? at + 2 : at;
	for (at++; at < line.length && line.start[at] != quote; at++)
		at += line.start[at] == '\\' && quote != '`';
	return at;
}

static void scan(BraceScanner *scanner, TextLine line)
{
	for (size_t at = 0; at < line.length; at++) {
		char byte = line.start[at];

		if (has_at(line, at, scanner->in_comment ? "*/" : "/*")) {
			scanner->in_comment = !scanner->in_comment;
			at++;
		} else if (scanner->in_comment) {
			continue;
		} else if (has_at(line, at, "//")) {
			return;
		} else if (byte == '"' || byte == '\'' || byte == '`') {
			at = literal_end(line, at);
		} else {
			scanner->opened |= byte == '{';
			scanner->braces += (byte == '{') - (byte == '}');
			scanner->parentheses += (byte == '(') - (byte == ')');
		}
	}
}

/* Whether a function's head goes on: with its body, a constructor's initialisers, or a handler. */
static bool head_continues(TextLine line, TextLine next)
{
	return (line.length > 0 && strchr(",:", line.start[line.length - 1])) ||
	       (next.length > 0 && strchr("{,:", *next.start)) || has_at(next, 0, "catch") ||
	       has_at(next, 0, "where") || has_at(line, 0, "where") || has_at(next, 0, "->");
}

uint32_t extent_last_line(FileLines *lines, uint32_t file, uint32_t declared, uint32_t reached)
{
	uint32_t count = file_lines_count(lines, file);
	BraceScanner scanner = { 0 };

	for (uint32_t number = declared; number <= count; number++) {
		TextLine line = trimmed(file_lines_get(lines, file, number));
		if (!is_in_first_branch(&scanner, line))
			continue;
		scan(&scanner, line);
		if (scanner.braces > 0)
			continue;
		bool more = head_continues(line, trimmed(file_lines_get(lines, file, number + 1)));
		/* A lambda's last line can be in the middle of a list of arguments. */
		bool closes = scanner.opened && has_at(line, 0, "}") && line.start[line.length - 1] == ',';

		if (scanner.opened && number >= reached && (closes || !more))
			return number;
		if (!scanner.opened &&
		    (number - declared > HEAD_LINES_MOST || (!more && scanner.parentheses <= 0)))
			return 0;
	}
	return 0;
}
