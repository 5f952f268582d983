#include "profile/merge/waits.h"

#include <string.h>

#define SOCKET_PREFIX "socket:"

/* Bounds the sum's waits, since paths can be new in every run too, as those of temporary files are.
 */
enum { WAITS_MOST = 10000 };
enum { FIRST_EPHEMERAL_PORT = 32768 };

/* The port of the socket address that ends at `end`. */
static unsigned port_before(const char *start, const char *end)
{
	const char *colon = memrchr(start, ':', (size_t)(end - start));

	return colon ? (unsigned)g_ascii_strtoull(colon + 1, NULL, 10) : FIRST_EPHEMERAL_PORT;
}

/* Of a connection's two addresses, only the service's port is the same for every host and run. */
static char *describe_socket(const char *symbol)
{
	if (!*symbol || g_str_has_prefix(symbol, "unix "))
		return g_strdup(symbol);
	const char *arrow = strstr(symbol, " -> "), *end = symbol + strlen(symbol);
	unsigned local = port_before(symbol, arrow ? arrow : end);
	unsigned remote = arrow ? port_before(arrow, end) : FIRST_EPHEMERAL_PORT;
	int protocol = (int)strcspn(symbol, " ");

	if (MIN(local, remote) >= FIRST_EPHEMERAL_PORT)
		return g_strdup_printf("%.*s *%s", protocol, symbol, arrow ? " -> *" : "");
	if (remote < local)
		return g_strdup_printf("%.*s * -> *:%u", protocol, symbol, remote);
	return g_strdup_printf("%.*s *:%u%s", protocol, symbol, local, arrow ? " -> *" : "");
}

/* pipe:[123] and the like lose their number. */
static char *describe_descriptor(const char *object)
{
	const char *bracket = *object == '/' ? NULL : strstr(object, ":[");

	if (!bracket || !g_ascii_isdigit(bracket[2]))
		return g_strdup(object);
	return g_strdup_printf("%.*s:[*]", (int)(bracket - object), object);
}

/* NO_WAIT if the wait is new, and there is no room for it. */
static uint32_t intern(Profile *sum, GHashTable *known, const ProfileWait *wait, bool must_fit)
{
	g_autofree char *key = g_strdup_printf("%d %s %zu %s%s", (int)wait->role, wait->call,
	                                       strlen(wait->object), wait->object, wait->symbol);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));

	if (id == NO_WAIT && (must_fit || sum->waits->len <= WAITS_MOST)) {
		id = profile_add_wait(sum, wait);
		g_hash_table_insert(known, g_steal_pointer(&key), GUINT_TO_POINTER(id));
	}
	return id;
}

static uint32_t add_wait(Profile *sum, GHashTable *known, ProfileWait wait, bool is_merged)
{
	g_autofree char *object = NULL;
	g_autofree char *symbol = NULL;

	wait.pid = 0;
	if (!*wait.object)
		return intern(sum, known, &wait, true);
	if (!is_merged && profile_wait_is_lock(&wait)) {
		wait.object = *wait.symbol ? wait.symbol : "(any without a name)";
	} else if (!is_merged && g_str_has_prefix(wait.object, SOCKET_PREFIX)) {
		wait.symbol = symbol = describe_socket(wait.symbol);
		object = g_strconcat(SOCKET_PREFIX "[", *symbol ? symbol : "*", "]", NULL);
	} else if (!is_merged) {
		object = describe_descriptor(wait.object);
	}
	wait.object = object ? object : wait.object;
	uint32_t id = intern(sum, known, &wait, false);

	return id ? id
	          : intern(sum, known, &(ProfileWait){ wait.call, "(others)", "", 0, wait.role }, true);
}

void waits_add(ProfileSum *sum, GHashTable *known)
{
	const Profile *input = sum->input;
	uint32_t *ids = sum_new_ids(sum, TABLE_WAITS);

	for (uint32_t id = NO_WAIT + 1; id < input->waits->len; id++)
		ids[id] = add_wait(sum->profile, known, *profile_wait(input, id), input->counters.merged);
}
