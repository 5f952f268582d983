/* Random allocations, frees and execs, saved at random moments, against a plain account of them. */
#include "record/heap_log.h"

#include <string.h>
#include <unistd.h>

#include "agent/shm_heap.h"
#include "profile/file/reader.h"
#include "profile/file/writer.h"

enum { SITES = 12, ADDRESSES = 40, PID = 7 };

typedef struct {
	int64_t bytes, blocks, live_bytes, peak_bytes, short_lived;
} Sums;

typedef struct {
	Sums sites[SITES];
	struct {
		int64_t size; /* 0 while it is free */
		uint32_t site;
	} blocks[ADDRESSES + 1];
	int64_t live_bytes, peak_bytes;
	uint64_t newest;
} Account;

static uint32_t below(GRand *random, int32_t bound)
{
	return (uint32_t)g_rand_int_range(random, 0, bound);
}

static HeapEvent allocate(Account *account, uint64_t address, uint32_t site, int64_t size)
{
	account->blocks[address].size = size;
	account->blocks[address].site = site;
	account->newest = address;
	account->sites[site].bytes += size;
	account->sites[site].blocks++;
	account->sites[site].live_bytes += size;
	account->live_bytes += size;
	for (size_t i = 0; account->live_bytes > account->peak_bytes && i < SITES; i++)
		account->sites[i].peak_bytes = account->sites[i].live_bytes;
	account->peak_bytes = MAX(account->peak_bytes, account->live_bytes);
	return (HeapEvent){ 0, { address }, size, 1, site, PID, .kind = HEAP_ALLOCATED };
}

static HeapEvent release(Account *account, uint64_t address)
{
	Sums *site = &account->sites[account->blocks[address].site];

	site->live_bytes -= account->blocks[address].size;
	site->short_lived += address == account->newest;
	account->live_bytes -= account->blocks[address].size;
	account->blocks[address].size = 0;
	return (HeapEvent){ .address = address, .pid = PID, .kind = HEAP_FREED };
}

/* An exec takes all the blocks with it. */
static HeapEvent replace_program(Account *account)
{
	memset(account->blocks, 0, sizeof account->blocks);
	for (size_t i = 0; i < SITES; i++)
		account->sites[i].live_bytes = 0;
	account->live_bytes = 0;
	return (HeapEvent){ .pid = PID, .kind = HEAP_REPLACED };
}

static void add_batch(HeapLog *log, Account *account, const StackIds *ids, GRand *random)
{
	Readings *readings = readings_new();

	for (uint32_t count = below(random, 30); count > 0; count--) {
		uint64_t address = 1 + below(random, ADDRESSES);
		HeapEvent event = below(random, 100) == 0 ? replace_program(account)
		                  : account->blocks[address].size
		                      ? release(account, address)
		                      : allocate(account, address, below(random, SITES),
		                                 1 + (int64_t)below(random, 1 << below(random, 12)));

		g_array_append_val(readings->heap_events, event);
	}
	heap_log_add(log, readings, ids, 0);
	readings_free(readings);
}

/* Site n has stack n + 1. */
static void assert_file_agrees(const char *path, const Account *account)
{
	g_autoptr(Profile) profile = profile_read(path, NULL);
	Sums found[SITES] = { 0 };

	g_assert_nonnull(profile);
	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *row = profile_allocation(profile, i);

		found[row->stack - 1].bytes += (int64_t)row->bytes;
		found[row->stack - 1].blocks += row->count;
	}
	for (uint32_t i = 0; i < profile->heap_sites->len; i++) {
		const ProfileHeapSite *site = profile_heap_site(profile, i);

		found[site->stack - 1].live_bytes += (int64_t)site->live_bytes;
		found[site->stack - 1].peak_bytes += (int64_t)site->peak_bytes;
		found[site->stack - 1].short_lived += (int64_t)site->short_lived;
	}
	g_assert_true(memcmp(found, account->sites, sizeof found) == 0);
	g_assert_cmpint(profile->counters.live_bytes, ==, account->live_bytes);
	g_assert_cmpint(profile->counters.peak_bytes, ==, account->peak_bytes);
	g_assert_cmpint(profile->counters.live_bytes, <=, profile->counters.peak_bytes);
	g_assert_cmpint(profile->counters.alloc_interval, ==, 0);
}

static void record(const char *path, GRand *random)
{
	g_autoptr(Profile) profile = profile_new();
	ProfileWriter *writer = profile_writer_new(path, NULL);
	HeapLog *log = heap_log_new(&(HeapOptions){ true, true, 4096, true });
	uint32_t thread =
	    profile_add_thread(profile, profile_add_process(profile, PID, "p", "p"), PID, "p");
	Account account = { 0 };
	StackIds ids[SITES];

	for (uint32_t i = 0; i < SITES; i++)
		ids[i] = (StackIds){ thread, profile_intern_stack(profile, i, LOCATION_INCOMPLETE) };
	profile->counters.interval_ns = 1;
	heap_log_begin(log, profile);
	for (int batch = 1; batch <= 20; batch++) {
		add_batch(log, &account, ids, random);
		if (batch % 5 == 0) {
			heap_log_publish(log);
			g_assert_true(profile_writer_save(writer, profile, true, NULL));
		}
	}
	heap_log_free(log);
	profile_writer_free(writer);
	assert_file_agrees(path, &account);
}

static void test_file_agrees_with_a_plain_account(void)
{
	g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(directory, "heap.cgp", NULL);

	for (uint32_t seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);

		record(path, random);
		unlink(path);
	}
	rmdir(directory);
}

/* Threads' blocks whose types come later, never, or at once. Each type has a size of its own. */
static void test_late_types_reach_their_blocks(void)
{
	enum { THREADS = 3, TYPES = 3, BATCHES = 300 };
	static const char *const names[TYPES] = { TYPE_UNKNOWN, "String", "Int64" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Profile) profile = profile_new();
	HeapLog *log = heap_log_new(&(HeapOptions){ true, true, 0, false });
	uint32_t owed[THREADS] = { 0 }, blocks = 0;

	heap_log_begin(log, profile);
	for (int batch = 0; batch < BATCHES; batch++) {
		Readings *readings = readings_new();
		bool is_last = batch >= BATCHES - THREADS;
		uint16_t slot = (uint16_t)(is_last ? (uint32_t)batch % THREADS : below(random, THREADS));
		uint32_t type = below(random, TYPES);
		bool is_late = below(random, 2);
		HeapEvent typed = { .type = names[owed[slot]], .slot = slot, .kind = HEAP_GC_TYPE };
		HeapEvent block = { .type = is_late ? NULL : names[type],
			                .size = type + 1,
			                .blocks = 1,
			                .slot = slot,
			                .kind = HEAP_GC_ALLOCATED };

		if (owed[slot])
			g_array_append_val(readings->heap_events, typed);
		owed[slot] = is_late && !is_last ? type : 0;
		block.size = is_late && !owed[slot] ? 1 : block.size;
		g_array_append_val(readings->heap_events, block);
		heap_log_add(log, readings, &(StackIds){ 0, 1 }, 0);
		readings_free(readings);
	}
	heap_log_end(log);
	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *row = profile_allocation(profile, i);

		g_assert_cmpstr(row->type, ==, names[(int)(row->bytes / row->blocks) - 1]);
		blocks += row->count;
	}
	g_assert_cmpuint(blocks, ==, BATCHES);
	g_assert_cmpint(profile->counters.peak_bytes, ==, 0);
	heap_log_free(log);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/heap_log/account", test_file_agrees_with_a_plain_account);
	g_test_add_func("/heap_log/late-types", test_late_types_reach_their_blocks);
	return g_test_run();
}
