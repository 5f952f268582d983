#include "unwind/code_sites.h"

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
	GHashTable *known; /* a set of CodeSite, by place */
};

CodeSites *code_sites_new(void)
{
	CodeSites *sites = g_new0(CodeSites, 1);

	sites->cache = code_cache_new();
	sites->known = g_hash_table_new_full(code_address_hash, code_address_equal, g_free, NULL);
	return sites;
}

void code_sites_free(CodeSites *sites)
{
	if (!sites)
		return;
	code_cache_free(sites->cache);
	g_hash_table_unref(sites->known);
	g_free(sites);
}

void code_sites_trim(CodeSites *sites)
{
	if (g_hash_table_size(sites->known) > SITES_MOST)
		g_hash_table_remove_all(sites->known);
}

static bool follows_call(const Code *code, uint64_t pc)
{
	size_t offset = pc - code->address, size = MIN(offset, CALL_MAX_BYTES);
	const Code before = { code->bytes + offset - size, size, pc - size };
	uint64_t target = 0;

	return code_ending_call(&before, &target) != CALL_NONE;
}

static CodeSite analyse(CodeSites *sites, const CodeSource *source, CodeAddress place)
{
	Code code = code_cache_read(sites->cache, source, place.address, FUNCTION_BYTES).code;
	bool after_call = follows_call(&code, place.address);

	return (CodeSite){
		place,
		code_frame_exit(&code, place.address, after_call),
		after_call,
		.is_replacement = code_is_replacement(&code, place.address),
	};
}

/* Runtimes patch calls and constants all the time, which leaves the frame as it was. */
static bool has_same_frame(const CodeSite *a, const CodeSite *b)
{
	return a->follows_call == b->follows_call && a->is_replacement == b->is_replacement &&
	       frame_exit_slot(&a->exit, REGISTER_PC) == frame_exit_slot(&b->exit, REGISTER_PC) &&
	       frame_exit_slot(&a->exit, REGISTER_FP) == frame_exit_slot(&b->exit, REGISTER_FP);
}

CodeSite *code_sites_find(CodeSites *sites, const CodeSource *source, uint64_t pc)
{
	const CodeMapping *mapping = maps_span_find(source->maps, pc);
	if (!mapping || mapping->module->kind != MODULE_GENERATED)
		return NULL;
	CodeAddress place = { mapping->module, pc };
	CodeSite *site = g_hash_table_lookup(sites->known, &place);
	if (site && site->checked_ns >= source->time_ns)
		return site;
	CachedCode near = code_cache_read(sites->cache, source, pc, CHECKED_BYTES);
	if (near.code.size == 0)
		return NULL;
	uint32_t checksum = (uint32_t)crc32(0, near.code.bytes, (uInt)near.code.size);

	if (!site) {
		site = g_new(CodeSite, 1);
		*site = analyse(sites, source, place);
		g_hash_table_add(sites->known, site);
	} else if (checksum != site->checksum) {
		CodeSite former = *site;
		*site = analyse(sites, source, place);
		site->changed_ns = has_same_frame(site, &former) ? former.changed_ns : near.changed_ns;
	}
	site->checksum = checksum;
	site->checked_ns = near.read_ns;
	return site;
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
