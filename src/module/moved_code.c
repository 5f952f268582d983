#include "module/moved_code.h"

#include "module/address_search.h"
#include "module/loader_list.h"
#include "os/memory.h"

/* A mapping that may be a copy. It has no padding, so that two can be compared as bytes. */
typedef struct {
	uint64_t start, end;
	uint64_t inode, offset;
	uint64_t is_writable;
	const Module *module; /* of its own file, or NULL */
} Candidate;

typedef struct {
	CodeCopy code;
	Candidate mapping;
	CopyPlace place;
} FoundCopy;

struct MovedCode {
	LoaderList loader;
	GArray *candidates; /* by address */
	GArray *copies;     /* FoundCopy, by address */
	uint64_t changes;
};

static GArray *copy_list_new(void)
{
	GArray *copies = g_array_new(FALSE, FALSE, sizeof(FoundCopy));

	g_array_set_clear_func(copies, (GDestroyNotify)code_copy_clear);
	return copies;
}

MovedCode *moved_code_new(const MovedCode *parent)
{
	MovedCode *moved = g_atomic_rc_box_new0(MovedCode);

	moved->candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	moved->copies = copy_list_new();
	for (guint i = 0; parent && i < parent->copies->len; i++) {
		FoundCopy copy = g_array_index(parent->copies, FoundCopy, i);

		copy.code = code_copy_duplicate(&copy.code);
		g_array_append_val(moved->copies, copy);
		moved->changes = parent->changes;
	}
	return moved;
}

MovedCode *moved_code_ref(MovedCode *moved)
{
	return g_atomic_rc_box_acquire(moved);
}

static void moved_code_clear(void *data)
{
	MovedCode *moved = data;

	g_array_unref(moved->candidates);
	g_array_unref(moved->copies);
}

void moved_code_unref(MovedCode *moved)
{
	g_atomic_rc_box_release_full(moved, moved_code_clear);
}

/* A copy of a segment that holds the ELF header looks like a file of its own, without sections. */
static bool may_be_copy(const ExecutableLine *code, const GPtrArray *areas)
{
	const MapsLine *line = code->line;
	const ProbeArea *area = areas_find(areas, line->start);

	if (!line->readable || (area && area->header.size == line->end - line->start))
		return false;
	return !code->module ||
	       (line->inode != 0 && (maps_line_is_unlinked(line) || !module_has_text(code->module)));
}

static GArray *list_candidates(const MapsReading *reading)
{
	GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));

	for (guint i = 0; i < reading->executable->len; i++) {
		const ExecutableLine *code = &g_array_index(reading->executable, ExecutableLine, i);
		const MapsLine *line = code->line;
		Candidate candidate = { line->start,  line->end,      line->inode,
			                    line->offset, line->writable, code->module };

		if (may_be_copy(code, reading->areas))
			g_array_append_val(candidates, candidate);
	}
	return candidates;
}

/* LoadedFile, those with the best evidence first. */
static GArray *list_files(MovedCode *moved, const MapsReading *reading)
{
	GArray *files = g_array_new(FALSE, FALSE, sizeof(LoadedFile));

	for (guint i = 0; i < reading->executable->len; i++) {
		const ExecutableLine *code = &g_array_index(reading->executable, ExecutableLine, i);
		if (!may_be_copy(code, reading->areas))
			loaded_files_add(files, (LoadedFile){ code->module, code->bias });
	}
	loader_list_read(&moved->loader, reading->modules, reading->tid, reading->lines, files);
	for (guint i = 0; reading->earlier_code && i < reading->earlier_code->len; i++) {
		const CodeMapping *mapping = &g_array_index(reading->earlier_code, CodeMapping, i);
		if (module_has_text(mapping->module))
			loaded_files_add(files, (LoadedFile){ mapping->module, mapping->bias });
	}
	return files;
}

/* Newer kernels list the mappings without locking them all, and leave out one that mremap is
 * replacing. A read of the memory waits for that to end. */
static bool is_readable(const MapsReading *reading, uint64_t address)
{
	const MapsLine *line = address_search_range(reading->lines, address);
	uint8_t byte;

	return line ? line->readable : memory_read_all(reading->tid, address, &byte, sizeof byte);
}

/* False for a file that was unloaded, and for a second mapping of a part of one, as V8 makes. */
static bool has_its_data(LoadedFile file, const MapsReading *reading)
{
	const ElfFile *elf = file.module->elf;

	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->segment_count;
	     segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || segment->p_memsz == 0)
			continue;
		if (!is_readable(reading, file.bias + segment->p_vaddr))
			return false;
	}
	return true;
}

/* The part of a segment, loaded at `file.bias`, that lies in the mapping. It may be empty. */
static CodeMapping overlap(LoadedFile file, const Elf64_Phdr *segment, const Candidate *mapping)
{
	uint64_t start = file.bias + segment->p_vaddr;
	uint64_t size = MIN(segment->p_filesz, (uint64_t)file.module->elf->identity.st_size);

	return (CodeMapping){ MAX(start, mapping->start), MIN(start + size, mapping->end), file.bias,
		                  file.module, file.module->elf->identity.st_ino };
}

static bool is_taken(const GArray *copies, uint64_t start, uint64_t end)
{
	const FoundCopy *below = address_search_last(copies, end - 1);

	return below && below->code.range.end > start;
}

/* A copy that was known before, in a mapping that has not changed, need not be compared afresh. */
static void add_copy(MovedCode *moved, const GArray *known, CodeMapping range,
                     const Candidate *mapping, CopyPlace place)
{
	if (range.start >= range.end || is_taken(moved->copies, range.start, range.end))
		return;
	const FoundCopy *old = address_search_range(known, range.start);
	bool is_known = old && memcmp(&old->code.range, &range, sizeof range) == 0 &&
	                memcmp(&old->mapping, mapping, sizeof *mapping) == 0;
	FoundCopy copy = { is_known ? code_copy_duplicate(&old->code) : code_copy_new(range), *mapping,
		               place };

	g_array_insert_val(moved->copies, (guint)address_search_count(moved->copies, range.start),
	                   copy);
	moved->changes += !is_known;
}

static void add_copies_in_place(MovedCode *moved, const GArray *known, LoadedFile file)
{
	const ElfFile *elf = file.module->elf;

	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->segment_count;
	     segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		uint64_t start = file.bias + segment->p_vaddr;

		for (size_t i = address_search_count(moved->candidates, start + segment->p_filesz);
		     i-- > 0 && g_array_index(moved->candidates, Candidate, i).end > start;) {
			const Candidate *mapping = &g_array_index(moved->candidates, Candidate, i);
			if (mapping->module != file.module)
				add_copy(moved, known, overlap(file, segment, mapping), mapping, COPY_IN_PLACE);
		}
	}
}

/* V8 maps its built-in functions a second time, near its generated code. Once they are no longer in
 * a mapping of the file, it copies them instead. */
static void add_copy_elsewhere(MovedCode *moved, const GArray *known, pid_t tid,
                               const Candidate *mapping)
{
	uint8_t head[COPY_MATCH_MIN_BYTES];

	if (mapping->is_writable || mapping->inode != 0 ||
	    is_taken(moved->copies, mapping->start, mapping->end) ||
	    !memory_read_all(tid, mapping->start, head, sizeof head))
		return;
	for (guint i = 0; i < moved->copies->len; i++) {
		const FoundCopy *source = &g_array_index(moved->copies, FoundCopy, i);
		uint64_t page =
		    source->place == COPY_IN_PLACE ? code_copy_find_page(&source->code, head) : 0;
		if (!page)
			continue;
		uint64_t linked = page - source->code.range.bias;
		LoadedFile file = { source->code.range.module, mapping->start - linked };

		add_copy(moved, known, overlap(file, elf_file_segment(file.module->elf, linked), mapping),
		         mapping, COPY_ELSEWHERE);
		return;
	}
}

static void compare_copies(MovedCode *moved, const MapsReading *reading, CopyPlace place)
{
	for (guint i = 0; i < moved->copies->len; i++) {
		FoundCopy *copy = &g_array_index(moved->copies, FoundCopy, i);
		if (copy->place == place)
			moved->changes += code_copy_compare(&copy->code, reading->tid, reading->areas);
	}
}

/* Takes over `candidates`. */
static void find_copies(MovedCode *moved, const MapsReading *reading, GArray *candidates)
{
	g_autoptr(GArray) known = moved->copies;
	g_autoptr(GArray) files = list_files(moved, reading);

	g_array_unref(moved->candidates);
	moved->candidates = candidates;
	moved->copies = copy_list_new();
	for (guint i = 0; i < files->len; i++)
		if (has_its_data(g_array_index(files, LoadedFile, i), reading))
			add_copies_in_place(moved, known, g_array_index(files, LoadedFile, i));
	compare_copies(moved, reading, COPY_IN_PLACE);
	for (guint i = 0; moved->copies->len > 0 && i < candidates->len; i++)
		add_copy_elsewhere(moved, known, reading->tid, &g_array_index(candidates, Candidate, i));
}

static bool same_candidates(const GArray *a, const GArray *b)
{
	return a->len == b->len &&
	       (a->len == 0 || memcmp(a->data, b->data, a->len * sizeof(Candidate)) == 0);
}

GArray *moved_code_update(MovedCode *moved, const MapsReading *reading)
{
	g_autoptr(GArray) candidates = list_candidates(reading);
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(CopyPiece));

	if (candidates->len == 0)
		g_array_set_size(moved->copies, 0);
	if (same_candidates(candidates, moved->candidates))
		compare_copies(moved, reading, COPY_IN_PLACE);
	else
		find_copies(moved, reading, g_steal_pointer(&candidates));
	compare_copies(moved, reading, COPY_ELSEWHERE);
	for (guint i = 0; i < moved->copies->len; i++)
		code_copy_list_pieces(&g_array_index(moved->copies, FoundCopy, i).code, pieces);
	return pieces;
}

void moved_code_mark(MovedCode *moved, uint64_t address)
{
	FoundCopy *copy = address_search_range(moved->copies, address);

	if (copy)
		code_copy_mark(&copy->code, address);
}

uint64_t moved_code_changes(const MovedCode *moved)
{
	return moved->changes;
}

CopyPlace moved_code_place(const MovedCode *moved, const Module *module, uint64_t bias)
{
	for (guint i = 0; i < moved->copies->len; i++) {
		const FoundCopy *copy = &g_array_index(moved->copies, FoundCopy, i);
		if (copy->code.range.module == module && copy->code.range.bias == bias)
			return copy->place;
	}
	return COPY_NONE;
}
