#include "table/stalls.h"

#include <string.h>

#include "analysis/blame.h"
#include "analysis/pairs.h"
#include "profile/contents.h"

#define USUAL_SHARE 0.25 /* of a thread's time, for a group of episodes to be usual */
#define RARE_SHARE 0.05  /* of all CPU time, for a call to be a detour */
#define DETOUR_LEAST_NS 10e6

enum {
	WAIT_LEAST_SAMPLES = 3,
	DETOUR_LEAST_SAMPLES = 10,
	USUAL_COUNT = 20,
	OUTLIER_FACTOR = 5,
	LOCK_DEPTH = 4, /* how many innermost locations are searched for a lock function */
	LISTED_MOST = 100,
};

/* A candidate for a stall: one wait, or one detour, which is a run of samples in a rare call. */
typedef struct {
	const ProfileSample *first, *last;
	Cost length;
	double counted_ns;    /* the part of the length that the kernel counted, without samples */
	uint32_t anchor;      /* the stack of the wait or the call */
	uint32_t common;      /* the deepest stack that all its samples pass through */
	uint32_t group, site; /* its EpisodeGroups: by anchor, and by site */
	bool is_detour;
	bool is_cut; /* by the start or the end of the thread's samples */
} Episode;

/* All of one thread's episodes with one anchor, or its waits at one site. */
typedef struct {
	double ns;
	uint32_t count;
} EpisodeGroup;

typedef struct {
	Episode wait, detour; /* the open episodes; `first` is NULL if there is none */
	double wall_ns, running_ns;
} ThreadEpisodes;

typedef struct {
	uint32_t site;    /* the innermost location that has code of the user's own, or 0 */
	bool is_runtimes; /* it has only a language's runtime, as that of an idle worker does */
} StackOwner;

typedef struct {
	const Profile *profile;
	const ShownStacks *shown;
	ThreadEpisodes *threads; /* by thread */
	StackOwner *owners;      /* by stack */
	GHashTable *group_numbers;
	GArray *groups, *episodes;
} StallSearch;

static uint32_t stack_of(const StallSearch *search, const ProfileSample *sample)
{
	return shown_stack_id(search->shown, sample->stack);
}

static uint32_t caller_of(const StallSearch *search, uint32_t stack)
{
	return shown_stack(search->shown, search->profile, stack)->parent;
}

/* By stack: the outermost call on it that takes little of all CPU time, or STACK_EMPTY. */
static uint32_t *find_rare_calls(const StallSearch *search)
{
	const Profile *profile = search->profile;
	g_autofree double *totals = g_new0(double, profile->stacks->len);
	uint32_t *rare = g_new0(uint32_t, profile->stacks->len);

	for (uint32_t i = 0; i < profile->samples->len; i++)
		totals[stack_of(search, profile_sample(profile, i))] +=
		    (double)profile_sample(profile, i)->cpu_ns;
	for (uint32_t id = profile->stacks->len - 1; id > 0; id--)
		totals[caller_of(search, id)] += totals[id];
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		rare[id] = rare[caller_of(search, id)];
		if (!rare[id] && totals[id] < RARE_SHARE * totals[STACK_EMPTY])
			rare[id] = id;
	}
	return rare;
}

static StackOwner *find_owners(const Selection *selection)
{
	const Profile *profile = selection->profile;
	const Origin *origins = selection->ownership->origins;
	StackOwner *owners = g_new0(StackOwner, profile->stacks->len);

	owners[STACK_EMPTY].is_runtimes = selection_shows_language(selection);
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = selection_stack(selection, id);
		const ProfileLocation *location = profile_location(profile, stack->location);

		owners[id] = owners[stack->parent];
		for (uint32_t i = 0; i < location->frame_count; i++) {
			Origin origin = origins[profile_frame(profile, location->first_frame + i)->function];

			owners[id].is_runtimes &= origin_is_platform(origin);
			if (origin == ORIGIN_OWN)
				owners[id].site = stack->location;
		}
	}
	return owners;
}

typedef enum { GROUP_OF_WAIT, GROUP_OF_DETOUR, GROUP_OF_SITE, GROUP_OF_GIL, GROUP_KINDS } GroupKind;

static uint32_t add_to_group(StallSearch *search, const Episode *episode, GroupKind kind,
                             uint32_t id)
{
	uint32_t number =
	    pair_number(search->group_numbers, GROUP_KINDS * episode->first->thread + kind, id);

	g_array_set_size(search->groups, g_hash_table_size(search->group_numbers));
	EpisodeGroup *group = &g_array_index(search->groups, EpisodeGroup, number);
	group->ns += episode->length.amount;
	group->count++;
	return number;
}

/* Time that the kernel counted stands for the samples that it would have had. An episode with no
 * samples at all must be a wait for a CPU, since any other wait needs a stack of its own. */
static bool is_long_enough(const StallSearch *search, const Episode *episode)
{
	double interval_ns = (double)MAX(search->profile->counters.interval_ns, 1);

	return episode->length.amount > 0 &&
	       (episode->length.samples > 0 || episode->first->state == STATE_RUNNABLE) &&
	       (double)episode->length.samples + episode->counted_ns / interval_ns >=
	           WAIT_LEAST_SAMPLES;
}

/* A thread loses the GIL wherever it happens to be, so all its waits for that are one group. */
static void join_groups(StallSearch *search, Episode *episode)
{
	uint32_t site = 0;

	if (episode->is_detour) {
		episode->group = add_to_group(search, episode, GROUP_OF_DETOUR, episode->anchor);
	} else if (sample_waits_for_gil(search->profile, episode->first)) {
		episode->group = add_to_group(search, episode, GROUP_OF_GIL, 0);
	} else {
		episode->group = add_to_group(search, episode, GROUP_OF_WAIT, episode->anchor);
		site = search->owners[episode->anchor].site;
	}
	episode->site = site ? add_to_group(search, episode, GROUP_OF_SITE, site) : episode->group;
}

static void end_episode(StallSearch *search, Episode *episode)
{
	if (episode->first &&
	    (!episode->is_detour || episode->length.samples >= DETOUR_LEAST_SAMPLES)) {
		join_groups(search, episode);
		if (is_long_enough(search, episode))
			g_array_append_vals(search->episodes, episode, 1);
	}
	episode->first = NULL;
}

static uint32_t common_stack(const StallSearch *search, uint32_t a, uint32_t b)
{
	while (a != b) {
		uint32_t *deeper = a > b ? &a : &b;
		*deeper = caller_of(search, *deeper);
	}
	return a;
}

/* Continues, ends or begins a thread's episode. `anchor` is STACK_EMPTY if the sample belongs to no
 * episode of this kind. */
static void extend_episode(StallSearch *search, Episode *episode, const ProfileSample *sample,
                           uint32_t anchor)
{
	const ThreadEpisodes *thread = &search->threads[sample->thread];

	if (episode->first && (anchor != episode->anchor || (sample->woke && !episode->is_detour)))
		end_episode(search, episode);
	if (anchor == STACK_EMPTY)
		return;
	if (!episode->first)
		*episode = (Episode){ .first = sample,
			                  .anchor = anchor,
			                  .common = stack_of(search, sample),
			                  .is_detour = episode == &thread->detour,
			                  .is_cut = thread->wall_ns == 0 };
	episode->last = sample;
	episode->common = common_stack(search, episode->common, stack_of(search, sample));
	cost_add(&episode->length, sample_wall_cost(sample));
	episode->counted_ns += sample->count ? 0 : (double)sample->wall_ns;
}

static void find_episodes(StallSearch *search)
{
	const Profile *profile = search->profile;
	g_autofree uint32_t *rare = find_rare_calls(search);

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		ThreadEpisodes *thread = &search->threads[sample->thread];
		uint32_t stack = stack_of(search, sample);
		bool runs = sample->state == STATE_RUNNING;
		/* A wait for a CPU, or one too short for a sample to see, does not end a detour. */
		bool delayed = (sample->state == STATE_RUNNABLE || sample->count == 0) &&
		               thread->detour.first && thread->detour.anchor == rare[stack];

		if (sample->count == 0 && (runs || sample->wall_ns == 0))
			continue;
		extend_episode(search, &thread->wait, sample, runs || delayed ? STACK_EMPTY : stack);
		extend_episode(search, &thread->detour, sample,
		               runs || delayed ? rare[stack] : STACK_EMPTY);
		thread->wall_ns += (double)sample->wall_ns;
		thread->running_ns += runs ? (double)sample->wall_ns : 0;
	}
	for (ThreadEpisodes *thread = search->threads; thread < search->threads + profile->threads->len;
	     thread++) {
		thread->wait.is_cut = thread->detour.is_cut = true;
		end_episode(search, &thread->wait);
		end_episode(search, &thread->detour);
	}
}

/* Goes by the recorded stack, since a language's view may hide the lock function. */
static bool waits_for_lock(const Profile *profile, const ProfileSample *sample)
{
	uint32_t stack = sample->stack;

	if (strcmp(profile_wait(profile, sample->wait)->call, FUTEX_CALL) != 0)
		return false;
	if (sample_waits_for_gil(profile, sample))
		return true;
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

static bool is_usual(const EpisodeGroup *group, const ThreadEpisodes *thread)
{
	return group->ns > USUAL_SHARE * thread->wall_ns || group->count >= USUAL_COUNT;
}

static bool is_outlier(const EpisodeGroup *group, double ns)
{
	return ns * (group->count - 1) >= OUTLIER_FACTOR * (group->ns - ns);
}

static bool is_stall(const StallSearch *search, const Episode *episode)
{
	const ThreadEpisodes *thread = &search->threads[episode->first->thread];
	const EpisodeGroup *group = &g_array_index(search->groups, EpisodeGroup, episode->group);
	double ns = episode->length.amount;

	if (search->owners[episode->first->stack].is_runtimes)
		return false;
	if (episode->is_detour)
		return !episode->is_cut && ns >= DETOUR_LEAST_NS &&
		       group->ns < USUAL_SHARE * thread->running_ns;
	bool is_lock = waits_for_lock(search->profile, episode->first);
	const EpisodeGroup *site = &g_array_index(search->groups, EpisodeGroup, episode->site);

	if (episode->is_cut && !is_lock)
		return false;
	/* An interpreter reaches one call by many paths. */
	if (!is_usual(group, thread))
		return !is_usual(site, thread) || is_outlier(site, ns);
	return is_outlier(group, ns) &&
	       (is_lock || (group->count > 1 && !may_wait_for_work(search->profile, episode->first)));
}

/* The common stack ends at a call, so the function that was called is one level further in. */
static uint32_t listed_stack(const StallSearch *search, const Episode *episode)
{
	uint32_t stack = stack_of(search, episode->last);

	while (stack != episode->common && caller_of(search, stack) != episode->common)
		stack = caller_of(search, stack);
	return stack;
}

static Row stall_row(const StallSearch *search, const Episode *episode)
{
	const Profile *profile = search->profile;
	const ProfileSample *first = episode->first;
	uint32_t stack = listed_stack(search, episode);

	return (Row){ .key = (uint64_t)(first - profile_sample(profile, 0)),
		          .self = episode->length,
		          .total = episode->length,
		          .kind = ROW_STALL,
		          .process = profile_thread(profile, first->thread)->process,
		          .thread = first->thread,
		          .wait = stack == stack_of(search, first) ? first->wait : NO_WAIT,
		          .state = first->state,
		          .start_ns = first->time_ns,
		          .stack = stack };
}

Rows *stalls_find(const Selection *selection)
{
	const Profile *profile = selection->profile;
	if (!profile_has(profile, HAS_TIME_ORDER))
		return rows_new();
	g_autofree ThreadEpisodes *threads = g_new0(ThreadEpisodes, profile->threads->len);
	g_autoptr(GHashTable) group_numbers = pair_numbers_new();
	g_autoptr(GArray) groups = g_array_new(FALSE, TRUE, sizeof(EpisodeGroup));
	g_autoptr(GArray) episodes = g_array_new(FALSE, FALSE, sizeof(Episode));
	g_autofree StackOwner *owners = find_owners(selection);
	StallSearch search = { profile,       selection->shown, threads, owners,
		                   group_numbers, groups,           episodes };
	Rows *rows = rows_new();

	find_episodes(&search);
	for (uint32_t i = 0; i < episodes->len; i++) {
		const Episode *episode = &g_array_index(episodes, Episode, i);
		if (is_stall(&search, episode))
			rows_append(rows, stall_row(&search, episode));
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

static Row with_site(const Selection *selection, const ProfileFrame **sites, Row row)
{
	row_set_frame(&row, selection->profile, sites[row.stack]);
	return row;
}

Rows *rows_stalls(const Selection *selection, const Rows *stalls)
{
	g_autofree const ProfileFrame **sites = stalls->array->len ? selection_sites(selection) : NULL;
	Rows *rows = rows_new();

	for (uint32_t at = 0; sites && at < stalls->array->len && rows->array->len < LISTED_MOST; at++)
		if (passes(selection, rows_at(stalls, at)))
			rows_append(rows, with_site(selection, sites, *rows_at(stalls, at)));
	return rows;
}

Row row_of_sample(const Selection *selection, const ProfileSample *sample)
{
	g_autofree const ProfileFrame **sites = selection_sites(selection);
	StallSearch search = { selection->profile, .shown = selection->shown };
	Episode episode = { sample, sample, sample_wall_cost(sample),
		                .common = stack_of(&search, sample) };

	return with_site(selection, sites, stall_row(&search, &episode));
}
