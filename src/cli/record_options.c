#include "cli/record_options.h"

#include <math.h>

#include "cli/read_options.h"
#include "os/clock.h"
#include "profile/file/database.h"
#include "profile/file/destination.h"
#include "text/choices.h"

#define DEFAULT_INTERVAL (2 * MILLISECOND)
#define DEFAULT_SLOW MILLISECOND
#define DEFAULT_ALLOC_INTERVAL (32 << 10)
#define ALLOC_INTERVAL_MOST (INT64_C(1) << 40)
#define INTERVAL_LEAST (10 * MICROSECOND)
/* Faster than this, copying stacks takes most of the target's time, and the rings overflow. */
#define KERNEL_INTERVAL_LEAST (50 * MICROSECOND)
#define INTERVAL_MOST (3600 * SECOND)
#define ROTATE_LEAST (100 * MILLISECOND)

static const char summary[] =
    "Profile a running process, or a command, by sampling all of its threads.\n"
    "\n"
    "  cgattach -p 1234                  attach, and browse live; q leaves it running\n"
    "  cgattach -p 1234 -d 10 --no-tui   record for ten seconds, and print a summary\n"
    "  cgattach -- ./app args            launch, and browse when it ends\n"
    "  cgattach --live -- ./app args     launch, and browse while it runs\n"
    "  cgattach --children -- make -j8   profile a whole tree of processes\n"
    "  cgattach -p 1234 --time parse     also count and time every call of a function\n"
    "  cgattach --leaks -- ./app args    also find who allocates, and what is never freed\n"
    "\n"
    "Other commands, each with its own --help:";

enum { UNWIND_SNAPSHOT, UNWIND_LIVE };

static const char *unwind_mode_name(size_t index)
{
	return (const char *[]){ [UNWIND_SNAPSHOT] = "snapshot", [UNWIND_LIVE] = "live", NULL }[index];
}

static const Choices unwind_modes = { "--unwind", "mode", unwind_mode_name };

/* The options as they were typed. */
typedef struct {
	const Command *others; /* for --help, and for advice; may be NULL */
	char *pid, *rate, *interval, *duration, *delay, *rotate, *unwind, *slow, *alloc_interval;
	char **source_maps, **events;
	gboolean no_tui, quiet, live, children, paused, stop_all, kernel, native, version, alloc, leaks;
} TypedOptions;

static void typed_clear(TypedOptions *typed)
{
	char *texts[] = { typed->pid,      typed->rate,  typed->interval,
		              typed->duration, typed->delay, typed->rotate,
		              typed->unwind,   typed->slow,  typed->alloc_interval };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	g_strfreev(typed->source_maps);
	g_strfreev(typed->events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TypedOptions, typed_clear)

/* A word that is no option is refused at once. It may be a program without its `--`, whose options
 * would be taken for ours. */
static gboolean reject_stray(const char *option G_GNUC_UNUSED, const char *stray, void *data,
                             GError **error)
{
	const TypedOptions *typed = data;

	for (const Command *other = typed->others; other && other->name; other++)
		if (strcmp(stray, other->name) == 0)
			return cli_reject(error, "the command comes first: cgattach %s [OPTION...]", stray);
	if (database_is_profile(stray))
		return cli_reject(error, "%s is a profile; to browse it, write: cgattach view %s", stray,
		                  stray);
	if (g_ascii_isdigit(stray[0]) && typed->pid)
		return cli_reject(error,
		                  "unexpected '%s'; -p takes one process, and --children adds its "
		                  "descendants",
		                  stray);
	if (g_ascii_isdigit(stray[0]))
		return cli_reject(error, "unexpected '%s'; to attach to a process, write -p %s", stray,
		                  stray);
	return cli_reject(error, "unknown command '%s'; to launch a program, write: cgattach -- %s",
	                  stray, stray);
}

static char *list_commands(const Command *others)
{
	GString *help = g_string_new(summary);

	for (; others && others->name; others++)
		g_string_append_printf(help, "\n  %s %-*s %s", others->name, 32 - (int)strlen(others->name),
		                       others->operands, others->purpose);
	return g_string_free(help, FALSE);
}

/* Values are taken as file names, since GLib would otherwise reject bytes that the locale lacks. */
static bool read_words(RecordArguments *arguments, TypedOptions *typed, char ***words,
                       GError **error)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME, list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionArg flag = G_OPTION_ARG_NONE;
	char ***probes = arguments->record.probes;
	g_autofree char *events = choices_list(&event_choices);
	g_autofree char *event_help = g_strconcat("Also sample on: ", events, NULL);
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, text, &typed->pid, "Attach to this process", "PID" },
		{ "rate", 'F', 0, text, &typed->rate, "Samples per second per thread (500)", "HZ" },
		{ "interval", 0, 0, text, &typed->interval, "The same, as a time such as 2ms", "T" },
		{ "duration", 'd', 0, text, &typed->duration, "Stop recording after T; the target runs on",
		  "T" },
		{ "delay", 'D', 0, text, &typed->delay, "Begin recording after T", "T" },
		{ "output", 'o', 0, text, &arguments->output, "The profile (" DEFAULT_PROFILE ")", "FILE" },
		{ "no-tui", 0, 0, flag, &typed->no_tui, "Print a summary instead of browsing", NULL },
		{ "quiet", 'q', 0, flag, &typed->quiet, "Neither browse nor print a summary", NULL },
		{ "live", 0, 0, flag, &typed->live, "Browse while the command runs, with its output",
		  NULL },
		{ "children", 0, 0, flag, &typed->children, "Follow child processes too", NULL },
		{ "paused", 0, 0, flag, &typed->paused, "Wait for `cgattach ctl PID resume`", NULL },
		{ "thread", 't', 0, list, &arguments->record.threads, "Only threads with this name or id",
		  "PATTERN" },
		{ "count", 0, 0, list, &probes[OPTION_COUNT], "Count every call of these functions",
		  "PATTERN" },
		{ "time", 0, 0, list, &probes[OPTION_TIME], "Count and time every call", "PATTERN" },
		{ "slow", 0, 0, text, &typed->slow, "List timed calls that take at least T (1ms)", "T" },
		{ "lines", 0, 0, list, &probes[OPTION_LINES], "Count the visits to each of their lines",
		  "PATTERN" },
		{ "frame", 0, 0, list, &probes[OPTION_FRAME], "Each call of this begins a frame", "FUNC" },
		{ "start-at", 0, 0, list, &probes[OPTION_START], "Begin recording at its first call",
		  "FUNC" },
		{ "stop-at", 0, 0, list, &probes[OPTION_STOP],
		  "Stop recording at its first call after that", "FUNC" },
		{ "alloc", 0, 0, flag, &typed->alloc, "Record allocations too", NULL },
		{ "alloc-interval", 0, 0, text, &typed->alloc_interval,
		  "Mean bytes between their stacks (up to 32k); 0 for all", "BYTES" },
		{ "leaks", 0, 0, flag, &typed->leaks, "Record allocations, and what is never freed", NULL },
		{ "event", 0, 0, list, &typed->events, event_help, "NAME" },
		{ "rotate", 0, 0, text, &typed->rotate, "Start a new numbered file every T", "T" },
		{ "kernel", 0, 0, flag, &typed->kernel,
		  "Sample by the kernel's timer, with its frames; needs permission", NULL },
		{ "native", 0, 0, flag, &typed->native, "Read no language runtime: only native frames",
		  NULL },
		{ "stop-all", 0, 0, flag, &typed->stop_all, "Stop all threads together for each sample",
		  NULL },
		{ "unwind", 0, 0, text, &typed->unwind,
		  "From a snapshot (default), or live in the stopped thread", "snapshot|live" },
		{ "debug-dir", 0, 0, list, &arguments->debug_directories, "Look for debug files here too",
		  "DIR" },
		{ "source-map", 0, 0, list, &typed->source_maps,
		  "Sources compiled under OLD are now under NEW", "OLD=NEW" },
		{ "version", 0, 0, flag, &typed->version, "Print the version", NULL },
		{ G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, reject_stray, NULL,
		  NULL },
		{ 0 },
	};
	g_autofree char *help = list_commands(typed->others);
	Usage usage = {
		"-p PID | -- COMMAND [ARG...]", help,
		"T is 500ms, 2s, 1.5m or 1h; a bare number is seconds.\n"
		"PATTERN is a glob, for a function optionally MODULE:GLOB; such options can be repeated."
	};
	g_autoptr(GOptionContext) context = cli_context_new(NULL, &usage, entries, typed);

	return cli_parse_options(context, words, error);
}

static bool parse_rate(const char *text, int64_t *interval_ns, GError **error)
{
	char *unit = NULL;
	double rate = g_ascii_strtod(text, &unit);

	unit += strspn(unit, " ");
	if (g_ascii_tolower(*unit) == 'k') {
		rate *= 1000;
		unit++;
	}
	if (!(rate > 0) || (*unit && g_ascii_strcasecmp(unit, "hz") != 0))
		return cli_reject(error, "--rate: '%s' is not a rate above 0, such as 500", text);
	*interval_ns = llround(MIN(SECOND / rate, 2.0 * INTERVAL_MOST));
	return true;
}

static bool parse_interval(const TypedOptions *typed, int64_t *interval_ns, GError **error)
{
	*interval_ns = DEFAULT_INTERVAL;
	if (typed->rate && typed->interval)
		return cli_reject(error, "--rate and --interval say the same thing; give only one");
	if ((typed->rate && !parse_rate(typed->rate, interval_ns, error)) ||
	    (typed->interval && !cli_parse_time("--interval", typed->interval, interval_ns, error)))
		return false;
	if (typed->kernel && *interval_ns < KERNEL_INTERVAL_LEAST)
		return cli_reject(error, "--kernel samples at up to %d Hz",
		                  (int)(SECOND / KERNEL_INTERVAL_LEAST));
	if (*interval_ns >= INTERVAL_LEAST && *interval_ns <= INTERVAL_MOST)
		return true;
	return typed->rate ? cli_reject(error, "--rate must be between one an hour and 100000 Hz")
	                   : cli_reject(error, "--interval must be between 10us and 1h");
}

static bool parse_times(const TypedOptions *typed, RecordOptions *record, GError **error)
{
	record->slow_ns = DEFAULT_SLOW;
	if (!parse_interval(typed, &record->interval_ns, error) ||
	    (typed->slow && !cli_parse_time("--slow", typed->slow, &record->slow_ns, error)) ||
	    (typed->delay && !cli_parse_time("--delay", typed->delay, &record->delay_ns, error)) ||
	    (typed->rotate && !cli_parse_time("--rotate", typed->rotate, &record->rotate_ns, error)) ||
	    (typed->duration &&
	     !cli_parse_time("--duration", typed->duration, &record->duration_ns, error)))
		return false;
	if (typed->duration && record->duration_ns == 0)
		return cli_reject(error, "--duration must be above 0; leave it out to record to the end");
	if (typed->rotate && record->rotate_ns < ROTATE_LEAST)
		return cli_reject(error, "--rotate must be at least 100ms");
	return true;
}

/* Takes 4096, 4k, 4 KB and 4KiB alike. */
static bool parse_bytes(const char *text, int64_t *bytes, GError **error)
{
	static const char prefixes[] = "kmg";
	char *unit = NULL;
	double number = g_ascii_strtod(text, &unit);
	bool has_number = unit != text;

	unit += strspn(unit, " ");
	const char *prefix = *unit ? strchr(prefixes, g_ascii_tolower(*unit)) : NULL;
	if (prefix) {
		number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
		unit += g_ascii_strcasecmp(unit + 1, "ib") == 0 ? 2 : 1;
	}
	if (!has_number || !(number == 0 || (number >= 1 && number <= ALLOC_INTERVAL_MOST)) ||
	    (*unit && g_ascii_strcasecmp(unit, "b") != 0))
		return cli_reject(error, "--alloc-interval: '%s' is not a size, such as 0, 4096 or 512k",
		                  text);
	*bytes = llround(number);
	return true;
}

static bool parse_heap(const TypedOptions *typed, HeapOptions *heap, GError **error)
{
	*heap = (HeapOptions){ typed->alloc || typed->leaks || typed->alloc_interval, typed->leaks,
		                   DEFAULT_ALLOC_INTERVAL, !typed->alloc_interval };
	return !typed->alloc_interval || parse_bytes(typed->alloc_interval, &heap->interval, error);
}

static bool parse_target(RecordArguments *arguments, const TypedOptions *typed, GError **error)
{
	if (typed->pid && arguments->command)
		return cli_reject(error, "give either -p PID or -- COMMAND, not both");
	if (!typed->pid && !arguments->command)
		return cli_reject(error,
		                  "nothing to profile: give -p PID or -- COMMAND; --help has examples");
	return !typed->pid || cli_parse_pid(typed->pid, &arguments->record.pid, error);
}

/* /dev/null cannot be read back, so the samples for the summary are then kept in memory. */
static void set_output(RecordOptions *record, const char *path)
{
	record->keep_samples = destination_is_null(path);
	record->output = record->keep_samples ? NULL : path;
}

bool record_arguments_parse(RecordArguments *arguments, const Command *others, char **argv,
                            GError **error)
{
	RecordOptions *record = &arguments->record;
	g_auto(TypedOptions) typed = { .others = others };
	g_autoptr(GStrvBuilder) ours = g_strv_builder_new();

	for (; *argv && strcmp(*argv, "--") != 0; argv++)
		g_strv_builder_add(ours, *argv);
	arguments->command = argv[0] && argv[1] ? argv + 1 : NULL;
	g_auto(GStrv) words = g_strv_builder_end(ours);
	if (!read_words(arguments, &typed, &words, error))
		return false;
	arguments->version = typed.version;
	if (typed.version)
		return true;
	if (typed.live && (typed.no_tui || typed.quiet))
		return cli_reject(error, "--live opens the browser and %s forbids it; give only one",
		                  typed.quiet ? "--quiet" : "--no-tui");
	if (g_strcmp0(arguments->output, "-") == 0)
		return cli_reject(error, "-o: a profile is a database, and cannot go to standard output");
	int unwind = typed.unwind ? choices_find(&unwind_modes, typed.unwind, error) : UNWIND_SNAPSHOT;
	if (unwind < 0)
		return false;
	if (typed.kernel && (typed.stop_all || unwind == UNWIND_LIVE))
		return cli_reject(error, "--kernel stops no running thread and %s must; give only one",
		                  typed.stop_all ? "--stop-all" : "--unwind live");
	for (char **directory = arguments->debug_directories; directory && *directory; directory++)
		if (!g_file_test(*directory, G_FILE_TEST_IS_DIR))
			return cli_reject(error, "--debug-dir: %s is not a directory", *directory);
	for (char **rule = typed.source_maps; rule && *rule; rule++)
		if (!source_map_option_parse(&record->source_map, *rule, error))
			return false;
	for (char **list = typed.events; list && *list; list++)
		if (!counter_choice_parse(&record->events, *list, error))
			return false;

	arguments->no_tui = typed.no_tui || typed.quiet;
	arguments->quiet = typed.quiet;
	arguments->live = typed.live;
	set_output(record, arguments->output ? arguments->output : DEFAULT_PROFILE);
	record->children = typed.children;
	record->paused = typed.paused;
	record->is_default_rate = !typed.rate && !typed.interval;
	record->kernel = typed.kernel;
	record->native = typed.native;
	record->stop_all = typed.stop_all;
	record->unwind_live = unwind == UNWIND_LIVE;
	record->symbols.debug_directories = (const char *const *)arguments->debug_directories;
	return parse_target(arguments, &typed, error) && parse_times(&typed, record, error) &&
	       parse_heap(&typed, &record->heap, error);
}

void record_arguments_clear(RecordArguments *arguments)
{
	g_free(arguments->output);
	g_strfreev(arguments->debug_directories);
	g_strfreev(arguments->record.threads);
	for (size_t i = 0; i < PROBE_OPTION_COUNT; i++)
		g_strfreev(arguments->record.probes[i]);
	source_map_free(arguments->record.source_map);
}
