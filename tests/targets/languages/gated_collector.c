/* Preloaded into cgattach. Its collector reads no memory while the file "gate" exists. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t pid, const void *local, unsigned long local_count,
                         const void *remote, unsigned long remote_count, unsigned long flags);

ssize_t process_vm_readv(pid_t pid, const void *local, unsigned long local_count,
                         const void *remote, unsigned long remote_count, unsigned long flags)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	while (strcmp(name, "collector") == 0 && access("gate", F_OK) == 0)
		usleep(1000);
	return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
