#include "unwind/code_sites.h"

#include <string.h>
#include <zlib.h>

#include "arch/code_patterns.h"
#include "arch/code_prologue.h"

enum {
	SITES_MOST = 1 << 15,
	/* To each side of a site: */
	CHECKED_BYTES = 128,
	FUNCTION_BYTES = 1 << 14,
};

struct CodeSites {
	CodeCache *cache;
	GHashTable *interrupted, *in_calls; /* sets of CodeSite, by place */
};

CodeSites *code_sites_new(void)
{
	CodeSites *sites = g_new0(CodeSites, 1);

	sites->cache = code_cache_new();
	sites->interrupted = code_address_set_new();
	sites->in_calls = code_address_set_new();
	return sites;
}

void code_sites_free(CodeSites *sites)
{
	if (!sites)
		return;
	code_cache_free(sites->cache);
	g_hash_table_unref(sites->interrupted);
	g_hash_table_unref(sites->in_calls);
	g_free(sites);
}

void code_sites_trim(CodeSites *sites)
{
	bool has_lost_code = code_cache_trim(sites->cache);

	if (has_lost_code || g_hash_table_size(sites->interrupted) > SITES_MOST)
		g_hash_table_remove_all(sites->interrupted);
	if (has_lost_code || g_hash_table_size(sites->in_calls) > SITES_MOST)
		g_hash_table_remove_all(sites->in_calls);
}

static bool follows_call(const Code *code, uint64_t pc)
{
	size_t offset = pc - code->address, size = MIN(offset, CALL_MAX_BYTES);
	const Code before = { code->bytes + offset - size, size, pc - size };
	uint64_t target = 0;

	return code_ending_call(&before, &target) != CALL_NONE;
}

/* The last copy of a page may be from before its code was written. */
static bool is_blank(const Code *code, uint64_t pc)
{
	enum { REACH_BYTES = 4 };
	if (code->size == 0)
		return true;
	size_t offset = pc - code->address, first = offset - MIN(offset, REACH_BYTES);
	size_t size = MIN(offset + REACH_BYTES, code->size) - first;

	return memcmp(code->bytes + first, code->bytes + first + 1, size - 1) == 0;
}

static CodeSite analyse(CodeSites *sites, const CodeSource *source, CodeAddress place,
                        bool is_in_call)
{
	Code code = code_cache_read(sites->cache, source, place.address, FUNCTION_BYTES).code;
	FrameExit exit = code_frame_exit(&code, place.address, is_in_call);

	return (CodeSite){
		place,
		/* Here, what follows an indirect jump is often data or another function. */
		exit.guesses_jump ? (FrameExit){ EXIT_UNKNOWN } : exit,
		follows_call(&code, place.address),
		.is_replacement = code_is_replacement(&code, place.address),
	};
}

/* Runtimes patch calls and constants all the time, which leaves the frame as it was. */
static bool has_same_frame(const CodeSite *a, const CodeSite *b)
{
	return a->exit.kind == EXIT_RETURNS && b->exit.kind == EXIT_RETURNS &&
	       frame_exit_slot(&a->exit, REGISTER_PC) == frame_exit_slot(&b->exit, REGISTER_PC) &&
	       frame_exit_slot(&a->exit, REGISTER_FP) == frame_exit_slot(&b->exit, REGISTER_FP);
}

/* The site as the code is now, or was at least after the sample. */
static CodeSite *find_current(CodeSites *sites, const CodeSource *source, uint64_t pc,
                              bool is_in_call)
{
	const CodeMapping *mapping = maps_span_find(source->maps, pc);
	if (!mapping || mapping->module->kind != MODULE_GENERATED)
		return NULL;
	CodeAddress place = { mapping->module, pc };
	GHashTable *known = is_in_call ? sites->in_calls : sites->interrupted;
	CodeSite *site = g_hash_table_lookup(known, &place);
	if (site && site->checked_ns >= source->time_ns)
		return site;
	CachedCode near = code_cache_read(sites->cache, source, pc, CHECKED_BYTES);
	if (is_blank(&near.code, pc))
		return NULL;
	uint32_t checksum = (uint32_t)crc32(0, near.code.bytes, (uInt)near.code.size);

	if (!site) {
		site = g_new(CodeSite, 1);
		*site = analyse(sites, source, place, is_in_call);
		g_hash_table_add(known, site);
	} else if (checksum != site->checksum) {
		CodeSite former = *site;
		*site = analyse(sites, source, place, is_in_call);
		site->changed_ns = has_same_frame(site, &former) ? former.changed_ns : near.changed_ns;
	}
	site->checksum = checksum;
	site->checked_ns = near.read_ns;
	return site;
}

CodeSite *code_sites_find(CodeSites *sites, const CodeSource *source, uint64_t pc, bool is_in_call)
{
	CodeSite *site = find_current(sites, source, pc, is_in_call);

	return site && site->changed_ns <= source->time_ns ? site : NULL;
}

void code_sites_look_back(CodeSites *sites, const CodeSource *source, CodeSite *site)
{
	if (site->has_looked_back)
		return;
	uint64_t pc = site->place.address;
	Code code = code_cache_read(sites->cache, source, pc, FUNCTION_BYTES).code;

	site->has_looked_back = true;
	site->fp_offset = code_prologue_fp_offset(&code, pc);
	site->possible_depths = code_possible_depths(&code, pc);
}
