#include "module/module.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "module/go_table.h"

enum { FDS_LEFT_FREE = 64 };

void module_free(Module *module)
{
	if (module->namer)
		module->namer->free(module->namer);
	if (module->finder)
		module->finder->free(module->finder);
	cfi_index_free(module->cfi);
	go_table_free(module->go_table);
	kallsyms_free(module->kallsyms);
	frame_table_free(module->named);
	elf_file_free(module->elf);
	g_free(module->path);
	g_free(module->working_directory);
	g_free(module->credentials);
	g_free(module);
}

int module_open_path(const Module *module, const char *path)
{
	/* RESOLVE_IN_ROOT keeps a container's symbolic links from leading out of it. O_PATH lets us
	 * see what the file is first: opening a device or a FIFO can block, or act. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int handle = module->root_fd < 0
	                 ? open(path, O_PATH | O_CLOEXEC)
	                 : (int)syscall(SYS_openat2, module->root_fd, path, &how, sizeof how);
	if (handle < 0)
		return -1;
	g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", handle);
	int fd =
	    g_file_test(reopened, G_FILE_TEST_IS_REGULAR) ? open(reopened, O_RDONLY | O_CLOEXEC) : -1;

	close(handle);
	return fd;
}

/* Anyone can write to /tmp, and files stay there while process ids come round again. */
const char *module_process_refusal(const ModuleProcess *process, const struct stat *file)
{
	if (file->st_uid != process->user && file->st_uid != 0)
		return "belongs to another user";
	if (file->st_mtim.tv_sec < process->start_s)
		return "is older than the process";
	return NULL;
}

/* Descriptors are given out lowest first, so a high one shows that few are left. */
bool module_may_keep_open(int fd)
{
	struct rlimit limit = { 0 };

	return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
	       (rlim_t)fd < limit.rlim_cur - MIN(FDS_LEFT_FREE, limit.rlim_cur / 4);
}
