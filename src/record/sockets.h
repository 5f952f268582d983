/* Finds the addresses of sockets in the tables of /proc/PID/net. Nothing touches a socket itself:
 * even borrowing its descriptor would move it to our control group's traffic class. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct Sockets Sockets;

Sockets *sockets_new(void);
void sockets_free(Sockets *sockets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sockets, sockets_free)

/* Takes in the text of one table, such as "tcp6" or "unix". */
void sockets_parse(Sockets *sockets, const char *table, char *text);

/* Such as "tcp 127.0.0.1:80 -> 127.0.0.1:40112" for "socket:[123]", or NULL. Reads the tables of
 * the thread's network namespace if need be, but only once, which can take milliseconds. */
const char *sockets_describe(Sockets *sockets, pid_t tid, const char *name);
