/* The socket behind `cgattach ctl`: one request and one answer, each a short text. It has an
 * abstract name made from a pid, so it leaves no file behind. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Returns a non-blocking listener, or -1 if the name is taken. */
int remote_listen(pid_t pid);

/* Returns the answer to a request, or NULL with an error. */
typedef char *(*RemoteHandler)(void *context, const char *request, GError **error);

/* Answers the callers that are waiting. Only our own user and root get through to `handler`. */
void remote_serve(int listener, RemoteHandler handler, void *context);

char *remote_ask(pid_t pid, const char *request, GError **error);
