#include "ptrace/code_cave.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "arch/finisher.h"
#include "os/memory.h"

enum {
	SEGMENTS_MOST = 32,
	MARGIN_BYTES = CODE_CAVE_BYTES + 16, /* probes inject their calls just past a module's code */
};

G_STATIC_ASSERT(FINISHER_OFFSET + FINISHER_BYTES + MARGIN_BYTES <= PAGE_BYTES);

int code_cave_open_memory(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);

	return open(path, O_RDWR | O_CLOEXEC);
}

bool code_cave_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
	int fd = code_cave_open_memory(tid);
	if (fd < 0)
		return false;
	bool is_written = pwrite(fd, bytes, size, (off_t)address) == (ssize_t)size;

	close(fd);
	return is_written;
}

/* Where the used part of an ELF image's first code segment ends; 0 if that cannot be told. The
 * vDSO is mapped whole, with its section headers last. */
static uint64_t find_end_of_code(pid_t tid, uint64_t image, bool is_whole)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS_MOST];
	uint64_t bias = image;

	if (!memory_read_all(tid, image, &header, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENTS_MOST ||
	    !memory_read_all(tid, image + header.e_phoff, segments, header.e_phnum * sizeof *segments))
		return 0;
	if (is_whole)
		return image + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		if (segment->p_type == PT_LOAD && segment->p_offset == 0)
			bias = image - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return bias + segment->p_vaddr + segment->p_memsz;
	}
	return 0;
}

/* Bytes that are not zero may be another release's finisher, with a thread in it. */
static uint64_t place_finisher(pid_t tid, uint64_t end_of_code)
{
	static const uint8_t zeros[FINISHER_BYTES];
	uint64_t address = (end_of_code - 1) / PAGE_BYTES * PAGE_BYTES + FINISHER_OFFSET;
	uint8_t found[FINISHER_BYTES];

	if (end_of_code == 0 || end_of_code + MARGIN_BYTES > address ||
	    !memory_read_all(tid, address, found, sizeof found))
		return 0;
	if (memcmp(found, finisher_code, sizeof found) == 0)
		return address;
	bool is_free = memcmp(found, zeros, sizeof found) == 0;

	return is_free && code_cave_write(tid, address, finisher_code, FINISHER_BYTES) ? address : 0;
}

uint64_t code_cave_find(const Tracee *tracee)
{
	static const uint64_t images[] = { AT_SYSINFO_EHDR, AT_BASE, AT_PHDR };
	Process *process = tracee->process;

	for (size_t i = 0; i < G_N_ELEMENTS(images) && !process->finisher; i++) {
		uint64_t image = procfs_auxiliary_value(tracee->tid, images[i]) / PAGE_BYTES * PAGE_BYTES;

		process->finisher = place_finisher(
		    tracee->tid, find_end_of_code(tracee->tid, image, images[i] == AT_SYSINFO_EHDR));
	}
	return process->finisher;
}
