#include "probe/read/shm_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A private page lies before the shared memory. It holds the link in the robust list, which must be
 * at a fixed distance from the futex, and out of the target's reach. */
enum { LINK_BYTES = 4096 };

G_STATIC_ASSERT(SHM_TRACER_MASK == FUTEX_TID_MASK && sizeof(Shm) % BLOCK_ALIGNMENT == 0);

static struct robust_list *link_of(Shm *shm)
{
	return (void *)((char *)shm - LINK_BYTES);
}

static bool robust_futexes_add(RobustFutexes *head, Shm *shm)
{
	head->list.next = head->list.next ? head->list.next : &head->list;
	head->futex_offset = LINK_BYTES + offsetof(Shm, tracer);
	if (syscall(SYS_set_robust_list, head, sizeof *head) != 0)
		return false;
	link_of(shm)->next = head->list.next;
	atomic_signal_fence(memory_order_seq_cst); /* the kernel may read the list at any moment */
	head->list.next = link_of(shm);
	shm->tracer = (uint32_t)gettid();
	return true;
}

static void robust_futexes_remove(RobustFutexes *head, Shm *shm)
{
	struct robust_list *before = &head->list;

	shm->tracer = 0;
	while (before->next != link_of(shm))
		before = before->next;
	before->next = link_of(shm)->next;
}

/* The file is sealed: if the target could shrink it, our reads would raise SIGBUS. */
static Shm *map_shm(int fd, RobustFutexes *futexes)
{
	char *start = mmap(NULL, LINK_BYTES + SHM_BYTES_MAX, PROT_NONE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		return NULL;
	Shm *shm = (void *)(start + LINK_BYTES);

	if (ftruncate(fd, SHM_BYTES_MAX) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
	    mprotect(start, LINK_BYTES, PROT_READ | PROT_WRITE) == 0 &&
	    mmap(shm, SHM_BYTES_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == shm &&
	    robust_futexes_add(futexes, shm))
		return shm;
	munmap(start, LINK_BYTES + SHM_BYTES_MAX);
	return NULL;
}

ShmMapping *shm_mapping_new(int fd, RobustFutexes *futexes, GError **error)
{
	Shm *shm = map_shm(fd, futexes);

	if (!shm)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM, "cannot share memory with it: %s",
		            g_strerror(errno));
	close(fd);
	if (!shm)
		return NULL;
	ShmMapping memory = { shm,
		                  g_ptr_array_new(),
		                  g_ptr_array_new(),
		                  g_array_new(FALSE, FALSE, sizeof(CellBlock)),
		                  sizeof(Shm),
		                  futexes };

	madvise(shm, SHM_BYTES_MAX, MADV_DONTDUMP);
	shm->used = sizeof(Shm);
	return g_memdup2(&memory, sizeof memory);
}

void shm_mapping_free(ShmMapping *memory)
{
	if (!memory)
		return;
	robust_futexes_remove(memory->futexes, memory->shm);
	munmap(link_of(memory->shm), LINK_BYTES + SHM_BYTES_MAX);
	g_ptr_array_unref(memory->threads);
	g_ptr_array_unref(memory->timers);
	g_array_unref(memory->cell_blocks);
	g_free(memory);
}

uint64_t shm_mapping_add(ShmMapping *memory, BlockKind kind, uint64_t number, uint64_t bytes)
{
	return shm_add_block(memory->shm, SHM_BYTES_MAX, block_tag(kind, number, bytes));
}

static void list_block(ShmMapping *memory, BlockTag tag, void *contents)
{
	uint64_t bytes = tag.size - BLOCK_HEADER_BYTES;

	if (tag.kind == BLOCK_THREAD && bytes >= sizeof(ThreadSlot))
		g_ptr_array_add(memory->threads, contents);
	else if (tag.kind == BLOCK_TIMER && bytes >= sizeof(Timer))
		g_ptr_array_add(memory->timers, contents);
	else if (tag.kind == BLOCK_CELLS && bytes >= CELLS_PER_BLOCK * sizeof(uint64_t))
		g_array_append_vals(memory->cell_blocks,
		                    &(CellBlock){ contents, (uint32_t)tag.number * CELLS_PER_BLOCK }, 1);
}

void shm_mapping_scan(ShmMapping *memory)
{
	while (memory->scanned < SHM_BYTES_MAX) {
		char *block = (char *)memory->shm + memory->scanned;
		BlockTag tag = { .word = *(_Atomic uint64_t *)(void *)block };

		if (tag.size == 0 || tag.size % BLOCK_ALIGNMENT ||
		    tag.size > SHM_BYTES_MAX - memory->scanned)
			return;
		list_block(memory, tag, block + BLOCK_HEADER_BYTES);
		memory->scanned += tag.size;
	}
}
