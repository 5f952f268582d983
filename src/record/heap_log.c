#include "record/heap_log.h"

#include "agent/shm.h"
#include "os/clock.h"

#define GAUGE_PERIOD (10 * MILLISECOND)

G_STATIC_ASSERT((int)SIZE_CLASSES == ALLOCATION_CLASSES);

/* Estimated bytes, and the recorded blocks behind them. */
typedef struct {
	double bytes;
	uint32_t count;
} LiveAmount;

typedef struct {
	uint64_t key; /* the site's thread and stack */
	ProfileHeapSite entry;
	LiveAmount now;     /* without the blocks of processes that have ended */
	LiveAmount at_peak; /* brought up to date only when `now` is about to change */
	uint64_t peak_number;
	uint32_t published; /* 1 more than its place among the profile's sites, which it keeps */
} AllocationSite;

typedef struct {
	int64_t size;
	double blocks;        /* that this sampled block stands for */
	AllocationSite *site; /* NULL if it has no stack */
	uint16_t header;
} HeapBlock;

/* A thread's last allocation and free. */
typedef struct {
	uint64_t allocated, freed; /* addresses, or 0 */
	HeapBlock freed_block;
	bool knew_freed, was_short_lived;
} RecentBlocks;

typedef struct {
	GHashTable *blocks;  /* by address */
	GHashTable *wrapped; /* the addresses of blocks that have a header, by that of the header */
	GArray *threads;     /* RecentBlocks, by slot */
} Heap;

/* A garbage collector's block whose type is yet to come. */
typedef struct {
	const AllocationSite *site;
	HeapEvent event;
} UntypedBlock;

struct HeapLog {
	HeapOptions options;
	Profile *profile;
	GPtrArray *sites;
	GHashTable *site_index; /* by key */
	GHashTable *heaps;      /* by pid */
	int64_t bytes_now;
	GHashTable *untyped;  /* UntypedBlock, by thread */
	uint64_t peak_number; /* how often there has been a new peak */
	int64_t time_ns, gauged_ns, gauged_bytes;
};

static void heap_free(void *data)
{
	Heap *heap = data;

	g_hash_table_unref(heap->blocks);
	g_hash_table_unref(heap->wrapped);
	g_array_unref(heap->threads);
	g_free(heap);
}

HeapLog *heap_log_new(const HeapOptions *options)
{
	HeapLog *log = g_new(HeapLog, 1);

	*log = (HeapLog){ *options,
		              NULL,
		              g_ptr_array_new_with_free_func(g_free),
		              g_hash_table_new(g_int64_hash, g_int64_equal),
		              .heaps = g_hash_table_new_full(NULL, NULL, NULL, heap_free),
		              .untyped = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return log;
}

void heap_log_free(HeapLog *log)
{
	g_hash_table_unref(log->heaps);
	g_hash_table_unref(log->untyped);
	g_hash_table_unref(log->site_index);
	g_ptr_array_unref(log->sites);
	g_free(log);
}

void heap_log_begin(HeapLog *log, Profile *profile)
{
	g_hash_table_remove_all(log->heaps);
	g_hash_table_remove_all(log->untyped);
	g_hash_table_remove_all(log->site_index);
	g_ptr_array_set_size(log->sites, 0);
	*log = (HeapLog){ log->options,        profile,
		              log->sites,          log->site_index,
		              .heaps = log->heaps, .untyped = log->untyped };
	if (!log->options.is_on)
		return;
	profile->counters.tracks |= TRACKS_ALLOCATIONS | (log->options.tracks_frees ? TRACKS_FREES : 0);
	if (!log->options.tracks_frees) /* which shows every block, and so whether any lacks a stack */
		profile->counters.alloc_interval = log->options.interval;
}

static AllocationSite *site_of(HeapLog *log, StackIds ids)
{
	/* The thread is spread out, since the hash is of the two halves together. */
	uint64_t key = (uint64_t)(ids.thread * UINT32_C(0x9e3779b1)) << 32 | ids.stack;
	AllocationSite *site = g_hash_table_lookup(log->site_index, &key);

	if (!site) {
		site = g_new(AllocationSite, 1);
		*site = (AllocationSite){ key,
			                      { ids.thread, .stack = ids.stack },
			                      .peak_number = log->peak_number };
		g_ptr_array_add(log->sites, site);
		g_hash_table_add(log->site_index, site);
	}
	return site;
}

/* A batch makes one row for each site, class and type. `made` has their places. */
static void add_row(const HeapLog *log, const AllocationSite *site, const HeapEvent *event,
                    const char *type, GHashTable *made)
{
	GArray *rows = log->profile->allocations;
	uint32_t size_class = heap_class((uint64_t)event->size);
	ProfileAllocation fresh = { log->time_ns, .thread = site->entry.thread,
		                        .stack = site->entry.stack, .size_class = size_class,
		                        .type = type };
	uint32_t place = key_table_intern(
	    made, (Key){ { (uintptr_t)site, size_class, (uintptr_t)type } }, rows->len);

	if (place == rows->len)
		profile_append(log->profile, TABLE_ALLOCATIONS, &fresh, 1);
	ProfileAllocation *row = profile_allocation(log->profile, place);

	row->bytes += event->blocks * (double)event->size;
	row->blocks += event->blocks;
	row->count++;
}

/* A block whose type is pending gets its row at its thread's next event of these kinds. */
static void add_gc_event(const HeapLog *log, const AllocationSite *site, const HeapEvent *event,
                         GHashTable *made)
{
	void *thread = GSIZE_TO_POINTER((size_t)event->pid << 16 | event->slot);
	const UntypedBlock *earlier = g_hash_table_lookup(log->untyped, thread);

	if (earlier)
		add_row(log, earlier->site, &earlier->event,
		        event->kind == HEAP_GC_TYPE && event->type ? event->type : TYPE_UNKNOWN, made);
	g_hash_table_remove(log->untyped, thread);
	if (site && event->type)
		add_row(log, site, event, event->type, made);
	else if (site)
		g_hash_table_insert(log->untyped, thread,
		                    g_memdup2(&(UntypedBlock){ site, *event }, sizeof(UntypedBlock)));
}

static void note_peak(const HeapLog *log, AllocationSite *site)
{
	if (site->peak_number != log->peak_number)
		site->at_peak = site->now;
	site->peak_number = log->peak_number;
}

/* In these two, `sign` is 1 as a block comes and -1 as it goes. */
static void change_now(HeapLog *log, const HeapBlock *block, int sign)
{
	ProfileCounters *counters = &log->profile->counters;
	AllocationSite *site = block->site;

	if (site) {
		note_peak(log, site);
		site->now.count += (uint32_t)sign;
		site->now.bytes += sign * block->blocks * (double)block->size;
	}
	log->bytes_now += sign * block->size;
	if (log->bytes_now > counters->peak_bytes) {
		counters->peak_bytes = log->bytes_now;
		counters->peak_ns = log->time_ns;
		log->peak_number++;
	}
}

static void change_live(const HeapLog *log, const HeapBlock *block, int sign)
{
	log->profile->counters.live_bytes += sign * block->size;
	log->profile->counters.live_blocks += sign;
	if (block->site) {
		block->site->entry.live_bytes += sign * block->blocks * (double)block->size;
		block->site->entry.live_blocks += sign * block->blocks;
		block->site->entry.live_count += (uint32_t)sign;
	}
}

static Heap *heap_of(const HeapLog *log, pid_t pid)
{
	Heap *heap = g_hash_table_lookup(log->heaps, GINT_TO_POINTER(pid));

	if (!heap) {
		heap = g_new(Heap, 1);
		*heap =
		    (Heap){ g_hash_table_new_full(NULL, NULL, NULL, g_free), g_hash_table_new(NULL, NULL),
			        g_array_new(FALSE, TRUE, sizeof(RecentBlocks)) };
		g_hash_table_insert(log->heaps, GINT_TO_POINTER(pid), heap);
	}
	return heap;
}

static bool take_block(HeapLog *log, const Heap *heap, uint64_t address, HeapBlock *taken)
{
	void *block = NULL;

	if (!g_hash_table_steal_extended(heap->blocks, GSIZE_TO_POINTER(address), NULL, &block))
		return false;
	*taken = *(HeapBlock *)block;
	g_free(block);
	if (taken->header)
		g_hash_table_remove(heap->wrapped, GSIZE_TO_POINTER(address - taken->header));
	change_now(log, taken, -1);
	change_live(log, taken, -1);
	return true;
}

/* An address that is given out again was freed in a way that has no probe. */
static void put_block(HeapLog *log, const Heap *heap, uint64_t address, const HeapBlock *block)
{
	log->profile->counters.frees += take_block(log, heap, address, &(HeapBlock){ 0 });
	g_hash_table_insert(heap->blocks, GSIZE_TO_POINTER(address), g_memdup2(block, sizeof *block));
	if (block->header)
		g_hash_table_insert(heap->wrapped, GSIZE_TO_POINTER(address - block->header),
		                    GSIZE_TO_POINTER(address));
	change_now(log, block, 1);
	change_live(log, block, 1);
}

/* `sign` is -1 to take a thread's last free back. */
static void count_free(const HeapLog *log, const RecentBlocks *recent, int sign)
{
	ProfileCounters *counters = &log->profile->counters;
	AllocationSite *site = recent->freed_block.site;

	*(recent->knew_freed ? &counters->frees : &counters->foreign_frees) += sign;
	if (!recent->was_short_lived)
		return;
	counters->short_lived += sign;
	if (site) {
		site->entry.short_lived += sign * recent->freed_block.blocks;
		site->entry.short_count += (uint32_t)sign;
	}
}

/* `delete` calls `free`, so one block may be announced twice in a row. If `new` adds a header,
 * the two addresses differ; and either operator may have been inlined, so that it is not seen. */
static void free_block(HeapLog *log, const Heap *heap, RecentBlocks *recent, uint64_t address)
{
	HeapBlock block = { 0 };
	bool is_known = take_block(log, heap, address, &block);
	uint64_t wrapped =
	    is_known ? 0
	             : GPOINTER_TO_SIZE(g_hash_table_lookup(heap->wrapped, GSIZE_TO_POINTER(address)));

	if (wrapped)
		is_known = take_block(log, heap, address = wrapped, &block);
	if (!is_known &&
	    (address == recent->freed || address == recent->freed - recent->freed_block.header))
		return;
	if (is_known && !recent->knew_freed && recent->freed > address &&
	    recent->freed - address <= (uint64_t)MIN(block.size, HEAP_HEADER_MAX))
		count_free(log, recent, -1);
	*recent = (RecentBlocks){ address == recent->allocated ? 0 : recent->allocated, address, block,
		                      is_known, is_known && address == recent->allocated };
	count_free(log, recent, 1);
}

static void follow_block(HeapLog *log, const HeapEvent *event, AllocationSite *site)
{
	const Heap *heap = heap_of(log, event->pid);

	if (heap->threads->len <= event->slot)
		g_array_set_size(heap->threads, event->slot + 1U);
	RecentBlocks *recent = &g_array_index(heap->threads, RecentBlocks, event->slot);

	if (event->kind == HEAP_FREED) {
		free_block(log, heap, recent, event->address);
	} else if (event->kind == HEAP_ALLOCATED) {
		put_block(log, heap, event->address,
		          &(HeapBlock){ event->size, event->blocks, site, event->header });
		*recent = (RecentBlocks){ .allocated = event->address };
	} else if (event->address == recent->freed) {
		count_free(log, recent, -1);
		if (recent->knew_freed)
			put_block(log, heap, event->address, &recent->freed_block);
		*recent = (RecentBlocks){ .allocated = recent->was_short_lived ? event->address
			                                                           : recent->allocated };
	}
}

/* What a process had when it exited stays live: it was never freed. But it takes no memory. What it
 * had at an exec is no leak, since a program needs its arguments and environment until then. */
static void drop_blocks(HeapLog *log, const Heap *heap, bool stay_live)
{
	GHashTableIter iterator;
	void *block;

	g_hash_table_iter_init(&iterator, heap->blocks);
	while (g_hash_table_iter_next(&iterator, NULL, &block)) {
		change_now(log, block, -1);
		if (!stay_live)
			change_live(log, block, -1);
	}
}

static void gauge(HeapLog *log)
{
	ProfileGauge reading = { log->time_ns, log->bytes_now, GAUGE_LIVE };

	if (reading.value != log->gauged_bytes)
		g_array_append_val(log->profile->gauges, reading);
	log->gauged_ns = reading.time_ns;
	log->gauged_bytes = reading.value;
}

static void drop_heaps(HeapLog *log, const HeapEvent *event)
{
	GHashTableIter iterator;
	void *pid, *heap;

	gauge(log);
	g_hash_table_iter_init(&iterator, log->heaps);
	while (g_hash_table_iter_next(&iterator, &pid, &heap)) {
		if (event->kind != HEAP_UNWATCHED && GPOINTER_TO_INT(pid) != event->pid)
			continue;
		drop_blocks(log, heap, event->kind == HEAP_EXITED);
		g_hash_table_iter_remove(&iterator);
	}
}

static void add_totals(Profile *profile, const Readings *readings)
{
	ProfileCounters *counters = &profile->counters;

	for (int i = 0; i < SIZE_CLASSES; i++) {
		profile->sizes[i].bytes += readings->allocated_bytes[i];
		profile->sizes[i].blocks += readings->allocated_blocks[i];
	}
	counters->gc_bytes += readings->gc_bytes;
	counters->gc_blocks += readings->gc_blocks;
	counters->gc_grown_bytes += readings->gc_grown_bytes;
	counters->lost_stacks += readings->lost_stacks;
	counters->heap_gaps += readings->heap_gaps;
	for (guint i = 0; i < readings->uncounted->len; i++)
		counters->heap_gaps += profile_add_uncounted(profile, readings->uncounted->pdata[i]);
}

void heap_log_add(HeapLog *log, const Readings *readings, const StackIds *ids, int64_t origin_ns)
{
	Profile *profile = log->profile;
	g_autoptr(GHashTable) rows = key_table_new();

	for (guint i = 0; i < readings->heap_events->len; i++) {
		const HeapEvent *event = &g_array_index(readings->heap_events, HeapEvent, i);
		AllocationSite *site = event->blocks > 0 ? site_of(log, ids[event->capture]) : NULL;

		if (event->time_ns - origin_ns - log->gauged_ns >= GAUGE_PERIOD)
			gauge(log);
		log->time_ns = MAX(log->time_ns, origin_ns ? event->time_ns - origin_ns : 0);
		if ((event->kind == HEAP_ALLOCATED || site) && event->blocks != 1)
			profile->counters.alloc_interval = log->options.interval;
		if (event->kind == HEAP_GC_ALLOCATED || event->kind == HEAP_GC_TYPE) {
			add_gc_event(log, site, event, rows);
			continue;
		}
		if (site)
			add_row(log, site, event, "", rows);
		if (event->kind > HEAP_KEPT)
			drop_heaps(log, event);
		else if (log->options.tracks_frees)
			follow_block(log, event, site);
	}
	add_totals(profile, readings);
}

void heap_log_end(HeapLog *log)
{
	g_autoptr(GHashTable) rows = key_table_new();
	g_autoptr(GList) blocks = g_hash_table_get_values(log->untyped);

	for (const GList *link = blocks; link; link = link->next) {
		const UntypedBlock *block = link->data;
		add_row(log, block->site, &block->event, TYPE_UNKNOWN, rows);
	}
	g_hash_table_remove_all(log->untyped);
}

/* Sums of estimates that have all been taken away again are not quite 0. */
void heap_log_publish(HeapLog *log)
{
	GArray *entries = log->profile->heap_sites;

	if (g_hash_table_size(log->heaps) > 0)
		gauge(log);
	for (guint i = 0; i < log->sites->len; i++) {
		AllocationSite *site = log->sites->pdata[i];
		ProfileHeapSite *entry = &site->entry;

		note_peak(log, site);
		entry->peak_count = site->at_peak.count;
		entry->peak_bytes = entry->peak_count ? site->at_peak.bytes : 0;
		if (!entry->live_count)
			entry->live_bytes = entry->live_blocks = 0;
		if (site->published)
			*profile_heap_site(log->profile, site->published - 1) = *entry;
		else if (entry->live_count || entry->peak_count || entry->short_count)
			site->published = g_array_append_vals(entries, entry, 1)->len;
	}
}
