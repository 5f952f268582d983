#include "tui/terminal/transcript.h"

#include <stdbool.h>
#include <string.h>

#include "text/text.h"

enum { TAB_WIDTH = 8, UTF8_MAX_BYTES = 4, ESCAPE = 0x1b, DELETE = 0x7f };
enum { ERASE_AFTER, ERASE_BEFORE, ERASE_ALL };

/* The parts of ECMA-48's syntax. */
typedef enum {
	IN_TEXT,
	AFTER_ESCAPE,
	IN_SHORT_SEQUENCE,   /* such as ESC ( B */
	IN_CONTROL_SEQUENCE, /* ESC [ */
	IN_STRING,           /* such as a window's title */
} Syntax;

struct Transcript {
	char *lines[TRANSCRIPT_LINES]; /* a ring, by number */
	uint64_t first, finished;

	/* The unfinished line. The cursor may be past its end. */
	gunichar cells[TRANSCRIPT_WIDTH];
	int length, cursor;

	Syntax syntax;
	int parameter;
	char partial[UTF8_MAX_BYTES + 1]; /* a character's first bytes */

	uint64_t offset; /* how much of the command's output has been fetched */
};

Transcript *transcript_new(void)
{
	return g_new0(Transcript, 1);
}

void transcript_free(Transcript *transcript)
{
	if (!transcript)
		return;
	for (size_t i = 0; i < TRANSCRIPT_LINES; i++)
		g_free(transcript->lines[i]);
	g_free(transcript);
}

static char *unfinished_line(const Transcript *transcript)
{
	return g_ucs4_to_utf8(transcript->cells, transcript->length, NULL, NULL, NULL);
}

static void finish_line(Transcript *transcript)
{
	char **slot = &transcript->lines[transcript->finished++ % TRANSCRIPT_LINES];

	g_free(*slot);
	*slot = unfinished_line(transcript);
	transcript->length = transcript->cursor = 0;
	if (transcript->finished - transcript->first > TRANSCRIPT_LINES)
		transcript->first++;
}

static void put(Transcript *transcript, gunichar character)
{
	if (transcript->cursor == TRANSCRIPT_WIDTH)
		finish_line(transcript);
	while (transcript->length <= transcript->cursor)
		transcript->cells[transcript->length++] = ' ';
	transcript->cells[transcript->cursor++] = character;
}

static void put_as_text(Transcript *transcript, const char *bytes)
{
	g_autofree char *printable = *bytes ? text_printable(bytes) : g_strdup("\\x00");

	for (const char *at = printable; *at; at = g_utf8_next_char(at))
		put(transcript, g_utf8_get_char(at));
}

static void put_partial(Transcript *transcript)
{
	put_as_text(transcript, transcript->partial);
	memset(transcript->partial, 0, sizeof transcript->partial);
}

static void move_to(Transcript *transcript, int column)
{
	transcript->cursor = CLAMP(column, 0, TRANSCRIPT_WIDTH);
}

static void add_beyond_ascii(Transcript *transcript, char byte)
{
	size_t size = strlen(transcript->partial);

	transcript->partial[size++] = byte;
	if (size == UTF8_MAX_BYTES ||
	    g_utf8_get_char_validated(transcript->partial, (gssize)size) != (gunichar)-2)
		put_partial(transcript);
}

static void add_text(Transcript *transcript, unsigned char byte)
{
	bool continues = (byte & 0xc0) == 0x80;

	if (*transcript->partial && !continues)
		put_partial(transcript);
	if (byte >= ' ' && byte < DELETE)
		put(transcript, byte);
	else if (byte > DELETE)
		add_beyond_ascii(transcript, (char)byte);
	else if (byte == '\n')
		finish_line(transcript);
	else if (byte == '\r')
		move_to(transcript, 0);
	else if (byte == '\b')
		move_to(transcript, transcript->cursor - 1);
	else if (byte == '\t')
		move_to(transcript, (transcript->cursor / TAB_WIDTH + 1) * TAB_WIDTH);
	else if (byte == ESCAPE)
		transcript->syntax = AFTER_ESCAPE;
	else
		put_as_text(transcript, (char[]){ (char)byte, '\0' });
}

static void erase(Transcript *transcript, int part)
{
	if (part == ERASE_BEFORE) {
		for (int at = 0; at < MIN(transcript->cursor + 1, transcript->length); at++)
			transcript->cells[at] = ' ';
	} else {
		transcript->length = MIN(transcript->length, part == ERASE_ALL ? 0 : transcript->cursor);
	}
}

/* Progress bars and line editors use these sequences in place of \r and \b. */
static void run_control_sequence(Transcript *transcript, unsigned char command)
{
	int count = MAX(transcript->parameter, 1);

	if (command == 'K')
		erase(transcript, transcript->parameter);
	else if (command == 'G')
		move_to(transcript, count - 1);
	else if (command == 'C' || command == 'D')
		move_to(transcript, transcript->cursor + (command == 'C' ? count : -count));
}

static Syntax add_to_control_sequence(Transcript *transcript, unsigned char byte)
{
	if (byte >= '@') {
		run_control_sequence(transcript, byte);
		return IN_TEXT;
	}
	if (g_ascii_isdigit(byte))
		transcript->parameter = MIN(10 * transcript->parameter + byte - '0', TRANSCRIPT_WIDTH);
	return IN_CONTROL_SEQUENCE;
}

/* False if the byte cannot be part of the sequence. A newline never is, so that a stray escape
 * hides at most the rest of its line. */
static bool add_to_sequence(Transcript *transcript, unsigned char byte)
{
	Syntax syntax = transcript->syntax;

	transcript->syntax = IN_TEXT;
	if (syntax == IN_STRING ? byte == '\n' || byte == ESCAPE : byte < ' ' || byte >= DELETE)
		return false;
	if (syntax == IN_STRING) {
		transcript->syntax = byte == '\a' ? IN_TEXT : IN_STRING;
	} else if (syntax == IN_CONTROL_SEQUENCE) {
		transcript->syntax = add_to_control_sequence(transcript, byte);
	} else if (syntax == AFTER_ESCAPE && strchr("[]PX^_", byte)) {
		transcript->syntax = byte == '[' ? IN_CONTROL_SEQUENCE : IN_STRING;
		transcript->parameter = 0;
	} else if (byte < '0') {
		transcript->syntax = IN_SHORT_SEQUENCE;
	}
	return true;
}

void transcript_add(Transcript *transcript, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (transcript->syntax == IN_TEXT || !add_to_sequence(transcript, (unsigned char)bytes[i]))
			add_text(transcript, (unsigned char)bytes[i]);
}

static void forget_all_lines(Transcript *transcript)
{
	memset(transcript->partial, 0, sizeof transcript->partial);
	transcript->syntax = IN_TEXT;
	finish_line(transcript);
	transcript->first = transcript->finished;
}

/* How many of the bytes are in lines that the later ones would push out at once. */
static size_t count_overflowing_bytes(const char *bytes, size_t size)
{
	const char *newline = bytes + size;

	for (int lines = 0; newline && lines <= TRANSCRIPT_LINES; lines++)
		newline = memrchr(bytes, '\n', (size_t)(newline - bytes));
	return newline ? (size_t)(newline - bytes) + 1 : 0;
}

bool transcript_fetch(Transcript *transcript, Control *control)
{
	uint64_t from = transcript->offset;
	size_t size = 0;
	g_autoptr(GBytes) output = control->read_output(control, &transcript->offset);
	const char *bytes = g_bytes_get_data(output, &size);
	if (size == 0)
		return false;
	size_t skipped = count_overflowing_bytes(bytes, size);

	if (size - skipped < transcript->offset - from)
		forget_all_lines(transcript);
	transcript_add(transcript, bytes + skipped, size - skipped);
	return true;
}

uint64_t transcript_first(const Transcript *transcript)
{
	return transcript->first;
}

uint64_t transcript_end(const Transcript *transcript)
{
	return transcript->finished + (transcript->length > 0);
}

char *transcript_line(const Transcript *transcript, uint64_t number)
{
	return number == transcript->finished ? unfinished_line(transcript)
	                                      : g_strdup(transcript->lines[number % TRANSCRIPT_LINES]);
}
