#include "record/rotation.h"

#include <stdlib.h>
#include <string.h>

#include "profile/database.h"
#include "profile/destination.h"

static int stem_length(const char *name)
{
	return (int)(strlen(name) - (g_str_has_suffix(name, ".cgp") ? strlen(".cgp") : 0));
}

char *rotation_path(const RecordOptions *options, uint32_t generation)
{
	const char *output = options->output;
	if (!output || options->rotate_ns == 0)
		return g_strdup(output);
	int stem = stem_length(output);

	return g_strdup_printf("%.*s.%04u%s", stem, output, generation + 1, output + stem);
}

bool rotation_set_earlier_aside(const RecordOptions *options, GError **error)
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

		if (number > 1 && database_is_profile(path) && !destination_set_aside(path, error))
			return false;
	}
	return true;
}
