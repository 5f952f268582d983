#include "module/area.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "arch/registers.h"
#include "module/address_search.h"
#include "os/memory.h"

enum { TABLE_MAX_BYTES = 256 << 20, IMAGE_MAX_BYTES = 1 << 20 };

/* A place at which an area may start. */
typedef struct {
	uint64_t address;
	uint64_t limit; /* the end of its mapping */
	AreaHeader header;
} AreaCandidate;

typedef struct {
	ModuleSet *modules;
	pid_t tid;
	const GPtrArray *previous;
	GPtrArray *found;
} AreaScan;

static void area_clear(void *data)
{
	ProbeArea *area = data;

	g_free(area->marks);
	g_free(area->patches);
}

static void area_unref(void *area)
{
	g_atomic_rc_box_release_full(area, area_clear);
}

static bool part_fits(const AreaHeader *header, uint64_t offset, uint64_t size, uint64_t most)
{
	return size == 0 || (offset >= sizeof *header && size <= most && offset + size <= header->size);
}

static bool header_is_sound(const AreaCandidate *candidate)
{
	const AreaHeader *header = &candidate->header;

	return memcmp(header->magic, AREA_MAGIC, sizeof header->magic) == 0 &&
	       header->version == AREA_VERSION && header->address == candidate->address &&
	       header->size > 0 && header->size % PAGE_BYTES == 0 &&
	       header->size <= candidate->limit - candidate->address &&
	       part_fits(header, header->mark_offset, header->mark_count * sizeof(AreaMark),
	                 TABLE_MAX_BYTES) &&
	       part_fits(header, header->patch_offset, header->patch_count * sizeof(AreaPatch),
	                 TABLE_MAX_BYTES) &&
	       part_fits(header, header->image_offset, header->image_size, IMAGE_MAX_BYTES);
}

static bool lists_are_sound(const ProbeArea *area)
{
	for (uint32_t i = 0; i < area->header.mark_count; i++) {
		const AreaMark *mark = &area->marks[i];
		if (mark->kind > MARK_HOOK || mark->offset > area->header.size ||
		    (i > 0 && mark->offset < mark[-1].offset))
			return false;
	}
	for (uint32_t i = 0; i < area->header.patch_count; i++) {
		const AreaPatch *patch = &area->patches[i];
		if (patch->size == 0 || patch->size > PATCH_BYTES_MAX ||
		    (i > 0 && patch->address < patch[-1].address + patch[-1].size))
			return false;
	}
	return true;
}

/* Clears `whole` if the part cannot be read. */
static void *read_part(pid_t tid, uint64_t address, size_t size, bool *whole)
{
	void *part = g_malloc(size);

	*whole &= size == 0 || memory_read_all(tid, address, part, size);
	return part;
}

static ProbeArea *area_read(const AreaScan *scan, const AreaHeader *header)
{
	ProbeArea *area = g_atomic_rc_box_new0(ProbeArea);
	bool whole = true;
	g_autofree void *image =
	    read_part(scan->tid, header->address + header->image_offset, header->image_size, &whole);

	area->header = *header;
	area->marks = read_part(scan->tid, header->address + header->mark_offset,
	                        header->mark_count * sizeof(AreaMark), &whole);
	area->patches = read_part(scan->tid, header->address + header->patch_offset,
	                          header->patch_count * sizeof(AreaPatch), &whole);
	if (!whole || !lists_are_sound(area)) {
		area_unref(area);
		return NULL;
	}
	area->probe = module_set_transition(scan->modules, TRANSITION_PROBE);
	if (image)
		area->agent = module_set_resolve_agent(scan->modules, image, header->image_size);
	return area;
}

static ProbeArea *area_for(const AreaScan *scan, const AreaHeader *header)
{
	ProbeArea *known = scan->previous ? areas_find(scan->previous, header->address) : NULL;

	return known && memcmp(&known->header, header, sizeof *header) == 0
	           ? g_atomic_rc_box_acquire(known)
	           : area_read(scan, header);
}

/* Adds the area at a candidate, and those that follow it before the `next`. Returns where they end.
 */
static uint64_t add_adjacent_areas(const AreaScan *scan, AreaCandidate at, uint64_t next)
{
	while (header_is_sound(&at)) {
		ProbeArea *area = area_for(scan, &at.header);
		if (!area)
			break;
		g_ptr_array_add(scan->found, area);
		at.address += at.header.size;
		if (at.address == at.limit || at.address == next ||
		    !memory_read_all(scan->tid, at.address, &at.header, sizeof at.header))
			break;
	}
	return at.address;
}

/* The kernel merges like mappings that touch, so a known area may no longer start one. */
static GArray *list_candidates(const GArray *lines, const GPtrArray *previous)
{
	GArray *candidates = g_array_new(FALSE, FALSE, sizeof(AreaCandidate));
	guint next = 0;

	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (!line->executable || !line->readable || line->inode != 0 ||
		    g_str_has_prefix(line->path, "[v"))
			continue;
		AreaCandidate candidate = { .address = line->start, .limit = line->end };
		g_array_append_val(candidates, candidate);
		for (; previous && next < previous->len; next++) {
			candidate.address = ((const ProbeArea *)previous->pdata[next])->header.address;
			if (candidate.address >= line->end)
				break;
			if (candidate.address > line->start)
				g_array_append_val(candidates, candidate);
		}
	}
	return candidates;
}

/* A JIT can have thousands of mappings, so one system call serves many. The call stops at the first
 * unmapped one, whose header stays blank. */
static void read_headers(pid_t tid, GArray *candidates)
{
	struct iovec local[IOV_MAX], remote[IOV_MAX];

	for (size_t done = 0; done < candidates->len;) {
		size_t count = MIN(candidates->len - done, IOV_MAX);
		for (size_t i = 0; i < count; i++) {
			AreaCandidate *candidate = &g_array_index(candidates, AreaCandidate, done + i);
			local[i] = (struct iovec){ &candidate->header, sizeof(AreaHeader) };
			remote[i] = (struct iovec){ (void *)(uintptr_t)candidate->address, sizeof(AreaHeader) };
		}
		ssize_t bytes = process_vm_readv(tid, local, count, remote, count, 0);
		if (bytes < 0 && errno != EFAULT)
			return;
		done += MIN((size_t)MAX(bytes, 0) / sizeof(AreaHeader) + 1, count);
	}
}

GPtrArray *areas_read(ModuleSet *modules, pid_t tid, const GArray *lines, const GPtrArray *previous)
{
	AreaScan scan = { modules, tid, previous, g_ptr_array_new_with_free_func(area_unref) };
	g_autoptr(GArray) candidates = list_candidates(lines, previous);
	uint64_t reached = 0;

	read_headers(tid, candidates);
	for (guint i = 0; i < candidates->len; i++) {
		const AreaCandidate *at = &g_array_index(candidates, AreaCandidate, i);
		if (at->address >= reached)
			reached = add_adjacent_areas(&scan, *at, i + 1 < candidates->len ? at[1].address : 0);
	}
	return scan.found;
}

static int compare_with_area(const void *key, const void *element)
{
	const AreaHeader *header = &(*(ProbeArea *const *)element)->header;
	uint64_t address = *(const uint64_t *)key;

	return address < header->address ? -1 : address - header->address >= header->size;
}

ProbeArea *areas_find(const GPtrArray *areas, uint64_t address)
{
	if (areas->len == 0)
		return NULL;
	ProbeArea **found =
	    bsearch(&address, areas->pdata, areas->len, sizeof(void *), compare_with_area);

	return found ? *found : NULL;
}

const AreaMark *area_find_mark(const ProbeArea *area, uint64_t address)
{
	uint64_t offset = address - area->header.address;

	return offset < area->header.size
	           ? area_marks_find(area->marks, area->header.mark_count, offset)
	           : NULL;
}

uint64_t area_find_copy(const ProbeArea *area, uint64_t original)
{
	for (uint32_t i = 0; i < area->header.mark_count; i++)
		if (area->marks[i].kind == MARK_COPY && area->marks[i].original == original)
			return area->header.address + area->marks[i].offset;
	return 0;
}

const AreaPatch *area_find_patch(const ProbeArea *area, uint64_t address)
{
	size_t count = area->header.patch_count;

	return count
	           ? bsearch(&address, area->patches, count, sizeof(AreaPatch), address_search_compare)
	           : NULL;
}

/* The index of the first patch that ends after `address`. */
static uint32_t first_patch_after(const ProbeArea *area, uint64_t address)
{
	uint32_t low = 0, high = area->header.patch_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (area->patches[middle].address + area->patches[middle].size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* This goes byte by byte, since a jump may lie across either end. */
void areas_undo_patches(const GPtrArray *areas, uint64_t address, uint8_t *bytes, size_t size)
{
	for (guint i = 0; i < areas->len; i++) {
		const ProbeArea *area = areas->pdata[i];

		for (uint32_t k = first_patch_after(area, address);
		     k < area->header.patch_count && area->patches[k].address < address + size; k++) {
			const AreaPatch *patch = &area->patches[k];
			for (uint64_t byte = 0, at = patch->address - address; byte < patch->size; byte++, at++)
				if (at < size && bytes[at] == patch->after[byte])
					bytes[at] = patch->before[byte];
		}
	}
}
