#include "os/proc_maps.h"

#include <sys/sysmacros.h>

enum { PERMISSIONS_LENGTH = 4 };

/* Reads a number and the `separator` after it. Sets *text to NULL if they are not there. */
static uint64_t take_number(char **text, unsigned base, char separator)
{
	if (!*text)
		return 0;
	char *end = NULL;
	uint64_t value = g_ascii_strtoull(*text, &end, base);

	*text = end != *text && *end == separator ? end + 1 : NULL;
	return value;
}

static bool parse_line(char *text, MapsLine *line)
{
	line->start = take_number(&text, 16, '-');
	line->end = take_number(&text, 16, ' ');
	if (!text || strnlen(text, PERMISSIONS_LENGTH + 1) <= PERMISSIONS_LENGTH)
		return false;
	line->readable = text[0] == 'r';
	line->writable = text[1] == 'w';
	line->executable = text[2] == 'x';
	line->shared = text[3] == 's';
	text += PERMISSIONS_LENGTH + 1;
	line->offset = take_number(&text, 16, ' ');
	uint64_t major = take_number(&text, 16, ':'), minor = take_number(&text, 16, ' ');
	line->device = makedev((unsigned)major, (unsigned)minor);
	line->inode = take_number(&text, 10, ' ');
	if (!text)
		return false;
	line->path = text + strspn(text, " ");
	return line->start < line->end;
}

bool maps_line_is_unlinked(const MapsLine *line)
{
	return g_str_has_suffix(line->path, MAPS_DELETED_MARK);
}

/* By thread: the leader's file is empty once the leader has exited. */
char *maps_text(pid_t tid)
{
	return procfs_read(NULL, "/proc/%d/maps", tid);
}

GArray *maps_parse(char *text)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(MapsLine));
	uint64_t last_end = 0;

	while (text) {
		MapsLine line;
		/* The file is read in pieces; a change in between can repeat a line. */
		if (parse_line(strsep(&text, "\n"), &line) && line.start >= last_end) {
			g_array_append_val(lines, line);
			last_end = line.end;
		}
	}
	return lines;
}
