#include "record/ctl_socket.h"

#include <errno.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 8192, BACKLOG = 8, REQUEST_PATIENCE_S = 1, ANSWER_PATIENCE_S = 10 };
enum { ANSWER_DONE = '+', ANSWER_FAILED = '-' }; /* an answer's first byte */

static socklen_t address_for(pid_t pid, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	int length =
	    g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "cgattach/%d", pid);

	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* NULL if nothing comes in time. */
static char *receive(int connection, int patience_s)
{
	struct timeval patience = { patience_s, 0 };
	char message[MESSAGE_BYTES];

	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	ssize_t length = recv(connection, message, sizeof message, 0);
	/* A refusal leaves the request unread, which reports as a reset ahead of the answer. */
	if (length < 0 && errno == ECONNRESET)
		length = recv(connection, message, sizeof message, 0);
	return length > 0 ? g_strndup(message, (gsize)length) : NULL;
}

static int listen_as(pid_t pid, int epoll_fd)
{
	struct sockaddr_un address;
	socklen_t size = address_for(pid, &address);
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, size) != 0 ||
	                      listen(listener, BACKLOG) != 0)) {
		close(listener);
		return -1;
	}
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, listener, &(struct epoll_event){ .events = EPOLLIN });
	return listener;
}

CtlServer ctl_socket_listen(pid_t target, int epoll_fd)
{
	int first = listen_as(target, epoll_fd);

	return (CtlServer){ { first, listen_as(getpid(), epoll_fd) } };
}

void ctl_socket_close(CtlServer *server)
{
	for (size_t i = 0; i < G_N_ELEMENTS(server->listeners); i++) {
		if (server->listeners[i] >= 0)
			close(server->listeners[i]);
		server->listeners[i] = -1;
	}
}

static char *answer(int connection, CtlHandler handler, void *context)
{
	struct ucred caller;
	socklen_t size = sizeof caller;
	g_autoptr(GError) error = NULL;

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0 ||
	    (caller.uid != 0 && caller.uid != geteuid()))
		return g_strdup_printf("%cthat recording belongs to uid %u; only that user or root may "
		                       "control it",
		                       ANSWER_FAILED, geteuid());
	g_autofree char *request = receive(connection, REQUEST_PATIENCE_S);
	g_autofree char *result = handler(context, request ? request : "", &error);
	return g_strdup_printf("%c%s", result ? ANSWER_DONE : ANSWER_FAILED,
	                       result ? result : error->message);
}

void ctl_socket_serve(const CtlServer *server, CtlHandler handler, void *context)
{
	for (size_t i = 0; i < G_N_ELEMENTS(server->listeners); i++) {
		/* A request can end the recording, which closes the listeners. */
		for (int served = 0; server->listeners[i] >= 0 && served < BACKLOG; served++) {
			int connection = accept4(server->listeners[i], NULL, NULL, SOCK_CLOEXEC);
			if (connection < 0)
				break;
			g_autofree char *text = answer(connection, handler, context);
			send(connection, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
			close(connection);
		}
	}
}

char *ctl_socket_ask(pid_t pid, const char *request, GError **error)
{
	struct sockaddr_un address;
	struct timeval patience = { ANSWER_PATIENCE_S, 0 };
	socklen_t size = address_for(pid, &address);
	int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	g_autofree char *text = NULL;
	if (connection < 0) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot make a socket: %s",
		            g_strerror(errno));
		return NULL;
	}

	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	bool connected = connect(connection, (struct sockaddr *)&address, size) == 0;
	if (connected) {
		send(connection, request, strlen(request), MSG_NOSIGNAL);
		text = receive(connection, ANSWER_PATIENCE_S);
	}
	close(connection);

	if (text && text[0] == ANSWER_DONE)
		return g_strdup(text + 1);
	if (text)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, text + 1);
	else if (connected)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		            "the recorder of process %d does not answer; it may be suspended", pid);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
		            "process %d is neither a recording cgattach nor the target of one", pid);
	return NULL;
}
