/* The kernel's functions, as /proc/kallsyms lists them. Addresses are run-time ones. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
	uint64_t start, end;
	const char *name;  /* as listed: perhaps mangled, or with a compiler's suffixes */
	const char *owner; /* its loadable module, such as "ext4" or "bpf"; NULL in the kernel proper */
	const char *syscall; /* as syscall_name() gives it, if this is that call's entry; else NULL */
} KernelSymbol;

/* A table never changes, so any thread may use it. */
typedef struct {
	GArray *symbols; /* KernelSymbol, by address and without overlap */
	GStringChunk *strings;
	uint64_t text_start;
} Kallsyms;

/* Never NULL, but empty if `file` is NULL or hides its addresses. Bad lines are left out. */
Kallsyms *kallsyms_read(FILE *file);
void kallsyms_free(Kallsyms *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kallsyms, kallsyms_free)

/* Whether `file`, which may be NULL, gives addresses. Reads only up to the first function. */
bool kallsyms_shows_addresses(FILE *file);

/* The function that holds `address`, or NULL. */
const KernelSymbol *kallsyms_find(const Kallsyms *table, uint64_t address);

/* A stand-in for `address` that is the same in every boot, and so does not give away where the
 * kernel is loaded: the offset from _stext in the kernel proper; a hash of the function's name,
 * with bit 62 set, in a loadable module or a BPF program; and 0 outside any function. */
uint64_t kallsyms_portable_address(const Kallsyms *table, uint64_t address);
