#include "symbols/elf/plt.h"

#include "arch/code_patterns.h"
#include "arch/elf.h"
#include "module/byte_reader.h"

enum { STUB_BYTES = 16, SHORT_STUB_BYTES = 8 };

void plt_clear(Plt *plt)
{
	g_clear_pointer(&plt->relocations, g_array_unref);
	elf_symbols_clear(&plt->dynamic);
	elf_symbols_clear(&plt->full);
}

static void load_tables(Plt *plt)
{
	if (plt->relocations)
		return;
	plt->relocations = g_array_new(FALSE, FALSE, sizeof(Elf64_Rela));
	plt->dynamic = elf_symbols_dynamic(plt->file);
	plt->full = elf_symbols_static(plt->symbol_file);
	for (size_t i = 0; i < plt->file->section_count; i++) {
		const ElfSection *section = &plt->file->sections[i];
		if (section->header.sh_type != SHT_RELA || !(section->header.sh_flags & SHF_ALLOC))
			continue;
		g_autoptr(GBytes) bytes = elf_file_contents(plt->file, section);
		for (ByteReader table = byte_reader_of(bytes);
		     byte_reader_left(&table) >= sizeof(Elf64_Rela);) {
			Elf64_Rela relocation;
			memcpy(&relocation, byte_reader_take(&table, sizeof relocation).at, sizeof relocation);
			if (ELF64_R_TYPE(relocation.r_info) != RELOCATION_FROM_BASE)
				g_array_append_val(plt->relocations, relocation);
		}
	}
}

/* Of the symbols of one type at `address`, the name with the fewest leading underscores. */
static const char *plainest_name(const ElfSymbols *symbols, uint64_t address, unsigned type)
{
	const char *best = NULL, *name = NULL;
	Elf64_Sym entry;

	for (size_t i = 0; elf_symbols_get(symbols, i, &entry, &name); i++) {
		if (!name || entry.st_value != address || ELF64_ST_TYPE(entry.st_info) != type)
			continue;
		if (!best || strspn(name, "_") < strspn(best, "_") ||
		    (strspn(name, "_") == strspn(best, "_") && strlen(name) > strlen(best)))
			best = name; /* the longer is the standard one: strchr, not index */
	}
	return best;
}

static const char *slot_symbol(const Plt *plt, uint64_t slot)
{
	for (guint i = 0; slot != 0 && i < plt->relocations->len; i++) {
		const Elf64_Rela *relocation = &g_array_index(plt->relocations, Elf64_Rela, i);
		const char *name = NULL;
		Elf64_Sym entry;
		if (relocation->r_offset != slot)
			continue;
		if (ELF64_R_TYPE(relocation->r_info) == RELOCATION_BY_RESOLVER) {
			uint64_t resolver = (uint64_t)relocation->r_addend;
			name = plainest_name(&plt->dynamic, resolver, STT_GNU_IFUNC);
			return name ? name : plainest_name(&plt->full, resolver, STT_GNU_IFUNC);
		}
		elf_symbols_get(&plt->dynamic, ELF64_R_SYM(relocation->r_info), &entry, &name);
		return name && *name ? name : NULL;
	}
	return NULL;
}

static uint64_t slot_at(const Plt *plt, uint64_t address)
{
	g_autoptr(GBytes) bytes = elf_file_image(plt->file, address, STUB_BYTES);
	Code code = code_over(bytes, address);

	return code_stub_slot(&code);
}

/* Linkers often leave sh_entsize unset. Stubs that need no lazy binding can be short. */
static uint64_t stub_size(const Plt *plt, const Elf64_Shdr *section)
{
	if (section->sh_entsize == SHORT_STUB_BYTES || section->sh_entsize == STUB_BYTES)
		return section->sh_entsize;
	bool is_short =
	    section->sh_size % STUB_BYTES != 0 ||
	    (slot_at(plt, section->sh_addr) && slot_at(plt, section->sh_addr + SHORT_STUB_BYTES));

	return is_short ? SHORT_STUB_BYTES : STUB_BYTES;
}

bool plt_find(Plt *plt, uint64_t address, PltStub *stub)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt", NULL };

	for (size_t i = 0; i < plt->file->section_count; i++) {
		const ElfSection *section = &plt->file->sections[i];
		uint64_t into = address - section->header.sh_addr;
		if (into >= section->header.sh_size || !g_strv_contains(names, section->name))
			continue;
		load_tables(plt);
		uint64_t size = stub_size(plt, &section->header), start = address - into % size;
		*stub = (PltStub){ start, start + size, slot_symbol(plt, slot_at(plt, start)) };
		/* When an indirect function's address is taken, lld moves its symbol to the stub. */
		if (!stub->symbol)
			stub->symbol = plainest_name(&plt->full, start, STT_FUNC);
		return true;
	}
	return false;
}

const char *plt_find_slot(Plt *plt, uint64_t address)
{
	for (size_t i = 0; i < plt->file->section_count; i++) {
		const ElfSection *section = &plt->file->sections[i];
		if (address - section->header.sh_addr >= section->header.sh_size ||
		    !g_str_has_prefix(section->name, ".got"))
			continue;
		load_tables(plt);
		return slot_symbol(plt, address);
	}
	return NULL;
}
