/* An x86-64 ELF file. Its headers are read once; after that any thread may use it.
 * Contents are read, never mapped: a file that is truncated meanwhile must not raise SIGBUS. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
	char *name;
	Elf64_Shdr header;
} ElfSection;

typedef struct {
	int fd; /* -1 if it has `bytes` instead */
	GBytes *bytes;
	struct stat identity; /* as it was when opened */
	uint16_t type;        /* ET_EXEC, ET_DYN or ET_REL */
	uint64_t entry;
	char *build_id; /* hexadecimal, or NULL */
	size_t segment_count;
	Elf64_Phdr *segments;
	size_t section_count;
	ElfSection *sections;
} ElfFile;

/* Takes over `fd`, also when it fails. NULL unless it is a regular x86-64 ELF file. */
ElfFile *elf_file_adopt(int fd);
ElfFile *elf_file_open(const char *path);
ElfFile *elf_file_from_bytes(const void *bytes, size_t size);

/* Takes over `bytes`. Unlike the others, this file has no descriptor. */
ElfFile *elf_file_in_memory(GBytes *bytes);
void elf_file_free(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

/* True once the file was written to in place. Nothing more is read from such a file. */
bool elf_file_changed(const ElfFile *file);

/* The section of that name that has contents, or NULL. Finds .zdebug_x under .debug_x. */
const ElfSection *elf_file_section(const ElfFile *file, const char *name);

/* A section's bytes, decompressed. NULL if `section` is NULL or cannot be read. */
GBytes *elf_file_contents(const ElfFile *file, const ElfSection *section);

/* The loadable segment that has a byte of the file at the link-time `address`, or NULL. */
const Elf64_Phdr *elf_file_segment(const ElfFile *file, uint64_t address);

/* The first segment of a PT_ type, or NULL. */
const Elf64_Phdr *elf_file_segment_of_type(const ElfFile *file, uint32_t type);

/* Up to `size` bytes as loaded at the link-time `address`; fewer at a segment's end, or NULL. */
GBytes *elf_file_image(const ElfFile *file, uint64_t address, uint64_t size);

/* Gives `test` each symbol of ".symtab" or ".dynsym", also the undefined ones, until it returns
 * true. Returns whether it did. */
typedef bool (*ElfSymbolTest)(void *context, const char *name, const Elf64_Sym *symbol);
bool elf_file_search_symbols(const ElfFile *file, const char *table, ElfSymbolTest test,
                             void *context);

/* The link-time address of a variable that the file defines, or 0. */
uint64_t elf_file_find_variable(const ElfFile *file, const char *name);

/* The link-time address of a dynamic symbol of any type that the file defines, or 0. */
uint64_t elf_file_find_export(const ElfFile *file, const char *name);
bool elf_file_exports(const ElfFile *file, const char *name);
