#include "cli/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "os/clock.h"
#include "text/text.h"

#define PUSH_TITLE "\033[22;2t"
#define POP_TITLE "\033]2;\a\033[23;2t" /* emptied first, for terminals without a stack */

enum { BAR_WIDTH = 20 };

void progress_append_bar(GString *line, double fraction)
{
	g_string_append_c(line, '[');
	for (int i = 1; i <= BAR_WIDTH; i++)
		g_string_append_c(line, i <= BAR_WIDTH * fraction ? '#' : '-');
	g_string_append(line, "] ");
}

/* Without line editing and echo, a command is drawing on the terminal or asking for a password. */
bool progress_may_draw(void)
{
	struct termios modes;

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && tcgetattr(STDERR_FILENO, &modes) == 0 &&
	       (modes.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void progress_draw_line(const char *line)
{
	struct winsize size = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	/* A line that wraps could not be drawn over. */
	fprintf(stderr, "\r%.*s\033[K", size.ws_col - 1, line);
}

static GString *describe(const RecordOptions *options, const Recording *recording)
{
	CollectorTally tally = collector_tally(recording->collector);
	g_autofree char *samples = text_count((double)tally.running_samples);
	GString *line = g_string_new(NULL);

	if (options->duration_ns > 0)
		progress_append_bar(line, (double)tally.recorded_ns / (double)options->duration_ns);
	g_string_append_printf(line, "%" G_GINT64_FORMAT " s, %s CPU samples%s",
	                       (int64_t)(tally.recorded_ns / SECOND), samples,
	                       recording_phase(recording) == PHASE_PAUSED ? ", paused" : "");
	return line;
}

static bool is_due(Progress *progress)
{
	int64_t now_ns = clock_now();
	bool is_first = progress->next_ns == 0; /* so that a brief run shows no progress */
	if (!progress->options || now_ns < progress->next_ns)
		return false;

	progress->next_ns = now_ns + PROGRESS_PERIOD_MS * MILLISECOND;
	return !is_first && progress_may_draw();
}

static void draw(Progress *progress, const char *text)
{
	g_autofree char *line = g_strconcat("cgattach: ", text, NULL);

	if (progress->in_title)
		fprintf(stderr, "%s\033]2;%s\a", progress->is_shown ? "" : PUSH_TITLE, line);
	else
		progress_draw_line(line);
	progress->is_shown = true;
}

void progress_show(Progress *progress, const Recording *recording)
{
	if (!is_due(progress))
		return;
	g_autofree char *activity = probing_activity(recording->probing);
	g_autoptr(GString) tally = describe(progress->options, recording);

	draw(progress, activity ? activity : tally->str);
}

void progress_show_activity(Progress *progress, const char *activity)
{
	if (activity && is_due(progress))
		draw(progress, activity);
}

void progress_erase(Progress *progress)
{
	if (progress->is_shown && tcgetpgrp(STDERR_FILENO) == getpgrp())
		fputs(progress->in_title ? POP_TITLE : "\r\033[K", stderr);
	progress->is_shown = false;
}
