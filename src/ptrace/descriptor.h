/* What a traced thread's file descriptor stands for. None of this waits for a file system. */
#pragma once

#include <termios.h>

#include "ptrace/tracee.h"

typedef enum {
	DESCRIPTOR_OTHER,
	DESCRIPTOR_FILE,
	DESCRIPTOR_PIPE,
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_TERMINAL,
	DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/urandom and the like */
} DescriptorKind;

typedef struct {
	Tracee *tracee;
	int fd;
	DescriptorKind kind;
	int64_t size;
	dev_t file_system;
	int duplicate_fd; /* private */
} Descriptor;

/* The result needs clearing only once one of the functions below has been called on it. */
Descriptor descriptor_of(Tracee *tracee, uint64_t fd);
void descriptor_clear(Descriptor *descriptor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptor, descriptor_clear)

/* Reads an option at SOL_SOCKET, from a duplicate of the socket. Where the kernel gives us none, a
 * thread whose stop is being handled is made to ask: inject_call() says what that can lead to. */
bool descriptor_socket_option(Descriptor *socket, int name, void *value, size_t size);

/* The same for an option that is an int. -1 if it is not known. */
int descriptor_socket_number(Descriptor *socket, int name);

/* Whether the socket's next byte is urgent data. False also if that is not known. */
bool descriptor_is_at_urgent_mark(Descriptor *socket);

/* False if the modes are not known, or for a master side, whose own reads they do not affect. */
bool descriptor_terminal_modes(Descriptor *terminal, struct termios *modes);
