#include "table/stalls.h"

#include <string.h>

#include "analysis/ownership.h"
#include "analysis/pairs.h"
#include "profile/contents.h"
#include "table/calls.h"

#define USUAL_SHARE 0.25 /* of a thread's time, for a place to be one of its usual ones */
#define RARE_SHARE 0.05  /* of all CPU time, for a call to be a detour */
#define DETOUR_LEAST_NS 10e6

enum {
	WAIT_LEAST_SAMPLES = 3,
	DETOUR_LEAST_SAMPLES = 10,
	USUAL_VISITS = 20,
	OUTLIER_FACTOR = 5,
	LOCK_DEPTH = 4, /* how many calls in from a wait a lock shows */
	LISTED_MOST = 100,
};

/* One wait, or one stay in a rare call. */
typedef struct {
	const ProfileSample *first, *last;
	Cost length;
	double counted_ns;    /* the part of it that the kernel counted, in rows without samples */
	uint32_t anchor;      /* the stack of the wait or the call */
	uint32_t common;      /* the deepest stack that all its samples pass through */
	uint32_t place, site; /* indices of Places */
	bool is_detour;
	bool is_cut; /* by the start or the end of the thread's samples */
} Episode;

/* All of one thread's episodes with one anchor, or its waits at one site. */
typedef struct {
	double ns;
	uint32_t visits;
} Place;

typedef struct {
	Episode wait, detour; /* each has no `first` unless it is going on */
	double wall_ns, running_ns;
} Lane;

typedef struct {
	const Profile *profile;
	Lane *lanes;     /* by thread */
	uint32_t *sites; /* by stack */
	GHashTable *place_numbers;
	GArray *places, *episodes;
} Search;

/* By stack: the outermost call on it that takes little of all CPU time, or STACK_EMPTY. */
static uint32_t *find_rare_calls(const Profile *profile)
{
	g_autofree double *totals = g_new0(double, profile->stacks->len);
	uint32_t *rare = g_new0(uint32_t, profile->stacks->len);

	for (uint32_t i = 0; i < profile->samples->len; i++)
		totals[profile_sample(profile, i)->stack] += (double)profile_sample(profile, i)->cpu_ns;
	for (uint32_t id = profile->stacks->len - 1; id > 0; id--)
		totals[profile_stack(profile, id)->parent] += totals[id];
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		rare[id] = rare[profile_stack(profile, id)->parent];
		if (!rare[id] && totals[id] < RARE_SHARE * totals[STACK_EMPTY])
			rare[id] = id;
	}
	return rare;
}

/* By stack: its innermost location that has code of the user's own, or 0. */
static uint32_t *find_sites(const Profile *profile)
{
	g_autofree bool *own = ownership_mark_functions(profile);
	uint32_t *sites = g_new0(uint32_t, profile->stacks->len);

	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		const ProfileLocation *location = profile_location(profile, stack->location);

		sites[id] = sites[stack->parent];
		for (uint32_t i = 0; i < location->frame_count; i++)
			if (own[profile_frame(profile, location->first_frame + i)->function])
				sites[id] = stack->location;
	}
	return sites;
}

typedef enum { PLACE_OF_WAIT, PLACE_OF_DETOUR, PLACE_OF_SITE, PLACE_KINDS } PlaceKind;

static uint32_t visit(Search *search, const Episode *episode, PlaceKind kind, uint32_t id)
{
	uint32_t number =
	    pair_number(search->place_numbers, PLACE_KINDS * episode->first->thread + kind, id);

	g_array_set_size(search->places, g_hash_table_size(search->place_numbers));
	Place *place = &g_array_index(search->places, Place, number);
	place->ns += episode->length.amount;
	place->visits++;
	return number;
}

/* Time that the kernel counted stands for the samples that it would have had. By itself it can only
 * be a wait for a CPU, since any other would need a stack of its own. */
static bool is_long_enough(const Search *search, const Episode *episode)
{
	double interval_ns = (double)MAX(search->profile->counters.interval_ns, 1);

	return episode->length.amount > 0 &&
	       (episode->length.samples > 0 || episode->first->state == STATE_RUNNABLE) &&
	       (double)episode->length.samples + episode->counted_ns / interval_ns >=
	           WAIT_LEAST_SAMPLES;
}

static void end_episode(Search *search, Episode *episode)
{
	if (episode->first &&
	    (!episode->is_detour || episode->length.samples >= DETOUR_LEAST_SAMPLES)) {
		uint32_t site = episode->is_detour ? 0 : search->sites[episode->anchor];
		episode->place = visit(
		    search, episode, episode->is_detour ? PLACE_OF_DETOUR : PLACE_OF_WAIT, episode->anchor);
		episode->site = site ? visit(search, episode, PLACE_OF_SITE, site) : episode->place;
		if (is_long_enough(search, episode))
			g_array_append_vals(search->episodes, episode, 1);
	}
	episode->first = NULL;
}

static uint32_t common_stack(const Profile *profile, uint32_t a, uint32_t b)
{
	while (a != b) {
		uint32_t *deeper = a > b ? &a : &b;
		*deeper = profile_stack(profile, *deeper)->parent;
	}
	return a;
}

/* `anchor` is STACK_EMPTY for a sample that belongs to no such episode. */
static void follow(Search *search, Episode *episode, const ProfileSample *sample, uint32_t anchor)
{
	const Lane *lane = &search->lanes[sample->thread];

	if (episode->first && (anchor != episode->anchor || (sample->woke && !episode->is_detour)))
		end_episode(search, episode);
	if (anchor == STACK_EMPTY)
		return;
	if (!episode->first)
		*episode = (Episode){ .first = sample,
			                  .anchor = anchor,
			                  .common = sample->stack,
			                  .is_detour = episode == &lane->detour,
			                  .is_cut = lane->wall_ns == 0 };
	episode->last = sample;
	episode->common = common_stack(search->profile, episode->common, sample->stack);
	cost_add(&episode->length, (Cost){ (double)sample->wall_ns, sample->count });
	episode->counted_ns += sample->count ? 0 : (double)sample->wall_ns;
}

static void find_episodes(Search *search)
{
	const Profile *profile = search->profile;
	g_autofree uint32_t *rare = find_rare_calls(profile);

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		Lane *lane = &search->lanes[sample->thread];
		bool runs = sample->state == STATE_RUNNING;
		/* A wait for a CPU, or one too short for a sample to see, does not end a detour. */
		bool held_up = (sample->state == STATE_RUNNABLE || sample->count == 0) &&
		               lane->detour.first && lane->detour.anchor == rare[sample->stack];

		if (sample->count == 0 && (runs || sample->wall_ns == 0))
			continue;
		follow(search, &lane->wait, sample, runs || held_up ? STACK_EMPTY : sample->stack);
		follow(search, &lane->detour, sample, runs || held_up ? rare[sample->stack] : STACK_EMPTY);
		lane->wall_ns += (double)sample->wall_ns;
		lane->running_ns += runs ? (double)sample->wall_ns : 0;
	}
	for (Lane *lane = search->lanes; lane < search->lanes + profile->threads->len; lane++) {
		lane->wait.is_cut = lane->detour.is_cut = true;
		end_episode(search, &lane->wait);
		end_episode(search, &lane->detour);
	}
}

static bool waits_for_lock(const Profile *profile, const ProfileSample *sample)
{
	uint32_t stack = sample->stack;

	if (strcmp(profile_wait(profile, sample->wait)->call, FUTEX_CALL) != 0)
		return false;
	for (int depth = 0; depth < LOCK_DEPTH && stack != STACK_EMPTY; depth++) {
		const ProfileLocation *location =
		    profile_location(profile, profile_stack(profile, stack)->location);
		for (uint32_t i = 0; i < location->frame_count; i++) {
			uint32_t function = profile_frame(profile, location->first_frame + i)->function;
			const char *name = profile_function(profile, function)->name;
			if (strstr(name, "mutex_lock") || strstr(name, "rwlock") || strstr(name, "Mutex::lock"))
				return true;
		}
		stack = profile_stack(profile, stack)->parent;
	}
	return false;
}

static bool may_wait_for_work(const Profile *profile, const ProfileSample *sample)
{
	static const char *const prefixes[] = { "epoll_",  "poll",   "ppoll",  "select",
		                                    "pselect", "accept", "read",   "recv",
		                                    "io_",     "pause",  "rt_sig", "wait",
		                                    "futex",   "sem",    "msgrcv", "mq_timedreceive" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(profile_wait(profile, sample->wait)->call, prefixes[i]))
			return true;
	return false;
}

static bool is_usual(const Place *place, const Lane *lane)
{
	return place->ns > USUAL_SHARE * lane->wall_ns || place->visits >= USUAL_VISITS;
}

static bool is_outlier(const Place *place, double ns)
{
	return ns * (place->visits - 1) >= OUTLIER_FACTOR * (place->ns - ns);
}

static bool is_stall(const Search *search, const Episode *episode)
{
	const Lane *lane = &search->lanes[episode->first->thread];
	const Place *place = &g_array_index(search->places, Place, episode->place);
	double ns = episode->length.amount;

	if (episode->is_detour)
		return !episode->is_cut && ns >= DETOUR_LEAST_NS &&
		       place->ns < USUAL_SHARE * lane->running_ns;
	bool is_lock = waits_for_lock(search->profile, episode->first);
	const Place *site = &g_array_index(search->places, Place, episode->site);

	if (episode->is_cut && !is_lock)
		return false;
	/* An interpreter reaches one call by many paths. */
	if (!is_usual(place, lane))
		return !is_usual(site, lane) || is_outlier(site, ns);
	return is_outlier(place, ns) &&
	       (is_lock || (place->visits > 1 && !may_wait_for_work(search->profile, episode->first)));
}

/* The common stack ends at a call, so the function that was called is one level further in. */
static uint32_t exported_stacks_stack(const Profile *profile, const Episode *episode)
{
	uint32_t stack = episode->last->stack;

	while (stack != episode->common && profile_stack(profile, stack)->parent != episode->common)
		stack = profile_stack(profile, stack)->parent;
	return stack;
}

static Row stall_row(const Profile *profile, const Episode *episode)
{
	const ProfileSample *first = episode->first;
	uint32_t stack = exported_stacks_stack(profile, episode);

	return (Row){ .key = (uint64_t)(first - profile_sample(profile, 0)),
		          .self = episode->length,
		          .total = episode->length,
		          .kind = ROW_STALL,
		          .process = profile_thread(profile, first->thread)->process,
		          .thread = first->thread,
		          .wait = stack == first->stack ? first->wait : NO_WAIT,
		          .state = first->state,
		          .start_ns = first->time_ns,
		          .stack = stack };
}

Rows *stalls_find(const Profile *profile)
{
	if (!profile_has(profile, HAS_TIME_ORDER))
		return rows_new();
	g_autofree Lane *lanes = g_new0(Lane, profile->threads->len);
	g_autoptr(GHashTable) place_numbers = pair_numbers_new();
	g_autoptr(GArray) places = g_array_new(FALSE, TRUE, sizeof(Place));
	g_autoptr(GArray) episodes = g_array_new(FALSE, FALSE, sizeof(Episode));
	g_autofree uint32_t *sites = find_sites(profile);
	Search search = { profile, lanes, sites, place_numbers, places, episodes };
	Rows *rows = rows_new();

	find_episodes(&search);
	for (uint32_t i = 0; i < episodes->len; i++) {
		const Episode *episode = &g_array_index(episodes, Episode, i);
		if (is_stall(&search, episode)) {
			Row row = stall_row(profile, episode);
			g_array_append_val(rows->array, row);
		}
	}
	return rows_by_total(rows);
}

static bool passes(const Selection *selection, const Row *stall)
{
	const Filter *filter = &selection->filter;
	const ProfileSample *first = profile_sample(selection->profile, stall->key);

	return selection_admits(selection, stall->thread, first->stack) &&
	       (double)(filter->from_ns - stall->start_ns) < stall->total.amount &&
	       (!filter->to_ns || stall->start_ns < filter->to_ns) &&
	       stall->total.samples >= filter->min_count;
}

/* Gives the row the nearest line of the user's own code on its stack, or else the innermost. */
static Row placed(const Selection *selection, const bool *own, Row row)
{
	g_autoptr(Rows) frames = rows_stack(selection, row.stack);
	const Row *nearest = rows_at(frames, 0);

	for (uint32_t i = frames->array->len; i-- > 0;)
		nearest = own[rows_at(frames, i)->function] ? rows_at(frames, i) : nearest;
	row.function = nearest->function;
	row.module = nearest->module;
	row.file = nearest->file;
	row.line = nearest->line;
	return row;
}

Rows *rows_stalls(const Selection *selection, const Rows *stalls)
{
	g_autofree bool *own = stalls->array->len ? ownership_mark_functions(selection->profile) : NULL;
	Rows *rows = rows_new();

	for (uint32_t at = 0; own && at < stalls->array->len && rows->array->len < LISTED_MOST; at++) {
		if (passes(selection, rows_at(stalls, at))) {
			Row row = placed(selection, own, *rows_at(stalls, at));
			g_array_append_val(rows->array, row);
		}
	}
	return rows;
}

Row row_of_sample(const Selection *selection, const ProfileSample *sample)
{
	g_autofree bool *own = ownership_mark_functions(selection->profile);
	Episode episode = { .first = sample,
		                .last = sample,
		                .length = { (double)sample->wall_ns, sample->count },
		                .common = sample->stack };

	return placed(selection, own, stall_row(selection->profile, &episode));
}
