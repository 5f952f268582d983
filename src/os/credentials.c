#include "os/credentials.h"

#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/procfs.h"

enum { NOBODY = 65534 };

struct Credentials {
	uid_t user;
	gid_t group;
	size_t group_count;
	gid_t groups[];
};

/* The numbers in one line of /proc/PID/status, as id_t. `status` may be NULL. */
static GArray *ids_in(const char *status, const char *label)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(id_t));
	const char *at = status ? strstr(status, label) : NULL;

	for (at = at ? at + strlen(label) : ""; g_ascii_isdigit(*at);) {
		char *end = NULL;
		g_array_append_vals(ids, &(id_t){ (id_t)g_ascii_strtoull(at, &end, 10) }, 1);
		at = end + strspn(end, " \t");
	}
	return ids;
}

/* Of the four ids that such a line has, the last is the one for files. */
static id_t file_system_id(const char *status, const char *label)
{
	g_autoptr(GArray) ids = ids_in(status, label);

	return ids->len > 0 ? g_array_index(ids, id_t, ids->len - 1) : NOBODY;
}

static Credentials *parse(const char *status)
{
	g_autoptr(GArray) groups = ids_in(status, "\nGroups:\t");
	Credentials *credentials = g_malloc(sizeof *credentials + groups->len * sizeof(gid_t));

	*credentials = (Credentials){ file_system_id(status, "\nUid:\t"),
		                          file_system_id(status, "\nGid:\t"), groups->len };
	for (guint i = 0; i < groups->len; i++)
		credentials->groups[i] = g_array_index(groups, id_t, i);
	return credentials;
}

Credentials *credentials_of(pid_t tid)
{
	if (geteuid() != 0)
		return NULL;
	g_autofree char *status = procfs_read(NULL, "/proc/%d/status", tid);
	g_autofree Credentials *credentials = parse(status);

	return credentials->user != 0 ? g_steal_pointer(&credentials) : NULL;
}

/* glibc's setgroups would change every thread. The other two calls report only the former id. */
static bool take_on(const Credentials *credentials)
{
	bool has_groups = syscall(SYS_setgroups, credentials->group_count, credentials->groups) == 0;

	setfsgid(credentials->group);
	setfsuid(credentials->user);
	return has_groups && (gid_t)setfsgid(credentials->group) == credentials->group &&
	       (uid_t)setfsuid(credentials->user) == credentials->user;
}

int credentials_open(const Credentials *credentials, int (*open_file)(void *context), void *context)
{
	g_autofree char *status = procfs_read(NULL, "/proc/thread-self/status");
	if (!status)
		return -1;
	g_autofree Credentials *own = parse(status);
	int is_dumpable = prctl(PR_GET_DUMPABLE); /* a change of ids clears that */
	int fd = take_on(credentials) ? open_file(context) : -1;

	take_on(own);
	prctl(PR_SET_DUMPABLE, is_dumpable);
	return fd;
}
