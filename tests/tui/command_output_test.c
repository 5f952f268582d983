/* A live command's output: the bytes that are kept, and the lines that are made of them. */
#include <string.h>

#include "launch/backlog.h"
#include "tests/helpers/random_profile.h"
#include "text/text.h"
#include "tui/terminal/transcript.h"

static void assert_tail_of(const GString *stream, uint64_t from, size_t capacity, GBytes *read)
{
	size_t size = g_bytes_get_size(read), start = stream->len - size;
	g_autoptr(GBytes) tail = g_bytes_new(stream->str + start, size);

	g_assert_true(size == 0 || g_bytes_equal(read, tail));
	if (stream->len - from <= capacity) {
		g_assert_cmpuint(start, ==, from);
		return;
	}
	g_assert_cmpuint(size, <=, capacity);
	g_assert_cmpuint(size, >=, capacity - capacity / 16);
	if (memchr(stream->str + stream->len - capacity, '\n', capacity / 16))
		g_assert_cmpint(stream->str[start - 1], ==, '\n');
}

static void test_backlog_keeps_the_tail(void)
{
	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		uint32_t capacity = 1 + pick(rand, 200);
		g_autoptr(Backlog) backlog = backlog_new(capacity);
		g_autoptr(GString) stream = g_string_new(NULL);
		uint64_t offset = 0;

		for (int round = 0; round < 50; round++) {
			size_t before = stream->len;
			for (uint32_t left = pick(rand, 2 * capacity); left > 0; left--)
				g_string_append_c(stream, (char)pick(rand, 20));
			backlog_add(backlog, stream->str + before, stream->len - before);
			if (pick(rand, 3) == 0)
				continue;
			uint64_t from = offset;
			g_autoptr(GBytes) read = backlog_read(backlog, &offset);
			g_assert_cmpuint(offset, ==, stream->len);
			assert_tail_of(stream, from, capacity, read);
		}
	}
}

/* The transcript's lines, each followed by "|". */
static char *describe(const Transcript *transcript)
{
	GString *text = g_string_new(NULL);

	for (uint64_t at = transcript_first(transcript); at < transcript_end(transcript); at++) {
		g_autofree char *line = transcript_line(transcript, at);
		g_assert_cmpint(g_utf8_strlen(line, -1), <=, TRANSCRIPT_WIDTH);
		g_string_append_printf(text, "%s|", line);
	}
	return g_string_free(text, FALSE);
}

static void test_known_lines(void)
{
	static const char *const cases[][2] = {
		{ "one\r\n\r\ntwo", "one||two|" },
		{ " 10% done\r100%\r\n", "100% done|" },
		{ "a long line\r\033[Kshort", "short|" },
		{ "a long line\033[2K\033[1Gshort", "short|" },
		{ "abcd\033[3D\033[1K\033[Cx", "  xd|" },
		{ "\bab\b \bc", "ac|" },
		{ "a\tb\r\tc", "a       c|" },
		{ "\033[1;38;5;196mred\033(B\033[m \033[?25l\033[2A\0337text", "red text|" },
		{ "\033]0;títle\aa\033]8;;link\033\\b", "ab|" },
		{ "\033]never ended\nnext", "|next|" },
		{ "\a\001\177\302\233", "\\x07\\x01\\x7f\\xc2\\x9b|" },
		{ "né€😀\bx", "né€x|" },
		{ "\377\342\202a\200", "\\xff\\xe2\\x82a\\x80|" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Transcript) transcript = transcript_new();
		transcript_add(transcript, cases[i][0], strlen(cases[i][0]));
		g_autofree char *lines = describe(transcript);
		g_assert_cmpstr(lines, ==, cases[i][1]);
	}
}

static GString *random_stream(GRand *rand)
{
	static const char *const pieces[] = { "\033", "\033[", "\033]", "999", "K", "C", "D",
		                                  "G",    "\r",    "\t",    "\b",  "€", "😀", "word" };
	GString *stream = g_string_new(NULL);

	for (int i = 0; i < 3000; i++) {
		if (pick(rand, 2))
			g_string_append(stream, pieces[pick(rand, G_N_ELEMENTS(pieces))]);
		else
			g_string_append_c(stream, (char)pick(rand, 256));
	}
	return stream;
}

static void test_any_bytes_cut_anywhere(void)
{
	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(GString) stream = g_string_append(random_stream(rand), "\nlast");
		g_autoptr(Transcript) whole = transcript_new();
		g_autoptr(Transcript) pieced = transcript_new();

		transcript_add(whole, stream->str, stream->len);
		for (size_t at = 0, size = 0; at < stream->len; at += size) {
			size = pick(rand, 6);
			size = MIN(size, stream->len - at);
			transcript_add(pieced, stream->str + at, size);
		}
		g_autofree char *lines = describe(whole);
		g_autofree char *pieced_lines = describe(pieced);
		g_autofree char *printable = text_printable(lines);
		g_assert_cmpstr(lines, ==, pieced_lines);
		g_assert_cmpstr(lines, ==, printable);
		g_assert_true(g_str_has_suffix(lines, "|last|"));
	}
}

static void test_lines_are_bounded(void)
{
	g_autoptr(Transcript) transcript = transcript_new();
	g_autofree char *wide = g_strnfill(TRANSCRIPT_WIDTH + 2, 'x');

	for (int i = 0; i < TRANSCRIPT_LINES + 7; i++) {
		g_autofree char *line = g_strdup_printf("%d\n", i);
		transcript_add(transcript, line, strlen(line));
	}
	g_autofree char *oldest = transcript_line(transcript, transcript_first(transcript));
	g_assert_cmpuint(transcript_first(transcript), ==, 7);
	g_assert_cmpstr(oldest, ==, "7");

	transcript_add(transcript, wide, strlen(wide));
	g_autofree char *rest = transcript_line(transcript, transcript_end(transcript) - 1);
	g_assert_cmpstr(rest, ==, "xx");
}

typedef struct {
	Control control;
	Backlog *backlog;
} FakeCommand;

static GBytes *read_output(Control *control, uint64_t *offset)
{
	return backlog_read(((FakeCommand *)control)->backlog, offset);
}

static char *describe_after(Transcript *transcript, FakeCommand *command, const char *output)
{
	backlog_add(command->backlog, output, strlen(output));
	g_assert_true(transcript_fetch(transcript, &command->control));
	g_assert_false(transcript_fetch(transcript, &command->control));
	return describe(transcript);
}

static void test_lines_are_not_joined_over_a_gap(void)
{
	g_autoptr(Backlog) backlog = backlog_new(16);
	g_autoptr(Transcript) transcript = transcript_new();
	FakeCommand command = { { .read_output = read_output }, backlog };
	g_autofree char *before = describe_after(transcript, &command, "one\ntw");
	g_autofree char *joined = describe_after(transcript, &command, "o\ncut\033[");

	g_assert_cmpstr(before, ==, "one|tw|");
	g_assert_cmpstr(joined, ==, "one|two|cut|");
	g_assert_cmpuint(transcript_first(transcript), ==, 0);
	g_autofree char *after = describe_after(transcript, &command, "lost, sixteen are kept");
	g_assert_cmpstr(after, ==, "sixteen are kept|");
	g_assert_cmpuint(transcript_first(transcript), >, 0);
}

static void test_flood_leaves_the_last_lines(void)
{
	for (int count = TRANSCRIPT_LINES - 1; count < TRANSCRIPT_LINES + 3; count++) {
		g_autoptr(Backlog) backlog = backlog_new(1 << 20);
		g_autoptr(Transcript) fetched = transcript_new();
		g_autoptr(Transcript) whole = transcript_new();
		g_autoptr(GString) flood = g_string_new(NULL);
		FakeCommand command = { { .read_output = read_output }, backlog };

		for (int i = 0; i < count; i++)
			g_string_append_printf(flood, "%d\n", i);
		transcript_add(whole, flood->str, flood->len);
		g_autofree char *expected = describe(whole);
		g_autofree char *lines = describe_after(fetched, &command, flood->str);
		g_assert_cmpstr(lines, ==, expected);
		g_assert_true((transcript_first(fetched) > 0) == (count > TRANSCRIPT_LINES));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/backlog/keeps-the-tail", test_backlog_keeps_the_tail);
	g_test_add_func("/transcript/known-lines", test_known_lines);
	g_test_add_func("/transcript/any-bytes-cut-anywhere", test_any_bytes_cut_anywhere);
	g_test_add_func("/transcript/lines-are-bounded", test_lines_are_bounded);
	g_test_add_func("/transcript/not-joined-over-a-gap", test_lines_are_not_joined_over_a_gap);
	g_test_add_func("/transcript/flood-leaves-the-last-lines", test_flood_leaves_the_last_lines);
	return g_test_run();
}
