/* cgattach merge FILE... -o OUT */
#include "profile/merge/merge.h"

#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "profile/file/overwrite.h"
#include "profile/file/reader.h"
#include "profile/file/writer.h"

enum { DIFFERENCES_MOST = 10 };

static const Usage usage = {
	"FILE... -o OUT",
	"Sum many runs or hosts into one profile.\n"
	"\n"
	"  cgattach merge run1.cgp run2.cgp -o both.cgp\n"
	"  cgattach merge hosts/*.cgp -o fleet.cgp\n"
	"  cgattach merge cgattach.0*.cgp -o day.cgp       the parts of a --rotate recording\n"
	"  cgattach merge day1.cgp day2.cgp -o week.cgp    merged profiles merge again",
	"All must have the same --rate. Threads are joined by name, and the order in time is not\n"
	"kept. A profile at OUT becomes OUT.old."
};

/* Returns the files, which are among `words`. */
static char **parse(char ***words, char **output, GError **error)
{
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, output, "The merged profile", "OUT" },
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = cli_context_new("merge", &usage, entries, NULL);

	if (!cli_parse_options(context, words, error))
		return NULL;
	char **files = *words + 1;
	for (char **word = files; *word; word++)
		if (strcmp(*word, "--") == 0) {
			g_free(*word);
			memmove(word, word + 1, (g_strv_length(word + 1) + 1) * sizeof *word);
			break;
		}
	if (!*files)
		cli_reject(error, "merge needs profiles to merge: cgattach merge FILE... -o OUT");
	else if (!*output)
		cli_reject(error, "merge needs -o OUT, the file for the merged profile");
	else if (strcmp(*output, "-") == 0)
		cli_reject(error, "-o: a profile needs a regular file, not standard output");
	else
		return files;
	return NULL;
}

/* Writing moves an existing OUT to OUT.old, so neither may be an input. */
static bool check_output(char **files, const char *output, GError **error)
{
	for (; *files; files++) {
		OverwriteFate fate = overwrite_fate(output, *files);

		if (fate == FATE_SET_ASIDE)
			return cli_reject(error,
			                  "cannot write %s: it is one of the profiles to merge; leave it out, "
			                  "or to add to it choose another name with -o",
			                  output);
		if (fate == FATE_REPLACED)
			return cli_reject(error,
			                  "cannot write %s: its earlier contents would replace %s, which is "
			                  "one of the profiles to merge",
			                  output, *files);
	}
	return profile_writer_check(output, error);
}

static bool add_files(Merge *merge, char **files, GError **error)
{
	for (; *files; files++) {
		g_autoptr(Profile) input = profile_read(*files, error);
		if (!input || !merge_add(merge, input, *files, error))
			return false;
		if (!input->counters.finished && !input->counters.merged)
			cli_say("%s is unfinished; what it has so far is merged", *files);
	}
	return true;
}

static void say_differences(const GPtrArray *differences)
{
	for (guint i = 0; i < MIN(differences->len, DIFFERENCES_MOST); i++)
		cli_say("%s", (const char *)differences->pdata[i]);
	if (differences->len > DIFFERENCES_MOST)
		cli_say("and %u more; `cgattach report --view modules --format csv` lists the builds",
		        differences->len - DIFFERENCES_MOST);
}

int command_merge(char **argv)
{
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = g_strdupv(argv);
	g_autofree char *output = NULL;
	g_autoptr(Merge) merge = merge_new();
	char **files = parse(&words, &output, &error);

	if (!files || !check_output(files, output, &error) || !add_files(merge, files, &error))
		return cli_fail(error);
	const Profile *sum = merge_result(merge);
	if (!profile_write(sum, output, &error))
		return cli_fail(error);
	say_differences(merge_differences(merge));
	cli_say("merged %" PRId64 " recording%s into %s", sum->counters.merged,
	        sum->counters.merged == 1 ? "" : "s", output);
	return 0;
}
