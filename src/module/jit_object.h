/* Object files that a JIT compiler keeps for debuggers, and GDB's interface for finding them. */
#pragma once

#include "module/elf_file.h"

enum { JIT_OBJECT_MAX_BYTES = 64 << 20 };

/* The link-time address of the file's __jit_debug_descriptor, or 0. */
uint64_t jit_find_descriptor(const ElfFile *file);

/* Where an object lies in its process. */
typedef struct {
	uint64_t address;
	uint64_t size;
} JitEntry;

/* The JitEntry of each object that is registered at `descriptor` now, oldest first. */
GArray *jit_list_entries(pid_t tid, uint64_t descriptor);

/* Links an object where its sections say that they are loaded, and gives each section of code a
 * segment. Takes over `bytes`. The result has no descriptor; it is NULL if the object is damaged.
 */
ElfFile *jit_link_object(pid_t tid, GBytes *bytes);

/* The same for a copy of a registered object. */
ElfFile *jit_read_object(pid_t tid, const JitEntry *entry);
