/* Connected descriptors of each kind. The first is the one to read from. */
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <termios.h>

#include "target.h"

static inline void connect_pipe(int fds[2])
{
	require(pipe(fds) == 0, "pipe");
}

static inline void connect_local(int fds[2])
{
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0, "socketpair");
}

static inline void connect_datagrams(int fds[2])
{
	require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds) == 0, "socketpair");
}

/* With small buffers, so that a transfer of 1 MiB has to wait. */
static inline void connect_tcp(int fds[2])
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0), bytes = 128 << 10;

	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
	setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
	require(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
	            getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
	            connect(fds[1], (struct sockaddr *)&address, size) == 0,
	        "connect");
	fds[0] = accept(listener, NULL, NULL);
	close(listener);
}

/* The master, and a slave in raw mode. */
static inline void connect_terminal(int fds[2])
{
	struct termios modes;
	char name[64];

	fds[0] = posix_openpt(O_RDWR | O_NOCTTY);
	require(fds[0] >= 0 && unlockpt(fds[0]) == 0 && ptsname_r(fds[0], name, sizeof name) == 0,
	        "posix_openpt");
	fds[1] = open(name, O_RDWR | O_NOCTTY);
	require(tcgetattr(fds[1], &modes) == 0, "tcgetattr");
	cfmakeraw(&modes);
	require(tcsetattr(fds[1], TCSANOW, &modes) == 0, "tcsetattr");
}
