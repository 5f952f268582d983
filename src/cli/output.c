#include "cli/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "profile/file/database.h"

static bool is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

bool output_check(const char *path, GError **error)
{
	if (is_standard(path))
		return true;
	g_autofree char *directory = g_path_get_dirname(path);

	if (database_is_profile(path))
		return cli_reject(error, "cannot write %s: it is a profile, and -o names the output", path);
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		return cli_reject(error, "cannot write %s: %s", path, g_strerror(EISDIR));
	return access(path, W_OK) == 0 || (errno == ENOENT && access(directory, W_OK) == 0) ||
	       cli_reject(error, "cannot write %s: %s", path, g_strerror(errno));
}

FILE *output_open(const char *path, GError **error)
{
	if (is_standard(path))
		return stdout;
	if (!output_check(path, error))
		return NULL;
	FILE *stream = fopen(path, "we");
	if (!stream)
		cli_reject(error, "cannot write %s: %s", path, g_strerror(errno));
	return stream;
}

int output_close(FILE *stream, const char *path)
{
	const char *name = stream == stdout ? "standard output" : path;
	bool failed = fflush(stream) != 0 || ferror(stream);
	int cause = errno;

	if (stream != stdout && fclose(stream) != 0 && !failed) {
		failed = true;
		cause = errno;
	}
	if (!failed)
		return 0;
	cli_say("cannot write %s: %s", name, g_strerror(cause));
	return EXIT_OWN_FAILURE;
}

void output_say_caveats(const Summary *summary)
{
	if (summary->emptiness)
		cli_say("%s", summary->emptiness);
	else if (summary->estimates)
		cli_say("%s", summary->accuracy);
	for (uint32_t i = 0; i < summary->warnings->len; i++)
		cli_say("%s", (const char *)summary->warnings->pdata[i]);
}
