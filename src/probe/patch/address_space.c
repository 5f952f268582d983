#include "probe/patch/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "os/proc_maps.h"
#include "probe/patch/policy.h"

#define FILE_NAME "cgattach"
#define REACH (UINT64_C(2000) << 20)
#define LOWEST (UINT64_C(1) << 16)
#define HIGHEST (UINT64_C(1) << 47)
#define NO_FD ((uint64_t)-1)

enum {
	ROOM_BYTES = CODE_CAVE_BYTES + sizeof FILE_NAME,
	ERRNO_MAX = 4095,
	MERGING_ROOM_BYTES = 4 << 20,
	THREADS_ASKED_MAX = 32, /* each takes four ptrace stops, while the world is stopped */
	READ_WRITE = PROT_READ | PROT_WRITE,
	ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
	FILE_FLAGS = MFD_CLOEXEC | MFD_ALLOW_SEALING,
};

/* A code cave is the unused rest of the last page of some module's code. */
static uint64_t find_cave(const Maps *maps)
{
	for (uint32_t i = maps ? maps->code->len : 0; i-- > 0;) {
		const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
		const ElfFile *file = mapping->module->kind == MODULE_FILE ? mapping->module->elf : NULL;
		uint64_t used = 0;

		for (size_t k = 0; file && k < file->segment_count; k++) {
			const Elf64_Phdr *segment = &file->segments[k];
			if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
				used = MAX(used, mapping->bias + segment->p_vaddr + segment->p_memsz);
		}
		if (used > mapping->start && used + ROOM_BYTES <= mapping->end)
			return used;
	}
	/* The vDSO's last bytes are padding. */
	for (uint32_t i = maps ? maps->code->len : 0; i-- > 0;) {
		const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
		if (strcmp(mapping->module->path, "[vdso]") == 0)
			return mapping->end - ROOM_BYTES;
	}
	return 0;
}

/* Any stopped thread may be the one to make a call, and each has filters of its own. */
static bool allows(const AddressSpace *space, const Syscall *calls, size_t count, GError **error)
{
	g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (uint32_t i = 0; i < space->world->threads->len; i++)
		if (stop_world_thread(space->world, i)->stopped)
			g_array_append_val(tids, stop_world_thread(space->world, i)->tid);
	return policy_check_calls(tids, calls, count, space->cave, error);
}

bool address_space_open(AddressSpace *space, StopWorld *world, bool to_add, GError **error)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(world), world->pid, true);
	uint64_t cave = find_cave(maps), page = (uint64_t)getpagesize();
	const Syscall calls[] = {
		{ SYS_munmap, { 0, page } },
		{ SYS_memfd_create, { cave + CODE_CAVE_BYTES, FILE_FLAGS } },
		{ SYS_mmap, { 0, page, PROT_READ | PROT_EXEC, ANONYMOUS, NO_FD, 0 } },
		{ SYS_mmap,
		  { LOWEST, page, PROT_READ | PROT_EXEC, ANONYMOUS | MAP_FIXED_NOREPLACE, NO_FD, 0 } },
		{ SYS_mmap, { 0, page, PROT_NONE, ANONYMOUS, NO_FD, 0 } },
		{ SYS_mmap, { 0, page, PROT_NONE, MAP_SHARED, G_MAXINT, 0 } },
		{ SYS_munlock, { 0, page } },
		{ SYS_mprotect, { 0, page, READ_WRITE } },
		{ SYS_madvise, { 0, page, MADV_WIPEONFORK } },
		{ SYS_madvise, { 0, page, MADV_DONTDUMP } },
		{ SYS_close, { G_MAXINT } },
	};

	*space = (AddressSpace){ world, cave };
	if (!cave || !stop_world_caller(world))
		return policy_refuse(error, cave ? "none of its threads is stopped"
		                                 : "its code has no unused bytes");
	return allows(space, calls, to_add ? G_N_ELEMENTS(calls) : 1, error);
}

void address_space_restore_cave(const AddressSpace *space)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(space->world), space->world->pid, false);
	const CodeMapping *mapping = maps_find_code(maps, space->cave);
	uint8_t bytes[ROOM_BYTES] = { 0 };

	for (uint32_t i = 0; i < space->world->threads->len; i++)
		if (stop_world_thread(space->world, i)->pc - space->cave < ROOM_BYTES)
			return;
	for (size_t i = 0;
	     mapping && mapping->module->kind == MODULE_FILE && i < mapping->module->elf->segment_count;
	     i++) {
		const Elf64_Phdr *segment = &mapping->module->elf->segments[i];
		if (mapping->bias + segment->p_vaddr + segment->p_memsz == space->cave &&
		    segment->p_type == PT_LOAD &&
		    pread(mapping->module->elf->fd, bytes, sizeof bytes,
		          (off_t)(segment->p_offset + segment->p_memsz)) >= 0)
			stop_world_write(space->world, space->cave, bytes, sizeof bytes);
	}
}

/* `result` may be NULL. */
static bool call(const AddressSpace *space, Syscall request, uint64_t *result, GError **error)
{
	int64_t value = 0;

	if (!stop_world_call(space->world, space->cave, &request, &value, error))
		return false;
	if (value < 0 && value >= -ERRNO_MAX)
		return policy_refuse(error, "its call of %s failed: %s", syscall_name(request.number),
		                     g_strerror((int)-value));
	if (result)
		*result = (uint64_t)value;
	return true;
}

static Syscall alias_call(uint64_t shared, AreaExtent over)
{
	return (Syscall){ SYS_mremap,
		              { shared, 0, over.size, MREMAP_MAYMOVE | MREMAP_FIXED, over.start } };
}

static Syscall widen_call(uint64_t shared, uint64_t size)
{
	return (Syscall){ SYS_mremap, { shared, 0, size, MREMAP_MAYMOVE } };
}

bool address_space_may_alias(const AddressSpace *space, uint64_t next_filter)
{
	uint64_t page = (uint64_t)getpagesize();
	const Syscall calls[] = { alias_call(LOWEST, (AreaExtent){ 2 * LOWEST, page }),
		                      widen_call(LOWEST, page),
		                      { SYS_munlock, { LOWEST, page } },
		                      { SYS_munmap, { 0, page } } };

	if (next_filter == NO_FILTER)
		return allows(space, calls, G_N_ELEMENTS(calls), NULL);
	return policy_allows_under_filter(stop_world_caller(space->world)->tid, next_filter, calls,
	                                  G_N_ELEMENTS(calls), space->cave);
}

/* Unlocks first: after mlockall, the new mapping would inherit the lock, and be made resident. */
uint64_t address_space_widen(const AddressSpace *space, AreaExtent view, uint64_t size,
                             GError **error)
{
	uint64_t address = 0;

	if (call(space, (Syscall){ SYS_munlock, { view.start, view.size } }, NULL, error))
		call(space, widen_call(view.start, size), &address, error);
	return address;
}

bool address_space_alias(const AddressSpace *space, uint64_t shared, AreaExtent over,
                         GError **error)
{
	return call(space, alias_call(shared, over), NULL, error);
}

bool address_space_protect(const AddressSpace *space, AreaExtent extent, int protection)
{
	Syscall request = { SYS_mprotect, { extent.start, extent.size, (uint64_t)protection } };

	return allows(space, &request, 1, NULL) && call(space, request, NULL, NULL);
}

void address_space_unmap(const AddressSpace *space, AreaExtent extent)
{
	if (extent.start)
		call(space, (Syscall){ SYS_munmap, { extent.start, extent.size } }, NULL, NULL);
}

/* Picks the top of a gap, where neither the heap nor a stack will grow, if possible just below the
 * module. A page stays free on each side, so that the mapping merges with no other.
 *
 * Thousands of mappings would slow each reading of them, so `may_merge` leaves room above, and
 * takes such room. Never the room below an area: were we killed, blank pages would hide its header.
 */
static uint64_t find_gap(const AddressSpace *space, uint64_t size, AreaExtent near, bool may_merge)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(space->world), space->world->pid, false);
	const WorldThread *thread = stop_world_caller(space->world);
	g_autofree char *text = thread ? maps_text(thread->tid) : NULL;
	g_autoptr(GArray) lines = maps_parse(text);
	uint64_t page = (uint64_t)getpagesize(), end = near.start + near.size, best = 0;
	uint64_t least = MAX(end - MIN(end, REACH), LOWEST), most = near.start + REACH, floor = 0;

	for (uint32_t i = 0; i < lines->len && (!best || floor < near.start); i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		uint64_t top = MIN(MIN(line->start, most), HIGHEST) / page * page - page;

		if (strcmp(line->path, "[stack]") == 0)
			top = MIN(top, floor + size + 2 * page);
		if (may_merge && maps && areas_find(maps->areas, floor - 1) && floor >= least &&
		    top >= floor + size && top < HIGHEST)
			return floor;
		uint64_t lowest = (MAX(floor + page, least) + page - 1) / page * page;

		if (top >= lowest + size && top < HIGHEST)
			best = top - size - (may_merge ? MIN(top - size - lowest, MERGING_ROOM_BYTES) : 0);
		floor = line->end;
	}
	return best;
}

uint64_t address_space_map_code(const AddressSpace *space, uint64_t size, AreaExtent near,
                                bool may_merge, GError **error)
{
	uint64_t wanted = near.size ? find_gap(space, size, near, may_merge) : 0, address = 0;
	uint64_t flags = ANONYMOUS | (wanted ? MAP_FIXED_NOREPLACE : 0);

	if (near.size && !wanted)
		return policy_refuse(error, "there is no room near its code");
	call(space, (Syscall){ SYS_mmap, { wanted, size, PROT_READ | PROT_EXEC, flags, NO_FD, 0 } },
	     &address, error);
	return address;
}

/* PROT_NONE until it is unlocked: after mlockall, the kernel would make it all resident. */
static uint64_t map_data(const AddressSpace *space, uint64_t size, uint64_t fd, GError **error)
{
	uint64_t flags = fd == NO_FD ? ANONYMOUS : MAP_SHARED, address = 0;
	uint64_t advice = fd == NO_FD ? MADV_WIPEONFORK : MADV_DONTDUMP;

	if (call(space, (Syscall){ SYS_mmap, { 0, size, PROT_NONE, flags, fd, 0 } }, &address, error) &&
	    call(space, (Syscall){ SYS_munlock, { address, size } }, NULL, error) &&
	    call(space, (Syscall){ SYS_mprotect, { address, size, READ_WRITE } }, NULL, error) &&
	    call(space, (Syscall){ SYS_madvise, { address, size, advice } }, NULL, error))
		return address;
	address_space_unmap(space, (AreaExtent){ address, size });
	return 0;
}

uint64_t address_space_map_private(const AddressSpace *space, uint64_t size, GError **error)
{
	return map_data(space, size, NO_FD, error);
}

static bool make_file(const AddressSpace *space, uint64_t *fd, GError **error)
{
	uint64_t name = space->cave + CODE_CAVE_BYTES;
	char before[sizeof FILE_NAME];

	if (!stop_world_read(space->world, name, before, sizeof before) ||
	    !stop_world_write(space->world, name, FILE_NAME, sizeof FILE_NAME))
		return policy_refuse(error, "its code cannot be written: %s", g_strerror(errno));
	bool made = call(space, (Syscall){ SYS_memfd_create, { name, FILE_FLAGS } }, fd, error);
	stop_world_write(space->world, name, before, sizeof before);
	return made;
}

uint64_t address_space_map_shm(const AddressSpace *space, uint64_t size,
                               const ShmSettings *settings, ShmReader **reader, GError **error)
{
	uint64_t its_fd = 0, address = 0;
	if (!make_file(space, &its_fd, error))
		return 0;
	g_autofree char *path =
	    g_strdup_printf("/proc/%d/fd/%d", stop_world_caller(space->world)->tid, (int)its_fd);
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		policy_refuse(error, "cannot open %s: %s", path, g_strerror(errno));
	else if ((*reader = shm_reader_new(fd, settings, error)))
		address = map_data(space, size, its_fd, error);
	call(space, (Syscall){ SYS_close, { its_fd } }, NULL, NULL);
	return address;
}

GArray *address_space_list_views(const StopWorld *world, uint64_t address)
{
	g_autofree char *text =
	    world->threads->len > 0 ? maps_text(stop_world_thread(world, 0)->tid) : NULL;
	GArray *lines = maps_parse(text);
	MapsLine file = { 0 };
	guint kept = 0;

	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (address >= line->start && address < line->end &&
		    g_str_has_prefix(line->path, "/memfd:" FILE_NAME))
			file = *line;
	}
	for (guint i = 0; file.inode && i < lines->len; i++) {
		MapsLine line = g_array_index(lines, MapsLine, i);

		line.path = NULL;
		if (line.inode == file.inode && line.device == file.device)
			g_array_index(lines, MapsLine, kept++) = line;
	}
	return g_array_set_size(lines, kept);
}

/* The first stopped thread makes the injected calls, so each is swapped to the front. */
bool address_space_threads_have_clock(const AddressSpace *space, uint64_t scratch)
{
	StopWorld *world = space->world;
	Syscall request = { SYS_prctl, { PR_GET_TSC, scratch } };
	int answer = PR_TSC_ENABLE;

	if (!allows(space, &request, 1, NULL))
		return true;
	for (uint32_t i = 0;
	     i < MIN(world->threads->len, THREADS_ASKED_MAX) && answer != PR_TSC_SIGSEGV; i++) {
		WorldThread thread = *stop_world_thread(world, i);
		if (!thread.stopped)
			continue;
		*stop_world_thread(world, i) = *stop_world_thread(world, 0);
		*stop_world_thread(world, 0) = thread;
		if (call(space, request, NULL, NULL))
			stop_world_read(world, scratch, &answer, sizeof answer);
	}
	return answer != PR_TSC_SIGSEGV;
}
