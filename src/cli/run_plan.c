#include "cli/run_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/child_recording.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "profile/file/database.h"

static const char *const side_names[SIDE_COUNT] = { "before", "after" };

typedef struct {
	const RunPlan *plan;
	char *directory;
	uint32_t done, count; /* of runs, both sides' and the warm-ups */
	int64_t started_us;
	bool shows_progress;
} PlanProgress;

static void show_progress(const PlanProgress *progress)
{
	g_autoptr(GString) line = g_string_new(NULL);
	uint32_t round = progress->done / SIDE_COUNT, warmups = progress->plan->warmups;

	progress_append_bar(line, (double)progress->done / progress->count);
	g_string_append_printf(line, "%s, %s %u of %u", side_names[progress->done % SIDE_COUNT],
	                       round < warmups ? "warm-up" : "run",
	                       1 + round - (round < warmups ? 0 : warmups),
	                       round < warmups ? warmups : progress->plan->runs);
	if (progress->done >= SIDE_COUNT) {
		int64_t each_us = (g_get_monotonic_time() - progress->started_us) / progress->done;
		g_string_append_printf(line, ", about %" G_GINT64_FORMAT " s left",
		                       1 + each_us * (progress->count - progress->done) / G_USEC_PER_SEC);
	}
	if (progress->shows_progress)
		progress_draw_line(line->str);
}

static void erase_progress(const PlanProgress *progress)
{
	if (progress->shows_progress)
		progress_draw_line("");
}

/* Profiles of an earlier comparison would later be mistaken for more runs of this one. */
static bool is_unused(const char *directory, GError **error)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, error);

	for (const char *name; entries && (name = g_dir_read_name(entries));)
		if (g_pattern_match_simple("before-*.cgp", name) ||
		    g_pattern_match_simple("after-*.cgp", name))
			return cli_reject(error, "--keep: %s already has %s; choose another directory",
			                  directory, name);
	return entries;
}

/* Two comparisons in one directory would take each other's runs. The lock lasts until we exit. */
static bool lock_directory(const char *directory, GError **error)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
	       cli_reject(error,
	                  "--keep: another comparison is writing in %s; choose another directory",
	                  directory);
}

static char *make_directory(const char *keep, GError **error)
{
	if (!keep)
		return g_dir_make_tmp("cgattach-XXXXXX", error);
	bool exists = g_mkdir_with_parents(keep, 0777) == 0;
	if (!exists || access(keep, W_OK) != 0) {
		cli_reject(error, "--keep: cannot %s %s: %s", exists ? "write in" : "create", keep,
		           g_strerror(errno));
		return NULL;
	}
	return lock_directory(keep, error) && is_unused(keep, error) ? g_strdup(keep) : NULL;
}

static int record_next(const PlanProgress *progress, RunTaker *take, void *data)
{
	const RunPlan *plan = progress->plan;
	Side side = progress->done % SIDE_COUNT;
	int64_t number = 1 + (int64_t)(progress->done / SIDE_COUNT) - plan->warmups;
	g_autofree char *file =
	    g_strdup_printf("%s-%02" G_GINT64_FORMAT ".cgp", side_names[side], number);
	g_autofree char *path = g_build_filename(progress->directory, file, NULL);
	g_autofree char *name =
	    number > 0 ? g_strdup_printf("run %" G_GINT64_FORMAT " %s", number, side_names[side])
	               : g_strdup("a warm-up");
	g_autoptr(GError) error = NULL;
	g_auto(ChildRecording) child =
	    child_recording_run(plan->commands[side], plan->options, number > 0 ? path : "/dev/null");
	bool good = child_recording_succeeded(&child) &&
	            (number <= 0 || take(data, side, path, plan->keep ? path : name, &error));

	if ((!plan->keep || !good) && database_is_profile(path))
		unlink(path);
	if (good)
		return 0;
	erase_progress(progress);
	if (child.interrupted_by)
		return EXIT_SIGNALLED + child.interrupted_by;
	if (error)
		return cli_fail(error);
	child_recording_say_failure(&child, plan->commands[side], name);
	return EXIT_OWN_FAILURE;
}

int run_plan_record(const RunPlan *plan, RunTaker *take, void *data)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *directory = make_directory(plan->keep, &error);
	PlanProgress progress = { plan,
		                      directory,
		                      0,
		                      SIDE_COUNT * (plan->warmups + plan->runs),
		                      g_get_monotonic_time(),
		                      progress_may_draw() };
	int status = 0;

	if (!directory)
		return cli_fail(error);
	if (!progress.shows_progress)
		cli_say("recording %u run%s of each command, in turn", plan->runs,
		        plan->runs == 1 ? "" : "s");
	for (; status == 0 && progress.done < progress.count; progress.done++) {
		show_progress(&progress);
		status = record_next(&progress, take, data);
	}
	erase_progress(&progress);
	if (!plan->keep)
		rmdir(directory);
	else if (status == 0)
		cli_say("kept the profiles in %s, as before-*.cgp and after-*.cgp", directory);
	return status;
}
