#include "record/rotation.h"

#include <stdlib.h>
#include <string.h>

#include "profile/file/overwrite.h"

static int stem_length(const char *name)
{
	return (int)(strlen(name) - (g_str_has_suffix(name, ".cgp") ? strlen(".cgp") : 0));
}

char *rotation_path(const RecordOptions *options, uint32_t generation)
{
	const char *output = options->output;
	/* A number added to a directory or to nothing would make a hidden file of a name to refuse. */
	if (!output || options->rotate_ns == 0 || !*output || g_str_has_suffix(output, "/"))
		return g_strdup(output);
	int stem = stem_length(output);

	return g_strdup_printf("%.*s.%04u%s", stem, output, generation + 1, output + stem);
}

/* Checks that the numbered files after the first may give way, and with `set_aside` moves them. */
static bool check_later_files(const RecordOptions *options, bool set_aside, GError **error)
{
	if (options->rotate_ns == 0)
		return true;
	g_autofree char *directory = g_path_get_dirname(options->output);
	g_autofree char *base = g_path_get_basename(options->output);
	g_autofree char *prefix = g_strdup_printf("%.*s.", stem_length(base), base);
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(name, prefix))
			continue;
		uint32_t number = (uint32_t)strtoul(name + strlen(prefix), NULL, 10);
		g_autofree char *path = rotation_path(options, number - 1);
		g_autofree char *numbered = g_path_get_basename(path);

		if (number > 1 && strcmp(name, numbered) == 0 &&
		    !(set_aside ? overwrite_prepare(path, path, error)
		                : overwrite_check(path, path, &(FoundFile){ 0 }, error)))
			return false;
	}
	return true;
}

bool rotation_claim(const RecordOptions *options, Destination **claim, GError **error)
{
	if (options->rotate_ns == 0)
		return true;
	/* No file has the number 0. The others come and go, and may be taken away once finished. */
	g_autofree char *zeroth = rotation_path(options, UINT32_MAX);

	*claim = destination_reserve(zeroth, options->output, error);
	return *claim && check_later_files(options, false, error);
}

bool rotation_set_earlier_aside(const RecordOptions *options, GError **error)
{
	return check_later_files(options, true, error);
}
