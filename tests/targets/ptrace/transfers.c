/* Blocking transfers of 1 MiB, by a program that takes each to be whole. A child is the other end,
 * and whoever receives compares every byte with what was meant to be sent.
 *
 * usage: transfers CALL SECONDS. With 0 seconds it says "ready", and goes on until its input ends.
 * Prints the number of transfers, how many were short, and how many were wrong in any other way.
 * Without arguments it lists the calls. */
#include <dirent.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "sockets.h"

enum { SIZE = 1 << 20, PARTS = 8, DATAGRAMS = 64, WRONG = 1 };

static _Alignas(4096) char pattern[SIZE], buffer[SIZE];
static unsigned seed = 1;
static int wrong;

/* Cuts `bytes` at random places, some of which are the same. */
static struct iovec *split(char *bytes, size_t size, struct iovec parts[PARTS])
{
	for (size_t i = 0; i < PARTS; i++) {
		size_t length = i == PARTS - 1      ? size
		                : rand_r(&seed) % 4 ? rand_r(&seed) % (size / 3 + 1)
		                                    : 0;

		parts[i] = (struct iovec){ bytes, length };
		bytes += length;
		size -= length;
	}
	return parts;
}

static int pattern_file(void)
{
	static int file;

	if (!file) {
		file = memfd_create("pattern", 0);
		require(write(file, pattern, SIZE) == SIZE, "write");
	}
	return file;
}

static ssize_t check_received(ssize_t count)
{
	wrong += memcmp(buffer, pattern, SIZE) != 0;
	memset(buffer, 0, SIZE);
	return count;
}

static FRAME ssize_t by_write(int fd)
{
	return write(fd, pattern, SIZE);
}

/* This one goes by the counts, and so needs them only to be true. */
static FRAME ssize_t by_write_rest(int fd)
{
	for (ssize_t done = 0, count = 0; done < SIZE; done += count)
		require((count = write(fd, pattern + done, (size_t)(SIZE - done))) > 0, "write");
	return SIZE;
}

static FRAME ssize_t by_writev(int fd)
{
	return writev(fd, split(pattern, SIZE, (struct iovec[PARTS]){ 0 }), PARTS);
}

static FRAME ssize_t by_send(int fd)
{
	return send(fd, pattern, SIZE, 0);
}

static FRAME ssize_t by_sendmsg(int fd)
{
	struct iovec parts[PARTS];

	return sendmsg(fd, &(struct msghdr){ .msg_iov = split(pattern, SIZE, parts), PARTS }, 0);
}

static ssize_t move_messages(int fd, char *bytes, unsigned count, bool sends)
{
	static struct iovec parts[DATAGRAMS][PARTS];
	static struct mmsghdr messages[DATAGRAMS];
	size_t size = SIZE / count;
	ssize_t total = 0;

	for (unsigned i = 0; i < count; i++)
		messages[i] =
		    (struct mmsghdr){ { .msg_iov = split(bytes + i * size, size, parts[i]), PARTS } };
	int moved =
	    sends ? sendmmsg(fd, messages, count, 0)
	          : recvmmsg(fd, messages, count, 0, seed % 2 ? &(struct timespec){ 100, 0 } : NULL);

	for (int i = 0; i < moved; i++)
		total += messages[i].msg_len;
	return total;
}

static FRAME ssize_t by_sendmmsg(int fd)
{
	return move_messages(fd, pattern, 2, true);
}

static FRAME ssize_t by_datagrams(int fd)
{
	return move_messages(fd, pattern, DATAGRAMS, true);
}

static FRAME ssize_t by_recvmmsg(int fd)
{
	return check_received(move_messages(fd, buffer, DATAGRAMS, false));
}

static FRAME ssize_t by_recv(int fd)
{
	return check_received(recv(fd, buffer, SIZE, MSG_WAITALL));
}

static FRAME ssize_t by_recvmsg(int fd)
{
	struct iovec parts[PARTS];
	struct msghdr message = { .msg_iov = split(buffer, SIZE, parts), PARTS };

	return check_received(recvmsg(fd, &message, MSG_WAITALL));
}

static FRAME ssize_t by_sendfile(int fd)
{
	off_t offset = 0;
	ssize_t count = sendfile(fd, pattern_file(), &offset, SIZE);

	wrong += offset != count;
	return count;
}

/* It asks for more than the pipe holds, and must not wait for that. */
static FRAME ssize_t by_splice(int fd)
{
	static int ends[2];

	if (!ends[0])
		require(pipe(ends) == 0 && fcntl(ends[0], F_SETPIPE_SZ, SIZE) == SIZE, "pipe");
	require(vmsplice(ends[1], &(struct iovec){ pattern, SIZE }, 1, 0) > 0, "vmsplice");
	ssize_t count = splice(ends[0], NULL, fd, NULL, 2UL * SIZE, 0);

	if (count < SIZE)
		require(read(ends[0], buffer, SIZE) > 0, "read");
	return count;
}

static FRAME ssize_t by_copy_file_range(int unused)
{
	static int copy;
	off_t from = 0;

	copy = copy ? copy : memfd_create("copy", 0);
	require(ftruncate(copy, 0) == 0 && lseek(copy, 0, SEEK_SET) == 0, "ftruncate");
	ssize_t count = copy_file_range(pattern_file(), &from, copy, NULL, SIZE, 0);

	require(pread(copy, buffer, SIZE, 0) >= 0, "pread");
	return check_received(count);
}

/* No page may be left as it was. */
static ssize_t check_filled(ssize_t count)
{
	for (size_t at = 0; at < SIZE; at += 4096)
		wrong += memcmp(buffer + at, pattern + at, 16) == 0;
	memcpy(buffer, pattern, SIZE);
	return count;
}

static FRAME ssize_t by_getrandom(int unused)
{
	return check_filled(syscall(SYS_getrandom, buffer, SIZE, 0));
}

static FRAME ssize_t by_zero(int unused)
{
	static int fd;

	fd = fd ? fd : open("/dev/zero", O_RDONLY);
	return check_filled(read(fd, buffer, SIZE));
}

static FRAME ssize_t by_urandom(int unused)
{
	static int fd;

	fd = fd ? fd : open("/dev/urandom", O_RDONLY);
	return check_filled(preadv(fd, split(buffer, SIZE, (struct iovec[PARTS]){ 0 }), PARTS, 0));
}

/* One call lists a whole directory, if the buffer is large enough. */
static FRAME ssize_t by_getdents(int unused)
{
	int fd = open("/usr/bin", O_RDONLY | O_DIRECTORY);
	ssize_t first = getdents64(fd, buffer, SIZE), second = getdents64(fd, buffer, SIZE);

	close(fd);
	return first > 0 && second == 0 ? SIZE : 0;
}

/* The kernel keeps every register but RAX, RCX and R11, the flags and the red zone. */
static FRAME ssize_t by_registers(int fd)
{
	register long r8 __asm__("r8") = 8, r9 __asm__("r9") = 9, r10 __asm__("r10") = 10;
	long count = SYS_write, rbx = 3, rdi = fd, rdx = SIZE, first = INT64_MAX, kept = 0;
	char *rsi = pattern;
	bool overflow = false, sign = false, carry = true;

	__asm__ volatile("lea -256(%%rsp), %%rsp; movq $77, -128(%%rsp); add $1, %[first]; syscall;"
	                 "mov -128(%%rsp), %[kept]; lea 256(%%rsp), %%rsp"
	                 : "+a"(count), "+b"(rbx), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r8), "+r"(r9),
	                   "+r"(r10), [first] "+r"(first), [kept] "=r"(kept), "=@cco"(overflow),
	                   "=@ccs"(sign), "=@ccc"(carry)
	                 :
	                 : "rcx", "r11", "memory");
	wrong += rbx != 3 || rdi != fd || rsi != pattern || rdx != SIZE || r8 != 8 || r9 != 9 ||
	         r10 != 10 || kept != 77 || !overflow || !sign || carry;
	return count;
}

static int receive_and_compare(int fd)
{
	size_t at = 0;
	int status = 0;

	for (ssize_t count = 0; (count = read(fd, buffer, SIZE - at)) > 0; at = (at + count) % SIZE)
		status |= memcmp(buffer, pattern + at, (size_t)count) != 0 ? WRONG : 0;
	return at == 0 ? status : WRONG;
}

static int send_stream(int fd)
{
	while (send(fd, pattern, SIZE, MSG_NOSIGNAL) == SIZE) {
	}
	return 0;
}

static int send_datagrams(int fd)
{
	for (size_t at = 0; send(fd, pattern + at, SIZE / DATAGRAMS, MSG_NOSIGNAL) > 0;)
		at = (at + SIZE / DATAGRAMS) % SIZE;
	return 0;
}

typedef struct {
	const char *name;
	ssize_t (*ours)(int fd);
	void (*connect)(int fds[2]); /* NULL without another end */
	int (*theirs)(int fd);
} Call;

static const Call calls[] = {
	{ "write", by_write, connect_pipe, receive_and_compare },
	{ "write-rest", by_write_rest, connect_pipe, receive_and_compare },
	{ "write-tcp", by_write, connect_tcp, receive_and_compare },
	{ "write-terminal", by_write, connect_terminal, receive_and_compare },
	{ "writev", by_writev, connect_pipe, receive_and_compare },
	{ "writev-local", by_writev, connect_local, receive_and_compare },
	{ "send", by_send, connect_local, receive_and_compare },
	{ "sendmsg", by_sendmsg, connect_tcp, receive_and_compare },
	{ "sendmmsg", by_sendmmsg, connect_tcp, receive_and_compare },
	{ "sendmmsg-datagrams", by_datagrams, connect_datagrams, receive_and_compare },
	{ "recv", by_recv, connect_local, send_stream },
	{ "recvmsg", by_recvmsg, connect_tcp, send_stream },
	{ "recvmmsg", by_recvmmsg, connect_datagrams, send_datagrams },
	{ "sendfile", by_sendfile, connect_local, receive_and_compare },
	{ "sendfile-tcp", by_sendfile, connect_tcp, receive_and_compare },
	{ "splice", by_splice, connect_local, receive_and_compare },
	{ "copy_file_range", by_copy_file_range },
	{ "getrandom", by_getrandom },
	{ "zero", by_zero },
	{ "urandom", by_urandom },
	{ "getdents", by_getdents },
	{ "registers", by_registers, connect_pipe, receive_and_compare },
};

static bool goes_on(double end)
{
	return end > 0 ? now() < end : poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0;
}

static FRAME void run(const Call *call, double seconds)
{
	int fds[2] = { -1, -1 }, count = 0, short_count = 0, status = 0;
	int ours = call->theirs == receive_and_compare;

	if (call->connect) {
		call->connect(fds);
		if (fork() == 0) {
			close(fds[ours]);
			_exit(call->theirs(fds[!ours]));
		}
		close(fds[!ours]);
	}
	if (seconds == 0)
		say("ready");
	for (double end = seconds > 0 ? now() + seconds : 0; goes_on(end); count++)
		short_count += call->ours(fds[ours]) != SIZE;
	close(fds[ours]);
	wait(&status);
	printf("%d %d %d\n", count, short_count, wrong + (status != 0));
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < SIZE; i++)
		pattern[i] = (char)(rand_r(&seed) >> 8);
	for (const Call *call = calls; call < calls + COUNT(calls); call++) {
		if (argc != 3)
			say(call->name);
		else if (strcmp(argv[1], call->name) == 0)
			run(call, strtod(argv[2], NULL));
	}
	return 0;
}
