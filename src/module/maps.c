#include "module/maps.h"

#include "module/address_search.h"
#include "module/jitdump_files.h"

enum { GUARD_MAX_BYTES = 1 << 20 };

/* Segments may share a page of the file (lld), so only an executable one can explain `line`. */
static bool find_bias(const ElfFile *file, const MapsLine *line, uint64_t *bias)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < line->offset + (line->end - line->start) &&
		    line->offset < segment->p_offset + segment->p_filesz) {
			*bias = line->start - line->offset - (segment->p_vaddr - segment->p_offset);
			return true;
		}
	}
	return false;
}

static void add_generated(Maps *maps, ModuleSet *modules, pid_t tid, CodeMapping mapping)
{
	if (mapping.start >= mapping.end)
		return;
	if (!maps->generated)
		maps->generated = module_set_add_generated(modules, tid);
	mapping.module = maps->generated;
	g_array_append_val(maps->code, mapping);
}

/* Lines come in order, so the first area without a CodeMapping is the next to be met. */
static void add_fileless(Maps *maps, ModuleSet *modules, pid_t tid, const MapsLine *line)
{
	CodeMapping rest = { line->start, line->end, .inode = line->inode };

	while (maps->probes->len < maps->areas->len) {
		const ProbeArea *area = maps->areas->pdata[maps->probes->len];
		uint64_t start = area->header.address;
		if (start >= line->end)
			break;
		CodeMapping probe = { start, start + area->header.size, start + area->header.image_offset,
			                  area->agent ? area->agent : area->probe, 0 };
		g_array_append_val(maps->probes, probe);
		add_generated(maps, modules, tid, (CodeMapping){ .start = rest.start, .end = start });
		rest.start = probe.end;
	}
	add_generated(maps, modules, tid, rest);
}

/* ExecutableLine, by address. */
static GArray *list_executable(ModuleSet *modules, pid_t tid, const GArray *lines)
{
	GArray *executable = g_array_new(FALSE, FALSE, sizeof(ExecutableLine));
	const MapsLine *not_elf = NULL; /* a JIT compiler may map one file thousands of times */

	for (size_t i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		ExecutableLine code = { line, NULL, line->start - line->offset };

		if (!line->executable || strcmp(line->path, "[vsyscall]") == 0 ||
		    strcmp(line->path, "[stack]") == 0 || jitdump_is_marker(line))
			continue;
		if (!not_elf || not_elf->inode != line->inode || not_elf->device != line->device)
			code.module = module_set_resolve(modules, tid, lines, i);
		if (!code.module && line->inode != 0)
			not_elf = line;
		if (code.module && code.module->elf && !find_bias(code.module->elf, line, &code.bias))
			code.module = NULL;
		g_array_append_val(executable, code);
	}
	return executable;
}

/* What lies beside one of the CopyPieces in `copies`, in its mapping, is generated. */
static void add_code(Maps *maps, const MapsReading *reading, const GArray *copies)
{
	guint next = 0;

	for (guint i = 0; i < reading->executable->len; i++) {
		const ExecutableLine *code = &g_array_index(reading->executable, ExecutableLine, i);
		MapsLine rest = *code->line;
		CodeMapping whole = { rest.start, rest.end, code->bias, code->module, rest.inode };

		for (; next < copies->len && g_array_index(copies, CopyPiece, next).code.start < whole.end;
		     next++) {
			CopyPiece copy = g_array_index(copies, CopyPiece, next);

			rest.end = copy.code.start;
			add_fileless(maps, reading->modules, reading->tid, &rest);
			g_array_append_val(copy.is_blank ? maps->blank : maps->code, copy.code);
			rest.start = copy.code.end;
			whole.module = NULL;
		}
		rest.end = whole.end;
		if (whole.module)
			g_array_append_val(maps->code, whole);
		else
			add_fileless(maps, reading->modules, reading->tid, &rest);
	}
}

static void add_data(Maps *maps, const MapsLine *line, const MapsLine *below)
{
	DataMapping mapping = {
		.start = line->start,
		.end = line->end,
		.inode = line->inode,
		.guarded = below && !below->readable && below->end == line->start &&
		           below->end - below->start <= GUARD_MAX_BYTES,
	};

	g_array_append_val(maps->data, mapping);
}

static void add_object(Maps *maps, Module *object)
{
	for (size_t i = 0; i < object->elf->section_count; i++) {
		const Elf64_Shdr *section = &object->elf->sections[i].header;
		CodeMapping mapping = { section->sh_addr, section->sh_addr + section->sh_size, 0, object,
			                    0 };
		if ((section->sh_flags & SHF_EXECINSTR) && mapping.start < mapping.end)
			g_array_append_val(maps->objects, mapping);
	}
}

void maps_add_registered_objects(Maps *maps, ModuleSet *modules)
{
	pid_t tid = maps->tid;
	if (!maps->generated || maps->generated->finder)
		return;

	for (guint i = 0; i < maps->code->len; i++) {
		const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
		Module *owner = mapping->module;
		if (owner->kind == MODULE_FILE && !owner->jit_searched)
			owner->jit_descriptor = jit_find_descriptor(owner->elf);
		owner->jit_searched = true;
		if (!owner->jit_descriptor)
			continue;
		g_autoptr(GArray) entries = jit_list_entries(tid, owner->jit_descriptor + mapping->bias);
		for (guint k = 0; k < entries->len; k++) {
			Module *object = module_set_resolve_jit(modules, tid, maps->generated,
			                                        &g_array_index(entries, JitEntry, k));
			if (object)
				add_object(maps, object);
		}
	}
	g_array_sort(maps->objects, address_search_compare);
}

/* The mapping of glibc's code; one without a module if the process has none. */
static CodeMapping find_glibc(const Maps *maps)
{
	for (guint i = 0; i < maps->code->len; i++) {
		const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
		const char *path = mapping->module->path;
		if (mapping->module->elf && (strstr(path, "/libc.so.6") || strstr(path, "/libc-2.")))
			return *mapping;
	}
	return (CodeMapping){ 0 };
}

static void add_jitdump(Maps *maps, ModuleSet *modules, pid_t tid, const GArray *lines)
{
	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (!jitdump_is_marker(line))
			continue;
		if (!maps->generated)
			maps->generated = module_set_add_generated(modules, tid);
		if (!maps->jitdump)
			maps->generated->jitdump = maps->jitdump = jitdump_new(maps->generated);
		CodeMapping libc = find_glibc(maps);

		jitdump_add(maps->jitdump, tid, line, libc.module, libc.bias);
	}
}

static Maps *read_maps(ModuleSet *modules, pid_t tid, const Maps *previous, const Maps *parent)
{
	g_autofree char *text = maps_text(tid);
	if (!text || text[0] == '\0')
		return NULL;
	g_autoptr(GArray) lines = maps_parse(text);
	Maps *maps = g_atomic_rc_box_new0(Maps);

	maps->tid = tid;
	maps->code = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	maps->blank = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	maps->objects = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	maps->data = g_array_new(FALSE, FALSE, sizeof(DataMapping));
	maps->areas = areas_read(modules, tid, lines, previous ? previous->areas : NULL);
	maps->probes = g_array_new(FALSE, FALSE, sizeof(CodeMapping));
	maps->generated = previous ? previous->generated : NULL;
	maps->jitdump = previous ? jitdump_hold(previous->jitdump) : NULL;
	maps->moved =
	    previous ? moved_code_ref(previous->moved) : moved_code_new(parent ? parent->moved : NULL);
	for (size_t i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (line->writable)
			add_data(maps, line, i > 0 ? line - 1 : NULL);
	}
	g_autoptr(GArray) executable = list_executable(modules, tid, lines);
	MapsReading reading = { modules,    tid,         lines,
		                    executable, maps->areas, previous ? previous->code : NULL };
	g_autoptr(GArray) copies = moved_code_update(maps->moved, &reading);

	add_code(maps, &reading, copies);
	add_jitdump(maps, modules, tid, lines);
	return maps;
}

Maps *maps_read(ModuleSet *modules, pid_t tid, const Maps *previous)
{
	return read_maps(modules, tid, previous, NULL);
}

Maps *maps_read_forked(ModuleSet *modules, pid_t tid, const Maps *parent)
{
	return read_maps(modules, tid, NULL, parent);
}

Maps *maps_ref(Maps *maps)
{
	return maps ? g_atomic_rc_box_acquire(maps) : NULL;
}

static void maps_clear(void *data)
{
	Maps *maps = data;

	g_array_unref(maps->code);
	g_array_unref(maps->blank);
	g_array_unref(maps->objects);
	g_array_unref(maps->data);
	g_ptr_array_unref(maps->areas);
	g_array_unref(maps->probes);
	moved_code_unref(maps->moved);
	jitdump_release(maps->jitdump);
}

void maps_unref(Maps *maps)
{
	if (maps)
		g_atomic_rc_box_release_full(maps, maps_clear);
}

static bool same_mappings(const GArray *a, const GArray *b)
{
	return a->len == b->len &&
	       (a->len == 0 || memcmp(a->data, b->data, a->len * sizeof(CodeMapping)) == 0);
}

static bool same_area(const ProbeArea *a, const ProbeArea *b)
{
	return a->header.address == b->header.address && a->header.serial == b->header.serial;
}

static bool same_areas(const GPtrArray *a, const GPtrArray *b)
{
	bool same = a->len == b->len;

	for (guint i = 0; same && i < a->len; i++)
		same = same_area(a->pdata[i], b->pdata[i]);
	return same;
}

bool maps_same_code(const Maps *a, const Maps *b)
{
	return same_mappings(a->code, b->code) && same_mappings(a->blank, b->blank) &&
	       same_mappings(a->objects, b->objects) && same_areas(a->areas, b->areas);
}

const CodeMapping *maps_find_code(const Maps *maps, uint64_t address)
{
	const CodeMapping *mapping = maps ? address_search_range(maps->code, address) : NULL;
	if (!mapping)
		return maps ? address_search_range(maps->probes, address) : NULL;
	const CodeMapping *object =
	    mapping->module == maps->generated ? address_search_range(maps->objects, address) : NULL;

	return object ? object : mapping;
}

const DataMapping *maps_find_data(const Maps *maps, uint64_t address)
{
	return maps ? address_search_range(maps->data, address) : NULL;
}

MapsSpan maps_span_copy(const MapsSpan *span)
{
	return (MapsSpan){ maps_ref(span->before), maps_ref(span->after) };
}

void maps_span_clear(MapsSpan *span)
{
	g_clear_pointer(&span->before, maps_unref);
	g_clear_pointer(&span->after, maps_unref);
}

static const CodeMapping *find_blank(const Maps *maps, uint64_t address)
{
	return maps ? address_search_range(maps->blank, address) : NULL;
}

const CodeMapping *maps_span_find(const MapsSpan *span, uint64_t address)
{
	const CodeMapping *before = maps_find_code(span->before, address);
	const CodeMapping *after = maps_find_code(span->after, address);

	if (!before && !after) /* the code that fills a copy has its callers in there */
		return find_blank(span->before, address);
	if (before && after && after->module->generated == before->module)
		return after; /* it was registered in the meantime */
	if (before && after && (before->module != after->module || before->bias != after->bias))
		return NULL;
	return before ? before : after;
}

const ProbeArea *maps_span_find_area(const MapsSpan *span, uint64_t address)
{
	const ProbeArea *before = span->before ? areas_find(span->before->areas, address) : NULL;
	const ProbeArea *after = span->after ? areas_find(span->after->areas, address) : NULL;

	if (before && after)
		return same_area(before, after) ? before : NULL;
	if ((!before && !after) || !maps_span_find(span, address))
		return NULL;
	return before ? before : after;
}

bool maps_span_undo_patch(const MapsSpan *span, uint64_t *pc)
{
	const Maps *readings[] = { span->before, span->after };
	const AreaPatch *found = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
		for (guint k = 0; readings[i] && k < readings[i]->areas->len; k++) {
			const AreaPatch *patch = area_find_patch(readings[i]->areas->pdata[k], *pc);
			if (patch && found && patch->original != found->original)
				return false;
			found = patch ? patch : found;
		}
	}
	if (found)
		*pc = found->original;
	return true;
}

/* A program may map a file's code without loading the rest, so look for the segment's own pages. */
static bool segment_holds(const Maps *maps, const CodeMapping *code, const Elf64_Phdr *segment,
                          uint64_t address)
{
	uint64_t start = code->bias + segment->p_vaddr;
	if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
	    address - start >= segment->p_memsz)
		return false;
	const DataMapping *data = maps_find_data(maps, start + MAX(segment->p_filesz, 1) - 1);

	return data && (data->inode == code->inode || segment->p_filesz == 0);
}

static CodeAddress find_variable(const Maps *maps, uint64_t address)
{
	for (guint i = 0; maps && i < maps->code->len; i++) {
		const CodeMapping *code = &g_array_index(maps->code, CodeMapping, i);
		const ElfFile *file = code->module->elf;
		for (size_t k = 0; file && code->start <= address && k < file->segment_count; k++)
			if (segment_holds(maps, code, &file->segments[k], address))
				return (CodeAddress){ code->module, address - code->bias };
	}
	return (CodeAddress){ 0 };
}

CodeAddress maps_span_find_variable(const MapsSpan *span, uint64_t address)
{
	CodeAddress before = find_variable(span->before, address);
	if (!span->after)
		return before;
	CodeAddress after = find_variable(span->after, address);
	bool same = before.module == after.module && before.address == after.address;

	return same || !maps_find_data(span->before, address) ? after : (CodeAddress){ 0 };
}
