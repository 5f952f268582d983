/* Object files that a JIT compiler registers for debuggers, through GDB's interface. */
#pragma once

#include "module/elf_file.h"

/* The link-time address of the file's __jit_debug_descriptor, or 0. */
uint64_t jit_find_descriptor(const ElfFile *file);

/* Where an object lies in its process. */
typedef struct {
	uint64_t address;
	uint64_t size;
} JitEntry;

/* The JitEntry of each object that is registered at `descriptor` now, oldest first. */
GArray *jit_list_entries(pid_t tid, uint64_t descriptor);

/* Copies an object and links it where its sections say they are loaded. NULL if it is damaged. */
ElfFile *jit_read_object(pid_t tid, const JitEntry *entry);
