/* Maps and unmaps memory in a held process. */
#pragma once

#include "module/area_format.h"
#include "probe/read/shm_reader.h"

typedef struct {
	StopWorld *world;
	uint64_t cave;
} AddressSpace;

/* Tries nothing in the process: false, with the reason, if its policy does not allow the calls that
 * adding takes, or those that only removing does. */
bool address_space_open(AddressSpace *space, StopWorld *world, bool to_add, GError **error);

/* Puts back the bytes that calls are made from, which a killed cgattach may not have. */
void address_space_restore_cave(const AddressSpace *space);

/* These return an address, or 0 on failure. */

/* Executable, and within reach of a 32-bit displacement from all of `near`, unless that is empty.
 */
uint64_t address_space_map_code(const AddressSpace *space, uint64_t size, AreaExtent near,
                                GError **error);

/* Writable, and empty again in a forked child. */
uint64_t address_space_map_private(const AddressSpace *space, uint64_t size, GError **error);

/* Makes a memory file in the process, opens `*reader` on it, and maps its first `size` bytes. The
 * caller owns the reader also on failure. */
uint64_t address_space_map_shm(const AddressSpace *space, uint64_t size,
                               const ShmSettings *settings, ShmReader **reader, GError **error);

/* Whether its policy allows space_alias() and space_widen(); and whether it will be known to, once
 * it has installed the seccomp filter that it has at `filter`. */
bool address_space_may_alias(const AddressSpace *space);
bool address_space_may_alias_under(const AddressSpace *space, uint64_t filter);

/* Maps shared memory once more, in place of `over`. */
bool address_space_alias(const AddressSpace *space, uint64_t shared, AreaExtent over,
                         GError **error);

/* Maps more of a shared file, at a new address. `view` stays, but is no longer locked. */
uint64_t address_space_widen(const AddressSpace *space, AreaExtent view, uint64_t size,
                             GError **error);

void address_space_unmap(const AddressSpace *space, AreaExtent extent);

/* The MapsLine, without paths, of all mappings of the file that is mapped at `address`. Empty if
 * that is not one of space_map_shared(). */
GArray *address_space_list_views(const StopWorld *world, uint64_t address);

/* False if a stopped thread says that it cannot read the processor's counter. Only so many are
 * asked, and only if their policy allows it. They may write to the word at `scratch`. */
bool address_space_threads_have_clock(const AddressSpace *space, uint64_t scratch);
