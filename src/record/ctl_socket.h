/* The socket behind `cgattach ctl`: one request and one answer, each a short text. It has an
 * abstract name made from a pid, so it leaves no file behind. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
	int listeners[2]; /* under the target's pid and under ours; -1 if closed or the name is taken */
} CtlServer;

/* `epoll_fd` becomes readable when a caller waits. */
CtlServer ctl_socket_listen(pid_t target, int epoll_fd);
void ctl_socket_close(CtlServer *server);

/* Returns the answer to a request, or NULL with an error. */
typedef char *(*CtlHandler)(void *context, const char *request, GError **error);

/* Answers the callers that are waiting. Only our own user and root get through to `handler`. */
void ctl_socket_serve(const CtlServer *server, CtlHandler handler, void *context);

char *ctl_socket_ask(pid_t pid, const char *request, GError **error);
