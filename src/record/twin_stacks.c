#include "record/twin_stacks.h"

#define RUST_NOTE                                                                                  \
	"rustc merges identical functions and drops the names of private ones, so a count can "        \
	"include a twin's calls. Build with -C link-dead-code to see which code is shared."

typedef struct {
	CodeAddress place; /* without a module until the location is named */
	Sharing sharing;
} KnownLocation;

struct TwinStacks {
	Symbolizer *symbolizer;
	GMutex *lock;
	FrameMaker *make_frames;
	void *context;

	Profile *profile;
	GArray *locations;   /* KnownLocation, by id */
	bool has_shared;     /* among them */
	uint32_t next_stack; /* those before it are done */
	GHashTable *chosen;  /* a key table, from a shared location and its caller's to a location */
	GHashTable *twins;   /* a key table, from a shared location and a twin's function likewise */
};

TwinStacks *twin_stacks_new(Symbolizer *symbolizer, GMutex *lock, FrameMaker *make_frames,
                            void *context)
{
	TwinStacks *twins = g_new(TwinStacks, 1);

	*twins = (TwinStacks){ symbolizer,
		                   lock,
		                   make_frames,
		                   context,
		                   .locations = g_array_new(FALSE, TRUE, sizeof(KnownLocation)),
		                   .chosen = key_table_new(),
		                   .twins = key_table_new() };
	return twins;
}

void twin_stacks_free(TwinStacks *twins)
{
	if (!twins)
		return;
	g_array_unref(twins->locations);
	g_hash_table_unref(twins->chosen);
	g_hash_table_unref(twins->twins);
	g_free(twins);
}

void twin_stacks_forget(TwinStacks *twins)
{
	twins->profile = NULL;
	twins->has_shared = false;
	twins->next_stack = 0;
	g_array_set_size(twins->locations, 0);
	g_hash_table_remove_all(twins->chosen);
	g_hash_table_remove_all(twins->twins);
}

void twin_stacks_add(TwinStacks *twins, Profile *profile, uint32_t location, CodeAddress place,
                     Sharing sharing)
{
	g_array_set_size(twins->locations, MAX(twins->locations->len, location + 1));
	g_array_index(twins->locations, KnownLocation, location) = (KnownLocation){ place, sharing };
	twins->profile = profile;
	twins->has_shared |= sharing == SHARING_FOLDED;
}

static KnownLocation known(const TwinStacks *twins, uint32_t location)
{
	return location < twins->locations->len
	           ? g_array_index(twins->locations, KnownLocation, location)
	           : (KnownLocation){ 0 };
}

/* The name of a named location's real function. */
static const char *function_name(const Profile *profile, uint32_t id)
{
	const ProfileLocation *location = profile_location(profile, id);
	const ProfileFrame *real =
	    profile_frame(profile, location->first_frame + location->frame_count - 1);

	return profile_function(profile, real->function)->name;
}

/* Locations are named in the order of their ids, so one can be added only while none is waiting. */
static bool all_are_named(const Profile *profile)
{
	return profile_location(profile, profile->locations->len - 1)->frame_count > 0;
}

static uint32_t lookup(GHashTable *table, Key key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, &key));
}

/* The location of a twin at a shared location; 0 if it is new and cannot be added yet. */
static uint32_t twin_location(TwinStacks *twins, uint32_t shared, const ProfileFrame *frames,
                              uint32_t count)
{
	Profile *profile = twins->profile;
	Key key = { { shared, frames[count - 1].function } };
	uint32_t id = lookup(twins->twins, key);
	if (id || !all_are_named(profile))
		return id;
	ProfileLocation location = *profile_location(profile, shared);

	id = profile_add_location(profile, location.module, location.address);
	profile_name_location(profile, id, frames, count);
	twin_stacks_add(twins, profile, id, known(twins, shared).place, SHARING_CHOSEN);
	return key_table_intern(twins->twins, key, id);
}

/* The location to use for `shared` under `caller`, or 0 as above. Lends the lock meanwhile. */
static uint32_t choose(TwinStacks *twins, uint32_t shared, uint32_t caller)
{
	Profile *profile = twins->profile;
	KnownLocation call = known(twins, caller);
	CodeAddress place = known(twins, shared).place;
	const char *calling = call.sharing == SHARING_CHOSEN ? function_name(profile, caller) : NULL;

	g_mutex_unlock(twins->lock);
	Symbol symbol = symbolizer_resolve_called(twins->symbolizer, place, call.place, calling);
	g_autofree ProfileFrame *frames =
	    symbol.sharing == SHARING_CHOSEN
	        ? twins->make_frames(twins->context, profile, shared, place, &symbol)
	        : NULL;
	g_mutex_lock(twins->lock);
	return frames ? twin_location(twins, shared, frames, symbol.frame_count) : shared;
}

/* The location of the machine code that made a call. */
static uint32_t native_caller(const Profile *profile, uint32_t parent)
{
	while (profile_stack(profile, parent)->layer == LAYER_LANGUAGE)
		parent = profile_stack(profile, parent)->parent;
	return profile_stack(profile, parent)->location;
}

/* False if the stack must wait for locations to be named. A parent comes before its children, so
 * its own twin has been chosen. */
static bool update_stack(TwinStacks *twins, uint32_t id)
{
	Profile *profile = twins->profile;
	ProfileStack stack = *profile_stack(profile, id);
	if (profile_location(profile, stack.location)->frame_count == 0)
		return false;
	if (known(twins, stack.location).sharing != SHARING_FOLDED)
		return true;
	uint32_t caller = native_caller(profile, stack.parent);
	Key key = { { stack.location, caller } };
	uint32_t location = lookup(twins->chosen, key);

	if (!location && !(location = choose(twins, stack.location, caller)))
		return false;
	key_table_intern(twins->chosen, key, location);
	if (location != stack.location)
		profile_relocate_stack(profile, id, location);
	return true;
}

void twin_stacks_update(TwinStacks *twins)
{
	if (!twins->has_shared)
		return;
	g_mutex_lock(twins->lock);
	while (twins->next_stack < twins->profile->stacks->len &&
	       update_stack(twins, twins->next_stack))
		twins->next_stack++;
	g_mutex_unlock(twins->lock);
}

void twin_stacks_mark_probes(const TwinStacks *twins)
{
	Profile *profile = twins->profile;
	if (!profile)
		return;

	g_mutex_lock(twins->lock);
	for (uint32_t id = 0; id < profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(profile, id);
		Sharing sharing = known(twins, probe->location).sharing;

		if (sharing == SHARING_FOLDED)
			probe->name = function_name(profile, probe->location);
		/* The callers in a thunk's own unit have its jump inlined. */
		probe->inlined |= sharing == SHARING_THUNK;
		if (sharing == SHARING_UNTRACEABLE && probe->calls > 0)
			profile_add_note(profile, RUST_NOTE);
	}
	g_mutex_unlock(twins->lock);
}
