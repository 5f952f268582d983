#include "ptrace/descriptor.h"

#include <linux/major.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "arch/finisher.h"
#include "os/memory.h"
#include "ptrace/code_cave.h"
#include "ptrace/inject.h"
#include "ptrace/seccomp.h"

enum { NOT_DUPLICATED = -2, OPTION_BYTES_MOST = 48 };

static DescriptorKind kind_of_device(pid_t tid, int fd, const struct statx *device)
{
	enum { ZERO = 5, FULL = 7, RANDOM = 8, URANDOM = 9 };
	static const char *const terminals[] = { "/dev/tty", "/dev/pts/", "/dev/ptmx", "/dev/console",
		                                     "/dev/hvc" };
	uint32_t minor = device->stx_rdev_minor;

	if (device->stx_rdev_major == MEM_MAJOR)
		return minor == ZERO || minor == FULL || minor == RANDOM || minor == URANDOM
		           ? DESCRIPTOR_ENDLESS
		           : DESCRIPTOR_OTHER;
	g_autofree char *name = procfs_fd_name(tid, fd);

	for (size_t i = 0; name && i < G_N_ELEMENTS(terminals); i++)
		if (g_str_has_prefix(name, terminals[i]))
			return DESCRIPTOR_TERMINAL;
	return DESCRIPTOR_OTHER;
}

Descriptor descriptor_of(Tracee *tracee, uint64_t fd)
{
	Descriptor descriptor = { tracee, (int)fd, .duplicate_fd = NOT_DUPLICATED };
	struct statx file;

	if (!procfs_fd_stat(tracee->tid, descriptor.fd, &file))
		return descriptor;
	descriptor.size = (int64_t)file.stx_size;
	descriptor.file_system = makedev(file.stx_dev_major, file.stx_dev_minor);
	descriptor.kind = S_ISREG(file.stx_mode)    ? DESCRIPTOR_FILE
	                  : S_ISFIFO(file.stx_mode) ? DESCRIPTOR_PIPE
	                  : S_ISSOCK(file.stx_mode) ? DESCRIPTOR_SOCKET
	                  : S_ISCHR(file.stx_mode)  ? kind_of_device(tracee->tid, descriptor.fd, &file)
	                                            : DESCRIPTOR_OTHER;
	return descriptor;
}

void descriptor_clear(Descriptor *descriptor)
{
	if (descriptor->duplicate_fd >= 0)
		close(descriptor->duplicate_fd);
	descriptor->duplicate_fd = NOT_DUPLICATED;
}

static int duplicate(Descriptor *descriptor)
{
	if (descriptor->duplicate_fd == NOT_DUPLICATED)
		descriptor->duplicate_fd =
		    procfs_duplicate_fd(descriptor->tracee->process->pid, descriptor->fd);
	return descriptor->duplicate_fd;
}

/* `call` is a getsockopt or an ioctl. The answer goes below the thread's red zone. */
static bool ask_thread(Tracee *tracee, Syscall call, void *value, size_t size)
{
	KernelRegisters registers;
	socklen_t length = (socklen_t)size;
	int64_t result = -1;

	g_assert(size <= OPTION_BYTES_MOST);
	if (tracee->state != TRACEE_STOPPED || !tracee_read_registers(tracee->tid, &registers) ||
	    seccomp_has_user_dispatch(tracee->tid) || !seccomp_allows_socket_calls(tracee) ||
	    !code_cave_find(tracee))
		return false;
	uint64_t answer = kernel_registers_sp(&registers) - RED_ZONE_BYTES - OPTION_BYTES_MOST;

	call.args[call.number == SYS_ioctl ? 2 : 3] = answer;
	call.args[4] = answer - WORD_BYTES;
	return memory_write_all(tracee->tid, answer - WORD_BYTES, &length, sizeof length) &&
	       inject_call(tracee, code_cave_find(tracee) + FINISHER_BYTES, &call, &result) ==
	           INJECT_DONE &&
	       result == 0 && memory_read_all(tracee->tid, answer, value, size);
}

/* Having the thread make the call takes three stops. The small options are settings, which need not
 * be asked twice. */
static bool ask_for_option(const Descriptor *socket, int name, void *value, size_t size)
{
	Tracee *tracee = socket->tracee;
	SocketAnswer *answer = tracee->answers;
	Syscall call = { SYS_getsockopt, { (uint64_t)socket->fd, SOL_SOCKET, (uint64_t)name } };

	for (; answer < tracee->answers + tracee->answer_count; answer++) {
		if (answer->fd == socket->fd && answer->name == name) {
			memcpy(value, answer->value, size);
			return true;
		}
	}
	if (!ask_thread(tracee, call, value, size))
		return false;
	if (size <= sizeof answer->value && tracee->answer_count < SOCKET_ANSWERS_MOST) {
		*answer = (SocketAnswer){ socket->fd, .name = name };
		memcpy(answer->value, value, size);
		tracee->answer_count++;
	}
	return true;
}

bool descriptor_socket_option(Descriptor *socket, int name, void *value, size_t size)
{
	if (duplicate(socket) < 0)
		return ask_for_option(socket, name, value, size);
	return getsockopt(socket->duplicate_fd, SOL_SOCKET, name, value,
	                  &(socklen_t){ (socklen_t)size }) == 0;
}

int descriptor_socket_number(Descriptor *socket, int name)
{
	int number = 0;

	return descriptor_socket_option(socket, name, &number, sizeof number) ? number : -1;
}

bool descriptor_is_at_urgent_mark(Descriptor *socket)
{
	Syscall call = { SYS_ioctl, { (uint64_t)socket->fd, SIOCATMARK } };
	int is_at_mark = 0;

	if (duplicate(socket) >= 0)
		return sockatmark(socket->duplicate_fd) == 1;
	return ask_thread(socket->tracee, call, &is_at_mark, sizeof is_at_mark) && is_at_mark;
}

bool descriptor_terminal_modes(Descriptor *terminal, struct termios *modes)
{
	g_autofree char *name = procfs_fd_name(terminal->tracee->tid, terminal->fd);

	return name && !g_str_has_suffix(name, "ptmx") && duplicate(terminal) >= 0 &&
	       tcgetattr(terminal->duplicate_fd, modes) == 0;
}
