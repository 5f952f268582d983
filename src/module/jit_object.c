#include "module/jit_object.h"

#include "arch/elf.h"
#include "module/byte_reader.h"
#include "os/memory.h"

enum { OBJECTS_MOST = 8192 };

uint64_t jit_find_descriptor(const ElfFile *file)
{
	return elf_file_find_variable(file, "__jit_debug_descriptor");
}

GArray *jit_list_entries(pid_t tid, uint64_t descriptor)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(JitEntry));
	struct {
		uint32_t version, action;
		uint64_t changed, first;
	} head;
	struct {
		uint64_t next, previous;
		JitEntry object;
	} link;

	if (!memory_read_all(tid, descriptor, &head, sizeof head) || head.version != 1)
		return entries;
	for (link.next = head.first; link.next && entries->len < OBJECTS_MOST &&
	                             memory_read_all(tid, link.next, &link, sizeof link);)
		g_array_prepend_val(entries, link.object);
	return entries;
}

/* An object being linked in place. Its structures may lie at any alignment, so they are copied. */
typedef struct {
	uint8_t *bytes;
	size_t size;
	const ElfFile *file;
	pid_t tid;
} Object;

static const Elf64_Shdr *section_of(const Object *object, uint64_t index)
{
	const Elf64_Shdr *section =
	    index < object->file->section_count ? &object->file->sections[index].header : NULL;

	return section && section->sh_type != SHT_NOBITS && section->sh_offset <= object->size &&
	               section->sh_size <= object->size - section->sh_offset
	           ? section
	           : NULL;
}

/* NULL if the section has no `size` bytes at `offset`. */
static uint8_t *bytes_at(const Object *object, const Elf64_Shdr *section, uint64_t offset,
                         size_t size)
{
	return section && offset <= section->sh_size && size <= section->sh_size - offset
	           ? object->bytes + section->sh_offset + offset
	           : NULL;
}

/* Debugging sections are not loaded, and references to them stay offsets. */
static uint64_t load_address(const Object *object, uint64_t index)
{
	const Elf64_Shdr *section = section_of(object, index);

	return section && (section->sh_flags & SHF_ALLOC) ? section->sh_addr : 0;
}

static void place_symbols(const Object *object, const Elf64_Shdr *table)
{
	Elf64_Sym symbol;
	uint8_t *at = NULL;

	for (uint64_t offset = 0; (at = bytes_at(object, table, offset, sizeof symbol));
	     offset += sizeof symbol) {
		memcpy(&symbol, at, sizeof symbol);
		symbol.st_value += load_address(object, symbol.st_shndx);
		memcpy(at, &symbol, sizeof symbol);
	}
}

/* Code refers to what the object does not define, so those fields come from the code that runs. The
 * rest does not, since probes may have been patched into it. */
static void relocate(const Object *object, const Elf64_Shdr *table)
{
	const Elf64_Shdr *symbols = section_of(object, table->sh_link);
	const Elf64_Shdr *target = section_of(object, table->sh_info);
	bool is_code = target && (target->sh_flags & SHF_EXECINSTR);
	g_autofree uint8_t *running = is_code ? g_malloc(target->sh_size) : NULL;
	bool is_running =
	    running && memory_read_all(object->tid, target->sh_addr, running, target->sh_size);
	Elf64_Rela entry;
	Elf64_Sym symbol;
	const uint8_t *at = NULL;

	for (uint64_t offset = 0; (at = bytes_at(object, table, offset, sizeof entry));
	     offset += sizeof entry) {
		memcpy(&entry, at, sizeof entry);
		uint64_t type = ELF64_R_TYPE(entry.r_info);
		bool relative = type == RELOCATION_32_FROM_HERE || type == RELOCATION_64_FROM_HERE;
		size_t size = type == RELOCATION_64 || type == RELOCATION_64_FROM_HERE ? 8 : 4;
		const uint8_t *named =
		    bytes_at(object, symbols, ELF64_R_SYM(entry.r_info) * sizeof symbol, sizeof symbol);
		uint8_t *field = bytes_at(object, target, entry.r_offset, size);
		if (field && is_running)
			memcpy(field, running + entry.r_offset, size);
		if (!named || !field || is_running ||
		    !(relative || type == RELOCATION_64 || type == RELOCATION_32))
			continue;
		memcpy(&symbol, named, sizeof symbol);
		uint64_t value = symbol.st_value + (uint64_t)entry.r_addend -
		                 (relative ? target->sh_addr + entry.r_offset : 0);
		memcpy(field, &value, size);
	}
}

static void add_segments(ElfFile *file)
{
	file->segments = g_renew(Elf64_Phdr, file->segments, file->section_count);
	file->segment_count = 0;
	for (size_t i = 0; i < file->section_count; i++) {
		const Elf64_Shdr *section = &file->sections[i].header;
		if ((section->sh_flags & SHF_EXECINSTR) && section->sh_type == SHT_PROGBITS &&
		    section->sh_size > 0)
			file->segments[file->segment_count++] = (Elf64_Phdr){ PT_LOAD,
				                                                  PF_R | PF_X,
				                                                  section->sh_offset,
				                                                  section->sh_addr,
				                                                  .p_filesz = section->sh_size,
				                                                  .p_memsz = section->sh_size };
	}
}

ElfFile *jit_link_object(pid_t tid, GBytes *bytes)
{
	Object object = { .tid = tid };

	object.bytes = g_bytes_unref_to_data(bytes, &object.size);
	ElfFile *file = elf_file_in_memory(g_bytes_new_take(object.bytes, object.size));
	if (!file || file->type != ET_REL)
		return file;

	object.file = file;
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type == SHT_SYMTAB)
			place_symbols(&object, section_of(&object, i));
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type == SHT_RELA && section_of(&object, i))
			relocate(&object, section_of(&object, i));
	add_segments(file);
	return file;
}

ElfFile *jit_read_object(pid_t tid, const JitEntry *entry)
{
	if (entry->size == 0 || entry->size > JIT_OBJECT_MAX_BYTES)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(entry->size);

	return memory_read_all(tid, entry->address, bytes, entry->size)
	           ? jit_link_object(tid, g_bytes_new_take(g_steal_pointer(&bytes), entry->size))
	           : NULL;
}
