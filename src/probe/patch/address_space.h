/* Maps and unmaps memory in a stopped process, by injecting system calls. */
#pragma once

#include "module/area_format.h"
#include "probe/read/shm_reader.h"

typedef struct {
	StopWorld *world;
	uint64_t cave; /* unused bytes of its code, from which the calls are made */
} AddressSpace;

/* Injects nothing. False, with the reason, if the process's seccomp policy forbids a call that is
 * needed: with `to_add` those that map memory, and otherwise only munmap. */
bool address_space_open(AddressSpace *space, StopWorld *world, bool to_add, GError **error);

/* Restores the cave from its file, since a killed cgattach may have left code in it. */
void address_space_restore_cave(const AddressSpace *space);

/* These return an address, or 0 on failure. */

/* Executable, and within a 32-bit displacement of all of `near`, unless that is empty. With
 * `may_merge`, it can share a mapping with other areas. */
uint64_t address_space_map_code(const AddressSpace *space, uint64_t size, AreaExtent near,
                                bool may_merge, GError **error);

/* Writable, and zero again in a forked child. */
uint64_t address_space_map_private(const AddressSpace *space, uint64_t size, GError **error);

/* Makes a memory file in the process, opens `*reader` on it, and maps its first `size` bytes. The
 * caller owns the reader also on failure. */
uint64_t address_space_map_shm(const AddressSpace *space, uint64_t size,
                               const ShmSettings *settings, ShmReader **reader, GError **error);

/* Whether the seccomp policy allows the next two functions. Given the address of a filter that the
 * process is about to install, whether we will still be sure of that afterwards. */
enum { NO_FILTER };
bool address_space_may_alias(const AddressSpace *space, uint64_t next_filter);

/* Maps the shared memory at `shared` a second time, in place of `over`. */
bool address_space_alias(const AddressSpace *space, uint64_t shared, AreaExtent over,
                         GError **error);

/* Maps `size` bytes of the file behind `view` at a new address. `view` stays, but is unlocked. */
uint64_t address_space_widen(const AddressSpace *space, AreaExtent view, uint64_t size,
                             GError **error);

/* False also if the seccomp policy forbids it. */
bool address_space_protect(const AddressSpace *space, AreaExtent extent, int protection);

void address_space_unmap(const AddressSpace *space, AreaExtent extent);

/* The MapsLines, without paths, of all views of the shared memory that is mapped at `address`.
 * Empty if something else is mapped there. */
GArray *address_space_list_views(const StopWorld *world, uint64_t address);

/* False if a stopped thread cannot read the TSC. Only the first 32 are asked, and only if their
 * seccomp policy allows that. The word at `scratch` takes their answers. */
bool address_space_threads_have_clock(const AddressSpace *space, uint64_t scratch);
