/* Makes a profile, adds to it and reaches its entries. tables.h has the structs. */
#pragma once

#include "profile/key_table.h"
#include "profile/tables.h"

#define PROFILE_AT(profile, array, type, id) (&g_array_index((profile)->array, type, id))
#define profile_module(profile, id) PROFILE_AT(profile, modules, ProfileModule, id)
#define profile_file(profile, id) PROFILE_AT(profile, files, ProfileFile, id)
#define profile_function(profile, id) PROFILE_AT(profile, functions, ProfileFunction, id)
#define profile_code(profile, id) PROFILE_AT(profile, code, ProfileCode, id)
#define profile_label(profile, id) PROFILE_AT(profile, labels, ProfileLabel, id)
#define profile_frame(profile, id) PROFILE_AT(profile, frames, ProfileFrame, id)
#define profile_location(profile, id) PROFILE_AT(profile, locations, ProfileLocation, id)
#define profile_stack(profile, id) PROFILE_AT(profile, stacks, ProfileStack, id)
#define profile_process(profile, id) PROFILE_AT(profile, processes, ProfileProcess, id)
#define profile_thread(profile, id) PROFILE_AT(profile, threads, ProfileThread, id)
#define profile_wait(profile, id) PROFILE_AT(profile, waits, ProfileWait, id)
#define profile_hold(profile, id) PROFILE_AT(profile, holds, ProfileHold, id)
#define profile_probe(profile, id) PROFILE_AT(profile, probes, ProfileProbe, id)
#define profile_visits(profile, id) PROFILE_AT(profile, visits, ProfileVisits, id)
#define profile_span(profile, id) PROFILE_AT(profile, spans, ProfileSpan, id)
#define profile_event(profile, id) PROFILE_AT(profile, events, ProfileEvent, id)
#define profile_allocation(profile, id) PROFILE_AT(profile, allocations, ProfileAllocation, id)
#define profile_gauge(profile, id) PROFILE_AT(profile, gauges, ProfileGauge, id)
#define profile_collections(profile, id) PROFILE_AT(profile, collections, ProfileCollections, id)
#define profile_heap_site(profile, id) PROFILE_AT(profile, heap_sites, ProfileHeapSite, id)
#define profile_task_wait(profile, id) PROFILE_AT(profile, task_waits, ProfileTaskWait, id)
#define profile_sample(profile, id) PROFILE_AT(profile, samples, ProfileSample, id)

/* The best name that is known for what a thread waited on. */
static inline const char *profile_wait_name(const ProfileWait *wait)
{
	return *wait->symbol ? wait->symbol : wait->object;
}

/* Further texts of one source file have " (version N)" after their path. Free with g_free. */
char *profile_version_path(const char *path, uint32_t version);

/* A file's path without the number of its version. Free with g_free. */
char *profile_compiled_path(const char *path);

/* Kernel code has only names: no lines and no machine code. */
bool profile_module_is_kernel(const ProfileModule *module);

/* Its frames were named by a runtime, and have lines but no machine code. */
#define SYMBOLS_OF_RUNTIME "runtime"
bool profile_module_is_interpreted(const ProfileModule *module);

/* The module of a language that has this path; see `is_of_language`. */
uint32_t profile_intern_module(Profile *profile, const char *path);

/* The module that a frame of a location counts in. */
uint32_t profile_frame_module(const Profile *profile, uint32_t location, const ProfileFrame *frame);

/* Code without a symbol is called module+0xSTART, which in another build is other code. */
bool profile_name_is_address(const char *name, const ProfileModule *module);

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* A copy of `text` that lives as long as the profile; "" for NULL. Every string in a profile is
 * one of these. They are any bytes but NUL: make them printable before showing them. */
const char *profile_string(Profile *profile, const char *text);

/* Adds copies of `count` entries, with strings, bytes and bins that are the profile's own, and
 * returns the id of the first. The profile_intern functions will not find them. */
uint32_t profile_append(Profile *profile, TableId table, const void *entries, uint32_t count);

/* These always add an entry, and return its id. */
uint32_t profile_add_module(Profile *profile, const char *path, const char *build_id);
uint32_t profile_add_process(Profile *profile, int32_t pid, const char *name, const char *command);
uint32_t profile_add_thread(Profile *profile, uint32_t process, int32_t tid, const char *name);
uint32_t profile_add_wait(Profile *profile, const ProfileWait *wait);
uint32_t profile_add_location(Profile *profile, uint32_t module, uint64_t address);

/* The id of the entry that has `key`. A new key gets the table's length, and the caller must then
 * add that entry. The keys of a table must differ from any that the functions below give it. */
uint32_t profile_id_for(Profile *profile, TableId table, Key key);

/* These return the id of an equal entry, adding it if there is none. */
uint32_t profile_intern_file(Profile *profile, const char *path);
uint32_t profile_intern_function(Profile *profile, const ProfileFunction *function);
uint32_t profile_intern_location(Profile *profile, uint32_t module, uint64_t address);
uint32_t profile_intern_stack(Profile *profile, uint32_t parent, uint32_t location);
uint32_t profile_intern_layered(Profile *profile, uint32_t parent, uint32_t location, Layer layer);
uint32_t profile_intern_wait(Profile *profile, const char *call, const char *object);
uint32_t profile_intern_hold(Profile *profile, uint32_t rest, uint32_t wait);

/* Gives a location its frames: once for each location, in the order of their ids, with at least one
 * frame. */
void profile_name_location(Profile *profile, uint32_t location, const ProfileFrame *frames,
                           uint32_t count);

/* Replaces the only frame of a location that was named too early. */
void profile_rename_location(Profile *profile, uint32_t location, const ProfileFrame *frame);

/* Gives a stack another location at the same address: that of the twin that ran shared code. The
 * stack is still interned under its first location. */
void profile_relocate_stack(Profile *profile, uint32_t stack, uint32_t location);

/* Takes references to the bytes and lines. A `module` of NO_MODULE means the function's. */
void profile_add_code(Profile *profile, const ProfileCode *code);

/* Adds a probe with no figures yet, and returns its id. */
uint32_t profile_add_probe(Profile *profile, const char *name, uint32_t module, uint64_t address);

/* These add to a probe's figures. Bins are equal or do not overlap. */
void profile_probe_add_timing(ProfileProbe *probe, const ProfileTiming *timing);
void profile_probe_add_bin(ProfileProbe *probe, ProfileBin bin);

/* Updates only `min_ns` and `max_ns`. It must come before the calls are added. */
void profile_timing_add_extremes(ProfileTiming *sum, const ProfileTiming *timing);

/* Adds to the list of heaps that were not counted. False if it has that one already. */
bool profile_add_uncounted(Profile *profile, const char *heap);

/* The names in that list. Free with g_strfreev. */
char **profile_uncounted(const Profile *profile);

/* Does nothing if the note is there already. */
void profile_add_note(Profile *profile, const char *note);

/* Whether a wait is on something in memory: a futex, or what a task waits on. */
static inline bool profile_wait_is_lock(const ProfileWait *wait)
{
	return wait->role != ROLE_UNKNOWN || g_strcmp0(wait->call, FUTEX_CALL) == 0;
}
