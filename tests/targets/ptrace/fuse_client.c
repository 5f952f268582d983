/* Calls on a FUSE file system, whose server gives up on a request when the kernel says that its
 * caller has a signal. Each request takes a while, and its work is lost then. Needs root.
 * usage: fuse_client MS ROUNDS. stopwatch.h reports the rounds of each call together. The server is
 * a child, and sends its parent ignored signals if MS > 1. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "stopwatch.h"

enum { FILE_NODE = 2, REQUEST_BYTES = 4096, TRANSFER_BYTES = 2 * REQUEST_BYTES };

static int device, file, wait_ms;
static pid_t server;
static _Alignas(4096) char bytes[TRANSFER_BYTES];

static void answer(uint64_t unique, int error, const void *data, size_t size)
{
	struct fuse_out_header header = { (uint32_t)(sizeof header + size), -error, unique };

	writev(device, (struct iovec[]){ { &header, sizeof header }, { (void *)data, size } }, 2);
}

/* False if the kernel interrupts it. Only one request is ever under way. */
static bool work_on(uint64_t unique)
{
	static char message[FUSE_MIN_READ_BUFFER];
	const struct fuse_in_header *header = (void *)message;

	for (double end = now() + wait_ms / 1e3; now() < end;) {
		if (wait_ms > 1)
			kill(getppid(), SIGWINCH);
		if (poll(&(struct pollfd){ device, POLLIN, 0 }, 1, wait_ms > 1 ? 5 : 0) > 0 &&
		    read(device, message, sizeof message) > 0 && header->opcode == FUSE_INTERRUPT &&
		    ((const struct fuse_interrupt_in *)(header + 1))->unique == unique)
			return false;
	}
	return true;
}

static void serve(const struct fuse_in_header *request)
{
	struct fuse_attr attributes = { request->nodeid, 1 << 20, .mode = S_IFDIR | 0777, .nlink = 1 };
	const struct fuse_read_in *wanted = (const void *)(request + 1);
	uint64_t unique = request->unique;

	if (request->opcode == FUSE_LOOKUP || request->nodeid == FILE_NODE)
		attributes = (struct fuse_attr){ FILE_NODE, 1 << 20, .mode = S_IFREG | 0666, .nlink = 1 };
	if (request->opcode == FUSE_INIT)
		answer(unique, 0, &(struct fuse_init_out){ 7, 31, .max_write = REQUEST_BYTES },
		       sizeof(struct fuse_init_out));
	else if (request->opcode == FUSE_LOOKUP)
		answer(unique, 0, &(struct fuse_entry_out){ FILE_NODE, 0, 1000, 1000, .attr = attributes },
		       sizeof(struct fuse_entry_out));
	else if (request->opcode == FUSE_GETATTR)
		answer(unique, 0, &(struct fuse_attr_out){ 1000, .attr = attributes },
		       sizeof(struct fuse_attr_out));
	else if (request->opcode == FUSE_OPEN)
		answer(unique, 0, &(struct fuse_open_out){ .open_flags = FOPEN_DIRECT_IO },
		       sizeof(struct fuse_open_out));
	else if (request->opcode == FUSE_INTERRUPT)
		return;
	else if (request->opcode == FUSE_FLUSH || request->opcode == FUSE_GETXATTR)
		answer(unique, ENOSYS, NULL, 0);
	else if ((request->opcode == FUSE_READ || request->opcode == FUSE_WRITE) && wanted->offset == 0
	             ? false
	             : !work_on(unique))
		answer(unique, EINTR, NULL, 0);
	else if (request->opcode == FUSE_READ)
		answer(unique, 0, bytes, wanted->size);
	else if (request->opcode == FUSE_WRITE)
		answer(unique, 0, &(struct fuse_write_out){ wanted->size }, sizeof(struct fuse_write_out));
	else
		answer(unique, 0, NULL, 0);
}

static void mount_and_fork_server(void)
{
	static char message[4 * FUSE_MIN_READ_BUFFER];
	char options[128];

	device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0,max_read=%d",
	         device, REQUEST_BYTES);
	require(device >= 0 && unshare(CLONE_NEWNS) == 0 &&
	            mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	            mkdir("mount", 0700) == 0 && mount("test", "mount", "fuse", 0, options) == 0,
	        "mount");
	server = fork();
	if (server == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (read(device, message, sizeof message) > 0)
			serve((void *)message);
		_exit(0);
	}
	close(device);
}

static bool by_fsync(void)
{
	return fsync(file) == 0;
}

static bool by_fallocate(void)
{
	return fallocate(file, 0, 0, 1) == 0;
}

static bool by_read(void)
{
	return pread(file, bytes, 1, 1) == 1;
}

/* The first of their two requests is answered at once. */
static bool by_long_read(void)
{
	return pread(file, bytes, TRANSFER_BYTES, 0) == TRANSFER_BYTES;
}

static bool by_long_write(void)
{
	return pwrite(file, bytes, TRANSFER_BYTES, 0) == TRANSFER_BYTES;
}

static void time_call(const char *name, bool (*call)(void), long rounds)
{
	double queued_before_s = run_queue_s(server);
	Stopwatch watch = stopwatch_start();
	bool right = true;
	sigset_t mask;

	for (long i = 0; i < rounds; i++)
		right &= call();
	sigprocmask(SIG_BLOCK, NULL, &mask);
	stopwatch_report(&watch, name, right && !sigismember(&mask, SIGWINCH),
	                 run_queue_s(server) - queued_before_s);
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage");
	long rounds = strtol(argv[2], NULL, 10);

	wait_ms = (int)strtol(argv[1], NULL, 10);
	mount_and_fork_server();
	file = open("mount/file", O_RDWR);
	require(file >= 0, "open");
	time_call("fsync", by_fsync, rounds);
	time_call("fallocate", by_fallocate, rounds);
	time_call("read", by_read, rounds);
	time_call("long-read", by_long_read, rounds);
	time_call("long-write", by_long_write, rounds);
	return 0;
}
