/* Small profiles that grow at random, with recursion, inlining, layers and unnamed locations. */
#pragma once

#include "profile/line_map.h"

static inline uint32_t pick(GRand *rand, uint32_t count)
{
	return (uint32_t)g_rand_int_range(rand, 0, (int32_t)count);
}

/* Code with random bytes, lines and inlined calls, at about the addresses of the locations. */
static inline void grow_code(Profile *profile, GRand *rand, uint32_t function)
{
	uint8_t data[8];
	g_autoptr(LineMap) map = line_map_new();
	uint32_t files = profile->files->len;

	for (size_t i = 0; i < sizeof data; i++)
		data[i] = (uint8_t)pick(rand, 256);
	for (uint32_t i = 0; i < 3; i++) {
		const ProfileFunction *inlined = profile_function(profile, pick(rand, function));
		LineCall call = { pick(rand, i + 1), pick(rand, files), pick(rand, 3),
			              inlined->name,     inlined->file,     inlined->line };
		LineSpan span = { 1 + pick(rand, 2), pick(rand, 4), pick(rand, files), pick(rand, 3) };
		g_array_append_val(map->calls, call);
		g_array_append_val(map->spans, span);
	}
	g_autoptr(GBytes) bytes = g_bytes_new(data, sizeof data);
	g_autoptr(GBytes) lines = pick(rand, 4) ? line_map_encode(map) : NULL;
	ProfileCode code = { function, UINT64_MAX - sizeof data * (1 + function % 3), bytes, lines,
		                 NO_MODULE };

	profile_add_code(profile, &code);
	profile_append(profile, TABLE_LABELS,
	               &(ProfileLabel){ code.address, sizeof data,
	                                profile_function(profile, function)->module, "label",
	                                pick(rand, 2) ? ".cold" : "" },
	               1);
}

static inline void grow_symbols(Profile *profile, GRand *rand)
{
	char name[32];

	g_snprintf(name, sizeof name, "/lib/\xff%u", profile->modules->len);
	uint32_t module = profile_add_module(profile, name, "0123abcd");
	uint32_t file = profile_intern_file(profile, name);
	g_autoptr(GBytes) bytes = g_bytes_new(name, pick(rand, 7));
	if (pick(rand, 3))
		profile_file(profile, file)->text = g_bytes_ref(bytes);
	profile_file(profile, file)->stale = pick(rand, 2);
	profile_intern_wait(profile, "read", name);
	uint32_t mutex = profile_add_wait(profile, &(ProfileWait){ FUTEX_CALL, "0x10", .pid = 7 });
	profile_intern_hold(profile, pick(rand, profile->holds->len), mutex);
	profile_wait(profile, mutex)->role = ROLE_MUTEX;
	profile_wait(profile, 1 + pick(rand, mutex))->symbol = profile_string(profile, name);
	profile_add_note(profile, name);
	for (int i = 0; i < 3; i++) {
		g_snprintf(name, sizeof name, "f%u", profile->functions->len);
		uint32_t function = profile_intern_function(
		    profile, &(ProfileFunction){ name, module, file, pick(rand, 9) });
		grow_code(profile, rand, function);
	}
	profile_module(profile, 1 + pick(rand, module))->symbols = profile_string(profile, name);
	profile->revision++;
}

static inline void grow_stacks(Profile *profile, GRand *rand)
{
	for (int i = 0; i < 5; i++)
		profile_intern_location(profile, pick(rand, profile->modules->len),
		                        UINT64_MAX - profile->locations->len);
	for (uint32_t id = 1; id < profile->locations->len - 2; id++) {
		ProfileFrame frames[3];
		for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
			frames[i] = (ProfileFrame){ 2 + pick(rand, profile->functions->len - 2),
				                        pick(rand, profile->files->len), pick(rand, 3) };
		if (profile_location(profile, id)->frame_count == 0)
			profile_name_location(profile, id, frames, 1 + pick(rand, 3));
	}
	profile_intern_stack(profile, STACK_EMPTY, LOCATION_INCOMPLETE);
	for (int i = 0; i < 20; i++)
		profile_intern_stack(profile, pick(rand, profile->stacks->len),
		                     1 + pick(rand, profile->locations->len - 1));
}

/* Gives the stacks layers at random. Most are then shown as others are. */
static inline void random_profile_add_layers(Profile *profile, GRand *rand)
{
	for (uint32_t id = 1; id < profile->stacks->len; id++)
		if (profile_stack(profile, id)->location != LOCATION_INCOMPLETE)
			profile_stack(profile, id)->layer = (Layer)pick(rand, LAYER_COUNT);
}

/* New probes, more of the old ones' figures, and spans. */
static inline void random_profile_grow_probes(Profile *profile, GRand *rand)
{
	for (int i = 0; i < 3; i++) {
		const ProfileFunction *function =
		    profile_function(profile, pick(rand, profile->functions->len));
		uint32_t id = profile_add_probe(profile, function->name, function->module,
		                                UINT64_MAX - profile->probes->len);
		ProfileVisits visits = { id, pick(rand, profile->files->len), pick(rand, 3), 0, 0 };

		profile_probe(profile, id)->asked = PROBE_COUNTS | pick(rand, 16);
		profile_probe(profile, id)->inlined = pick(rand, 2);
		g_array_append_val(profile->visits, visits);
	}
	for (int i = 0; i < 4; i++) {
		uint32_t id = pick(rand, profile->probes->len),
		         thread = pick(rand, profile->threads->len + 1);
		ProfileProbe *probe = profile_probe(profile, id);
		int64_t ns = (int64_t)pick(rand, 50) - 10, low_ns = MAX(ns, 0) / 8 * 8;
		ProfileSpan span = { ns * 100, pick(rand, 5000), id, thread ? thread - 1 : NO_THREAD,
			                 (SpanKind)pick(rand, SPAN_KIND_COUNT) };

		probe->location = pick(rand, profile->locations->len);
		probe->done = probe->asked;
		probe->reason = profile_string(profile, pick(rand, 2) ? "\xff" : "");
		probe->active = pick(rand, 2);
		probe->partial = pick(rand, 4) == 0;
		probe->calls += 1 + pick(rand, 3);
		probe->gap_calls = probe->calls / 2;
		profile_probe_add_timing(probe,
		                         &(ProfileTiming){ 1, pick(rand, 2), ns, ns - 1, ns - 2, ns, ns });
		profile_probe_add_bin(probe, (ProfileBin){ low_ns, low_ns + 8, 1 });
		profile_visits(profile, id)->count += pick(rand, 9);
		profile_visits(profile, id)->gap_count = profile_visits(profile, id)->count / 2;
		g_array_append_val(profile->spans, span);
	}
}

/* Allocations, heap sites, events and gauges. The estimates are exact if `alloc_interval` is 0. */
static inline void random_profile_grow_tracks(Profile *profile, GRand *rand)
{
	ProfileCounters *counters = &profile->counters;

	counters->tracks = TRACKS_ALLOCATIONS | TRACKS_FREES | metrics[METRIC_PAGE_FAULTS].tracks |
	                   metrics[METRIC_CYCLES].tracks;
	for (int i = 0; i < 30; i++) {
		uint32_t thread = pick(rand, profile->threads->len),
		         stack = 1 + pick(rand, profile->stacks->len - 1);
		uint32_t size = pick(rand, 300), count = 1 + pick(rand, 3),
		         size_class = size ? g_bit_storage(size) : 0;
		uint32_t blocks = count * (counters->alloc_interval ? 1 + pick(rand, 9) : 1);
		double estimate =
		    blocks * (counters->alloc_interval ? g_rand_double_range(rand, 1, 1.5) : 1);
		int64_t time_ns = pick(rand, (uint32_t)counters->duration_ns),
		        bytes = (int64_t)blocks * size;
		ProfileAllocation allocation = {
			time_ns,    estimate * size,
			estimate,   count,
			thread,     stack,
			size_class, profile_string(profile, i % 3 ? "" : i % 2 ? "String" : "Vector{Int64}")
		};
		ProfileHeapSite site = { thread,   stack, estimate * size, estimate, estimate * size,
			                     estimate, count, count,           count };
		ProfileEvent event = {
			time_ns, blocks, count,
			thread,  stack,  pick(rand, 2) ? METRIC_CYCLES : METRIC_PAGE_FAULTS
		};
		ProfileGauge gauge = { counters->duration_ns++, pick(rand, 5000),
			                   (GaugeKind)pick(rand, GAUGE_KIND_COUNT) };

		g_array_append_val(profile->allocations, allocation);
		g_array_append_val(profile->heap_sites, site);
		g_array_append_val(profile->events, event);
		g_array_append_val(profile->gauges, gauge);
		profile->sizes[size_class].bytes += bytes;
		profile->sizes[size_class].blocks += blocks;
		counters->live_bytes = counters->peak_bytes += bytes;
		counters->live_blocks = counters->short_lived += blocks;
	}
}

/* Leaves a gap after each row, so that the writer joins none. */
static inline void random_profile_grow(Profile *profile, GRand *rand)
{
	grow_symbols(profile, rand);
	grow_stacks(profile, rand);
	profile_add_thread(profile, profile_add_process(profile, 7, "p", "p -x"),
	                   100 + (int32_t)profile->threads->len, "worker");
	profile_thread(profile, pick(rand, profile->threads->len))->name =
	    profile_string(profile, "renamed");
	for (int i = 0; i < 40; i++) {
		ProfileSample sample = {
			.time_ns = profile->counters.duration_ns,
			.wall_ns = 1 + pick(rand, 1000),
			.count = pick(rand, 4),
			.thread = pick(rand, profile->threads->len),
			.stack = 1 + pick(rand, profile->stacks->len - 1),
			.wait = pick(rand, profile->waits->len),
			.state = (ThreadState)pick(rand, STATE_COUNT),
			.holds = pick(rand, profile->holds->len),
		};
		sample.cpu_ns = sample.state == STATE_RUNNING ? 1 + pick(rand, 1000) : 0;
		sample.woke = sample.state == STATE_BLOCKED && sample.count % 2;
		g_array_append_val(profile->samples, sample);
		profile->counters.duration_ns += sample.wall_ns + 1;
	}
	profile->counters.short_transfers++;
	profile->ending = profile_thread(profile, 0)->name;
}

static inline Profile *random_profile_new(GRand *rand)
{
	Profile *profile = profile_new();

	for (uint32_t rounds = 1 + pick(rand, 4); rounds > 0; rounds--)
		random_profile_grow(profile, rand);
	return profile;
}
