/* Blocking transfers of 1 MiB to or from a child. Prints their number, how many were short, and the
 * seconds taken. usage: transfers write|send|recv|sendfile SECONDS [DELAY] With a DELAY there is
 * one transfer, and the child joins in only after that many seconds. */
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "target.h"

static char buffer[1 << 20];

static ssize_t send_all(int fd)
{
	return send(fd, buffer, sizeof buffer, 0);
}

static ssize_t write_all(int fd)
{
	return write(fd, buffer, sizeof buffer);
}

static ssize_t receive_all(int fd)
{
	return recv(fd, buffer, sizeof buffer, MSG_WAITALL);
}

static ssize_t send_file(int fd)
{
	static int file;
	off_t offset = 0;

	if (!file) {
		file = memfd_create("file", 0);
		require(write_all(file) == sizeof buffer, "write");
	}
	return sendfile(fd, file, &offset, sizeof buffer);
}

static ssize_t read_some(int fd)
{
	return read(fd, buffer, sizeof buffer);
}

static void transfer(ssize_t (*ours)(int), ssize_t (*theirs)(int), double seconds, double delay)
{
	int fds[2], count = 0, short_count = 0;

	require((ours == write_all ? pipe(fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, fds)) == 0,
	        "pipe");
	if (fork() == 0) {
		close(fds[1]);
		if (theirs == send_all)
			require(send(fds[0], buffer, 1, 0) == 1, "send");
		usleep((unsigned)(delay * 1e6));
		while (theirs(fds[0]) > 0) {
		}
		_exit(0);
	}
	double started = now();
	do {
		short_count += ours(fds[1]) != sizeof buffer;
		count++;
	} while (now() < started + seconds);
	printf("%d %d %.3f\n", count, short_count, now() - started);
}

static void by_write(double seconds, double delay)
{
	transfer(write_all, read_some, seconds, delay);
}

static void by_send(double seconds, double delay)
{
	transfer(send_all, read_some, seconds, delay);
}

static void by_recv(double seconds, double delay)
{
	transfer(receive_all, send_all, seconds, delay);
}

static void by_sendfile(double seconds, double delay)
{
	transfer(send_file, read_some, seconds, delay);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "write", by_write }, { "send", by_send }, { "recv", by_recv }, { "sendfile", by_sendfile }
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
