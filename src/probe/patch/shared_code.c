#include "probe/patch/shared_code.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "module/address_search.h"
#include "os/pagemap.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* smaps is slow, so it is read only for a mapping that looks the part. */
static bool is_hugetlb(pid_t tid, const MapsLine *line)
{
	if (line->inode == 0 || (line->start | line->end) % HUGE_PAGE_BYTES != 0)
		return false;
	g_autofree char *text = procfs_read(NULL, "/proc/%d/smaps", tid);
	g_autofree char *range =
	    g_strdup_printf("%08" PRIx64 "-%08" PRIx64 " ", line->start, line->end);
	const char *entry = text ? strstr(text, range) : NULL;
	const char *flags = entry ? strstr(entry, "\nVmFlags:") : NULL;

	return !flags || g_strstr_len(flags, (gssize)strcspn(flags + 1, "\n") + 1, " ht");
}

GArray *shared_code_list(const StopWorld *world)
{
	pid_t tid = hooks_any_thread(hooks_session(world), world->pid);
	g_autofree char *text = maps_text(tid);
	GArray *lines = maps_parse(text);
	guint kept = 0;

	for (guint i = 0; i < lines->len; i++) {
		MapsLine line = g_array_index(lines, MapsLine, i);

		line.path = NULL;
		if (line.executable && (line.shared || is_hugetlb(tid, &line)))
			g_array_index(lines, MapsLine, kept++) = line;
	}
	return g_array_set_size(lines, kept);
}

bool shared_code_overlaps(const GArray *shared, uint64_t start, uint64_t size)
{
	const MapsLine *below = address_search_last(shared, start + size - 1);

	return below && below->end > start;
}

static bool is_exclusive(const StopWorld *world, uint64_t address)
{
	uint64_t flags = 0;

	return pagemap_read(hooks_any_thread(hooks_session(world), world->pid), address, &flags, 1) &&
	       flags & PAGEMAP_EXCLUSIVE;
}

/* Reading a jump also maps its page, without which pagemap would know nothing of it. */
static bool has_only_exclusive_jumps(const StopWorld *world, const MapsLine *line,
                                     const GPtrArray *areas)
{
	uint64_t checked_page = 0;

	for (guint i = 0; i < areas->len; i++) {
		const ProbeArea *area = areas->pdata[i];

		for (const AreaPatch *patch = area->patches;
		     patch < area->patches + area->header.patch_count; patch++) {
			uint8_t bytes[PATCH_BYTES_MAX];
			if (patch->address < line->start || patch->address >= line->end ||
			    patch->address / PAGE_BYTES == checked_page ||
			    !stop_world_read(world, patch->address, bytes, patch->size) ||
			    memcmp(bytes, patch->after, patch->size) != 0)
				continue;
			if (!is_exclusive(world, patch->address))
				return false;
			checked_page = patch->address / PAGE_BYTES;
		}
	}
	return checked_page != 0;
}

static bool set_writable(StopWorld *world, const MapsLine *line, bool is_writable)
{
	AddressSpace space;
	int protection = PROT_EXEC | (line->readable ? PROT_READ : 0) | (is_writable ? PROT_WRITE : 0);

	return line->writable ||
	       (address_space_open(&space, world, false, NULL) &&
	        address_space_protect(&space, (AreaExtent){ line->start, line->end - line->start },
	                              protection));
}

GArray *shared_code_unprotect(StopWorld *world, GArray *shared, const GPtrArray *areas)
{
	GArray *unprotected = g_array_new(FALSE, FALSE, sizeof(MapsLine));

	for (guint i = shared->len; i-- > 0;) {
		const MapsLine *line = &g_array_index(shared, MapsLine, i);
		if (has_only_exclusive_jumps(world, line, areas) && set_writable(world, line, true)) {
			g_array_append_vals(unprotected, line, 1);
			g_array_remove_index(shared, i);
		}
	}
	return unprotected;
}

void shared_code_protect(StopWorld *world, const GArray *unprotected)
{
	for (guint i = 0; i < unprotected->len; i++)
		set_writable(world, &g_array_index(unprotected, MapsLine, i), false);
}
