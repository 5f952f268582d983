/* Lets root open a file as a target's user would, so that the kernel judges the access. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct Credentials Credentials;

/* The user and groups with which thread `tid` opens files; nobody's if it is gone. NULL if our own
 * will do: if it is root, or we are not. Free it with g_free. */
Credentials *credentials_of(pid_t tid);

/* Calls `open_file` with `credentials`, in this thread only. Returns its result,
 * or -1 if we may not take them on. */
int credentials_open(const Credentials *credentials, int (*open_file)(void *context),
                     void *context);
