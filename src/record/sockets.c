#include "record/sockets.h"

#include <arpa/inet.h>

#include "os/procfs.h"

/* Fields of a line, from 0. */
enum { INET_LOCAL = 1, INET_REMOTE = 2, INET_INODE = 9, UNIX_INODE = 6 };
enum { WORD_DIGITS = 8 };

struct Sockets {
	GHashTable *descriptions; /* by name */
	GHashTable *namespaces;   /* those that were read */
};

Sockets *sockets_new(void)
{
	Sockets *sockets = g_new0(Sockets, 1);

	sockets->descriptions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	sockets->namespaces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return sockets;
}

void sockets_free(Sockets *sockets)
{
	if (!sockets)
		return;
	g_hash_table_unref(sockets->descriptions);
	g_hash_table_unref(sockets->namespaces);
	g_free(sockets);
}

/* The kernel prints an address as the machine words that hold it, then the port. */
static char *endpoint(const char *field)
{
	size_t digits = strcspn(field, ":");
	uint32_t words[4] = { 0 };
	bool is_ipv6 = digits == G_N_ELEMENTS(words) * WORD_DIGITS;
	char address[INET6_ADDRSTRLEN];
	if (!field[digits] || (digits != WORD_DIGITS && !is_ipv6))
		return NULL;

	for (size_t i = 0; i < digits; i++)
		words[i / WORD_DIGITS] =
		    words[i / WORD_DIGITS] << 4 | (uint32_t)g_ascii_xdigit_value(field[i]);
	inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, words, address, sizeof address);
	return g_strdup_printf(is_ipv6 ? "[%s]:%u" : "%s:%u", address,
	                       (unsigned)g_ascii_strtoull(field + digits + 1, NULL, 16));
}

static char *describe_inet(const char *table, char *const *fields)
{
	g_autofree char *local = endpoint(fields[INET_LOCAL]);
	g_autofree char *remote = endpoint(fields[INET_REMOTE]);
	if (!local || !remote)
		return NULL;
	bool connected = !g_str_has_suffix(remote, ":0");

	return g_strdup_printf("%.*s %s%s%s", (int)strcspn(table, "6"), table, local,
	                       connected ? " -> " : "", connected ? remote : "");
}

static void parse_line(Sockets *sockets, const char *table, char *line)
{
	bool is_unix = strcmp(table, "unix") == 0;
	size_t last = is_unix ? UNIX_INODE : INET_INODE;
	char *fields[INET_INODE + 1];

	for (size_t i = 0; i <= last; i++) {
		if (!line)
			return;
		line += strspn(line, " ");
		fields[i] = strsep(&line, " ");
	}
	char *description = is_unix ? g_strjoin(" ", table, line, NULL) : describe_inet(table, fields);
	/* What is left of a line is a path. Only a socket that was bound or accepted has one. */
	if (description && (!is_unix || line))
		g_hash_table_insert(sockets->descriptions, g_strdup_printf("socket:[%s]", fields[last]),
		                    description);
	else
		g_free(description);
}

void sockets_parse(Sockets *sockets, const char *table, char *text)
{
	strsep(&text, "\n"); /* the headings */
	while (text)
		parse_line(sockets, table, strsep(&text, "\n"));
}

const char *sockets_describe(Sockets *sockets, pid_t tid, const char *name)
{
	static const char *const tables[] = { "unix", "tcp", "tcp6", "udp", "udp6" };
	const char *known = g_hash_table_lookup(sockets->descriptions, name);
	g_autofree char *link = g_strdup_printf("/proc/%d/ns/net", tid);
	char *namespace = known ? NULL : g_file_read_link(link, NULL);

	if (!namespace || !g_hash_table_add(sockets->namespaces, namespace))
		return known;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		g_autofree char *text = procfs_read(NULL, "/proc/%d/net/%s", tid, tables[i]);
		if (text)
			sockets_parse(sockets, tables[i], text);
	}
	return g_hash_table_lookup(sockets->descriptions, name);
}
