#include "lang/d/d.h"

#include "lang/d/types.h"
#include "os/memory_pieces.h"

/* How the mangled names in core.internal.gc.impl.conservative.gc begin. */
#define GC_MODULE "_D4core8internal2gc4impl12conservative"

enum { COLLECTIONS, PAUSED, LONGEST, LOCK, VARIABLE_COUNT };
enum { DURATION_UNIT_NS = 100 };
enum { SEARCHED_BYTES = 32 << 20 }; /* of each segment, in a file without sections */

static bool find_gc(Gc *gc, void *state G_GNUC_UNUSED, const Maps *maps G_GNUC_UNUSED)
{
	static const GcSymbol symbols[] = {
		{ GC_MODULE, "3Gcx11fullcollectM", GC_COLLECTS },
		{ GC_MODULE, "3Gcx14scanBackgroundM", GC_HELPS },
		{ GC_MODULE, "14numCollectionsm", GC_VARIABLE + COLLECTIONS },
		{ GC_MODULE, "9pauseTimeS", GC_VARIABLE + PAUSED },
		{ GC_MODULE, "12maxPauseTimeS", GC_VARIABLE + LONGEST },
		{ GC_MODULE, "14ConservativeGC6gcLockO", GC_VARIABLE + LOCK },
		{ 0 },
	};

	return gc_search(gc, symbols, VARIABLE_COUNT);
}

/* The lock is held throughout a collection, and also for each allocation. It is read last, so if
 * it is free, a collection whose pause was read has been counted too, or ended just now. */
static bool read_gc(const Gc *gc, pid_t tid, GcReading *reading)
{
	uint64_t words[VARIABLE_COUNT];

	if (!memory_gather_words(tid, gc->variables, words, VARIABLE_COUNT))
		return false;
	*reading = (GcReading){ words[COLLECTIONS], words[PAUSED] * DURATION_UNIT_NS,
		                    words[LONGEST] * DURATION_UNIT_NS,
		                    .is_collecting = (uint8_t)words[LOCK] != 0 };
	return true;
}

static bool imports_registry(void *unused G_GNUC_UNUSED, const char *name, const Elf64_Sym *symbol)
{
	return symbol->st_shndx == SHN_UNDEF && strcmp(name, "_d_dso_registry") == 0;
}

/* The runtime keeps the name of its collector's class, whatever is stripped. */
static bool names_collector(const ElfFile *file)
{
	static const char name[] = "conservative.gc.ConservativeGC";

	for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count;
	     segment++) {
		uint64_t size = segment->p_type == PT_LOAD ? MIN(segment->p_filesz, SEARCHED_BYTES) : 0;
		g_autoptr(GBytes) bytes = size ? elf_file_image(file, segment->p_vaddr, size) : NULL;

		if (bytes &&
		    memmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), name, sizeof name - 1))
			return true;
	}
	return false;
}

/* Any D code lists its modules in a section. It registers them with the runtime, which is in the
 * same file unless that call is to another library. */
static bool is_in(Module *module)
{
	const ElfFile *file = module->elf;

	if (file->section_count == 0)
		return names_collector(file);
	if (!elf_file_section(file, "minfo") && !elf_file_section(file, "__minfo"))
		return false;
	return !elf_file_search_symbols(file, ".dynsym", imports_registry, NULL);
}

static void *open_runtime(const RuntimeHost *host G_GNUC_UNUSED, const CodeMapping *code)
{
	return code->module; /* it needs no state of its own */
}

static void close_runtime(void *state G_GNUC_UNUSED)
{
}

static const GcOperations gc_operations = {
	.is_timed = true,
	.if_unknown = "Garbage collection is not measured: the D runtime is stripped of its symbols, "
	              "or its version is not known.",
	.find = find_gc,
	.read = read_gc,
};

const Language d_language = { is_in, open_runtime, close_runtime, .gc = &gc_operations,
	                          .name_type = d_name_type };
