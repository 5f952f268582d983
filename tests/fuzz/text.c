/* Harnesses for text: from the kernel, from a target, and from the user. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/compare_options.h"
#include "cli/record_options.h"
#include "harnesses.h"
#include "module/kallsyms.h"
#include "module/maps.h"
#include "os/procfs.h"
#include "profile/pattern.h"
#include "record/probe_patterns.h"
#include "record/sockets.h"
#include "symbols/base/cxx_rewrite.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"
#include "symbols/perf_map.h"
#include "text/shorten.h"
#include "text/text.h"
#include "tui/terminal/transcript.h"

/* Any of the files in /proc/PID. */
void fuzz_proc(ByteReader input)
{
	g_autofree char *text = input_text(input);
	g_autofree char *inet = g_strdup(text);
	g_autofree char *local = g_strdup(text);
	g_autoptr(Sockets) sockets = sockets_new();

	procfs_parse_stat(text, &(ThreadStat){ 0 });
	procfs_parse_syscall(text, &(SleepPoint){ 0 });
	procfs_parse_switch_time(text, &(SwitchTime){ 0 });
	sockets_parse(sockets, "tcp6", inet);
	sockets_parse(sockets, "unix", local);
	g_array_unref(maps_parse(text));
}

/* A perf map, and after a form feed its next version. The current directory is its root. */
void fuzz_perf_map(ByteReader input)
{
	static char path[] = "[jit]";
	Module module = { .kind = MODULE_GENERATED,
		              .path = path,
		              .root_fd = open(".", O_PATH),
		              .process = { .own_pid = 1, .user = geteuid() } };
	PerfMap *map = perf_map_new(&module);

	mkdir("tmp", 0700);
	for (int version = 0; version < 2; version++) {
		input_save(input_take_until(&input, "\f"), "tmp/perf-1.map");
		for (uint64_t address = 0x10; address <= 0x40; address += 0x10)
			g_assert_true(*perf_map_resolve(map, address).frames[0].function);
		perf_map_status(map);
	}
	perf_map_free(map);
	close(module.root_fd);
}

/* Looks up the address that each line starts with, and its neighbours. */
void fuzz_kallsyms(ByteReader input)
{
	input_save(input, "kallsyms");
	FILE *list = fopen("kallsyms", "re");
	g_autoptr(Kallsyms) table = kallsyms_read(list);

	g_assert_cmpint(fseek(list, 0, SEEK_SET), ==, 0);
	kallsyms_shows_addresses(list);
	fclose(list);
	while (byte_reader_left(&input) > 0) {
		g_autofree char *line = input_text(input_take_until(&input, "\n"));
		uint64_t listed = g_ascii_strtoull(line, NULL, 16);

		for (uint64_t address = listed - 1; address != listed + 2; address++) {
			const KernelSymbol *symbol = kallsyms_find(table, address);
			uint64_t saved = kallsyms_portable_address(table, address);

			g_assert_true(symbol ? *symbol->name && symbol->start <= address : saved == 0);
		}
	}
}

static void shorten(const char *name)
{
	static const NameStyle styles[] = {
		{ NULL, 0, false, false },
		{ "…", 0, false, true },
		{ "..", 1, true, false },
		{ "…", 2, false, true },
	};
	g_autofree char *printable = text_printable(name);

	g_assert_true(g_utf8_validate(printable, -1, NULL));
	text_width(printable);
	g_assert_cmpuint(name_own_part(name), <=, strlen(name));
	for (size_t i = 0; i < G_N_ELEMENTS(styles); i++)
		g_free(name_shorten(name, styles[i]));
}

/* A symbol, and on the next line a pattern. */
void fuzz_names(ByteReader input)
{
	g_autofree char *symbol = input_text(input_take_until(&input, "\n"));
	g_autofree char *pattern = input_text(input);
	g_autofree char *demangled = symbol_demangle(symbol);
	const char *name = demangled ? demangled : symbol;
	g_autofree char *quoted = pattern_quote(name);
	g_autoptr(Profile) profile = profile_new();
	uint32_t module = profile_add_module(profile, "/lib/libc.so.6", "");

	g_assert_cmpuint(symbol_base_length(symbol), <=, strlen(symbol));
	g_assert_cmpuint(openmp_symbol_parse(symbol).parent_length, <=, strlen(symbol));
	g_free(cxx_rewrite(symbol));
	shorten(name);
	profile_intern_function(profile, &(ProfileFunction){ .name = name, .module = module });
	g_free(pattern_mark_functions((char *[]){ pattern, NULL }, profile));
	g_free(pattern_suggest_functions(profile, pattern));
	pattern_matches_thread(pattern, &(ProfileThread){ .tid = 1, .name = name });
	g_assert_true(pattern_matches_thread(quoted, &(ProfileThread){ .tid = 1, .name = name }));
}

/* GLib prints help and exits. */
static bool may_ask_for_help(const char *word)
{
	return g_str_has_prefix(word, "--help") ||
	       (word[0] == '-' && word[1] != '-' && strpbrk(word, "h?"));
}

static void parse_recording(char **words)
{
	g_auto(RecordArguments) arguments = { 0 };

	if (record_arguments_parse(&arguments, NULL, words, NULL))
		probe_patterns_free(probe_patterns_new(&arguments.record));
}

static void parse_comparison(char **words)
{
	g_auto(CompareOptions) options;

	compare_options_parse(&options, words, NULL);
}

static void parse_reading(char **words)
{
	g_auto(ReadOptions) options = { 0 };

	if (read_options_parse(&options, "", NULL, words, NULL))
		g_free(source_map_apply(options.source_map, "/build/app/../src/main.c"));
}

static void parse_prompt(const char *text)
{
	g_auto(Filter) filter = { 0 };

	if (filter_parse_text(text, &filter, NULL))
		g_free(filter_describe(&filter));
}

/* A command's first letter and its words, which are parsed and never acted on; or the browser's
 * filter prompt. */
void fuzz_options(ByteReader input)
{
	uint64_t command = byte_reader_fixed(&input, 1);
	g_autofree char *text = input_text(input);
	g_auto(GStrv) typed = g_strsplit(text, " ", -1);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add(builder, "cgattach");
	for (char **word = typed; *word; word++)
		if (!may_ask_for_help(*word) && strcmp(*word, "--") != 0)
			g_strv_builder_add(builder, *word);
	/* A recording tries its output, so the last word on that is ours. The flag is for an option
	 * that still lacks its value. */
	if (command == 'r')
		g_strv_builder_add_many(builder, "--paused", "-o", "/dev/null", NULL);
	g_auto(GStrv) words = g_strv_builder_end(builder);

	if (command == 'r')
		parse_recording(words);
	else if (command == 'c')
		parse_comparison(words);
	else if (command == 'v')
		parse_reading(words);
	else
		parse_prompt(text);
}

/* A place to cut, and a command's output. Cutting it must change nothing. */
void fuzz_transcript(ByteReader input)
{
	uint64_t wanted = byte_reader_fixed(&input, 1);
	size_t size = byte_reader_left(&input), cut = MIN(wanted, size);
	const char *bytes = (const char *)input.at;
	g_autoptr(Transcript) whole = transcript_new();
	g_autoptr(Transcript) pieces = transcript_new();

	transcript_add(whole, bytes, size);
	transcript_add(pieces, bytes, cut);
	transcript_add(pieces, bytes + cut, size - cut);
	g_assert_cmpuint(transcript_end(whole), ==, transcript_end(pieces));
	for (uint64_t i = transcript_first(whole); i < transcript_end(whole); i++) {
		g_autofree char *line = transcript_line(whole, i);
		g_autofree char *other = transcript_line(pieces, i);
		g_autofree char *printable = text_printable(line);

		g_assert_cmpstr(line, ==, other);
		g_assert_cmpstr(line, ==, printable);
	}
}
