#include "sample/sources/task_survey.h"

#include <string.h>

#include "os/clock.h"

enum { LISTING_TRIES = 100, DORMANT_PER_PLACE = 16 };

/* For how long a task must stand still to become dormant. */
static const int64_t dormant_after_ns[TASK_QUEUE_COUNT] = {
	[TASKS_NEW] = 250 * MILLISECOND,
	[TASKS_ACTIVE] = SECOND,
};

typedef struct {
	TaskPlace *place; /* of its last visit, if it was waiting */
	uint64_t fingerprint;
	int64_t visited_ns, changed_ns;
	TaskQueue queue;
	guint crowd;       /* its key in `crowds`, while it is in TASKS_DORMANT */
	uint32_t failures; /* to list it */
} Slot;

struct TaskSurvey {
	bool lists;
	bool takes_newest; /* of the unseen; busy tasks are mostly among the first or the last */
	int64_t counted_ns;
	GArray *slots;
	GQueue queues[TASK_QUEUE_COUNT]; /* of their indexes */
	GArray *samples;
	GHashTable *indexes; /* of the samples, by their places */
	GHashTable *crowds;  /* how many of TASKS_DORMANT are at a place, by the place's hash */
};

static guint place_hash(const void *key)
{
	const TaskPlace *place = key;
	uint64_t hash = place->mutex;

	for (uint32_t i = 0; i < place->depth; i++)
		hash = hash * 31 + place->frames[i];
	return (guint)hash;
}

static gboolean place_equal(const void *a, const void *b)
{
	return a == b ||
	       (task_place_size(a) == task_place_size(b) && memcmp(a, b, task_place_size(a)) == 0);
}

TaskSurvey *task_survey_new(int64_t start_ns, bool lists)
{
	TaskSurvey survey = { lists,
		                  false,
		                  start_ns,
		                  g_array_new(FALSE, FALSE, sizeof(Slot)),
		                  .samples = task_samples_new(),
		                  .indexes = g_hash_table_new(place_hash, place_equal),
		                  .crowds = g_hash_table_new(NULL, NULL) };

	return g_memdup2(&survey, sizeof survey);
}

#define slot_at(survey, index) (&g_array_index((survey)->slots, Slot, index))

void task_survey_free(TaskSurvey *survey)
{
	if (!survey)
		return;
	for (guint i = 0; i < survey->slots->len; i++)
		task_place_unref(slot_at(survey, i)->place);
	for (TaskQueue queue = 0; queue < TASK_QUEUE_COUNT; queue++)
		g_queue_clear(&survey->queues[queue]);
	g_hash_table_unref(survey->indexes);
	g_hash_table_unref(survey->crowds);
	g_array_unref(survey->samples);
	g_array_unref(survey->slots);
	g_free(survey);
}

void task_survey_count(TaskSurvey *survey, uint32_t slots, int64_t origin_ns, int64_t now_ns)
{
	while (survey->slots->len < slots) {
		g_queue_push_tail(&survey->queues[TASKS_UNSEEN], GUINT_TO_POINTER(survey->slots->len));
		g_array_append_vals(survey->slots,
		                    &(Slot){ .visited_ns = MAX(survey->counted_ns, origin_ns) }, 1);
	}
	survey->counted_ns = slots > 0 ? now_ns : survey->counted_ns;
}

uint32_t task_survey_queued(const TaskSurvey *survey, TaskQueue queue)
{
	return survey->queues[queue].length;
}

size_t task_survey_take(TaskSurvey *survey, TaskQueue queue, int64_t round_ns,
                        TaskReading *readings)
{
	GQueue *indexes = &survey->queues[queue];
	size_t count = 0;

	if (queue == TASKS_UNSEEN && (survey->takes_newest ^= true))
		for (guint i = MIN(indexes->length, TASK_READINGS_MOST); i > 0; i--)
			g_queue_push_head_link(indexes, g_queue_pop_tail_link(indexes));
	for (; count < TASK_READINGS_MOST && indexes->length > 0; g_queue_pop_head(indexes)) {
		uint32_t index = GPOINTER_TO_UINT(indexes->head->data);
		const Slot *slot = slot_at(survey, index);
		if (queue != TASKS_UNSEEN && slot->visited_ns >= round_ns)
			break;
		/* A fingerprint comes round again after 256 runs, so it is not trusted of a busy task. */
		readings[count++] =
		    (TaskReading){ index, .fingerprint = queue == TASKS_ACTIVE ? 0 : slot->fingerprint };
	}
	return count;
}

/* Also makes the slot share the place of its sample. */
static void charge(TaskSurvey *survey, Slot *slot, int64_t now_ns, uint32_t count)
{
	void *index = NULL;
	if (!slot->place || now_ns <= slot->visited_ns)
		return;

	if (!g_hash_table_lookup_extended(survey->indexes, slot->place, NULL, &index)) {
		TaskSample added = { g_atomic_rc_box_acquire(slot->place), .from_ns = slot->visited_ns };

		index = GUINT_TO_POINTER(survey->samples->len);
		g_array_append_val(survey->samples, added);
		g_hash_table_insert(survey->indexes, added.place, index);
	}
	TaskSample *sample = &g_array_index(survey->samples, TaskSample, GPOINTER_TO_UINT(index));

	sample->from_ns = MIN(sample->from_ns, slot->visited_ns);
	sample->to_ns = MAX(sample->to_ns, now_ns);
	sample->waited_ns += now_ns - slot->visited_ns;
	sample->count += count;
	if (slot->place != sample->place) {
		task_place_unref(slot->place);
		slot->place = g_atomic_rc_box_acquire(sample->place);
	}
}

static int crowd_size(const TaskSurvey *survey, guint crowd)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(survey->crowds, GUINT_TO_POINTER(crowd)));
}

static void add_to_crowd(TaskSurvey *survey, guint crowd, int change)
{
	int size = crowd_size(survey, crowd) + change;

	if (size > 0)
		g_hash_table_insert(survey->crowds, GUINT_TO_POINTER(crowd), GINT_TO_POINTER(size));
	else
		g_hash_table_remove(survey->crowds, GUINT_TO_POINTER(crowd));
}

static void make_dormant(TaskSurvey *survey, Slot *slot)
{
	slot->crowd = slot->place ? place_hash(slot->place) : 0;
	slot->queue =
	    crowd_size(survey, slot->crowd) < DORMANT_PER_PLACE ? TASKS_DORMANT : TASKS_CROWDED;
	if (slot->queue == TASKS_DORMANT)
		add_to_crowd(survey, slot->crowd, 1);
}

static void visit(TaskSurvey *survey, const TaskReading *reading, int64_t now_ns)
{
	Slot *slot = slot_at(survey, reading->slot);
	bool is_same = reading->result != TASK_UNREADABLE && reading->fingerprint == slot->fingerprint;

	if (reading->result != TASK_UNCHANGED) {
		task_place_unref(slot->place);
		slot->place = reading->place;
		slot->fingerprint = reading->result == TASK_READ ? reading->fingerprint : 0;
	}
	charge(survey, slot, now_ns, 1);
	slot->visited_ns = now_ns;
	if (slot->queue == TASKS_DORMANT)
		add_to_crowd(survey, slot->crowd, -1);
	if (!is_same || reading->is_busy) {
		slot->changed_ns = now_ns;
		slot->queue = slot->queue == TASKS_UNSEEN ? TASKS_NEW : TASKS_ACTIVE;
	} else if (now_ns - slot->changed_ns >= dormant_after_ns[slot->queue]) {
		make_dormant(survey, slot);
	}
	g_queue_push_tail(&survey->queues[slot->queue], GUINT_TO_POINTER(reading->slot));
}

static void list(TaskSurvey *survey, const TaskReading *reading, int64_t now_ns)
{
	bool has_start = reading->since_ns > 0 && reading->since_ns < now_ns;
	TaskSample sample = { reading->place, .waited_ns = has_start ? now_ns - reading->since_ns : 0,
		                  .id = reading->id, .tid = reading->tid };

	if (reading->place)
		g_array_append_val(survey->samples, sample);
	else if (reading->result == TASK_UNREADABLE &&
	         ++slot_at(survey, reading->slot)->failures < LISTING_TRIES)
		g_queue_push_tail(&survey->queues[TASKS_UNSEEN], GUINT_TO_POINTER(reading->slot));
}

void task_survey_give(TaskSurvey *survey, const TaskReading *readings, size_t count, int64_t now_ns)
{
	for (size_t i = 0; i < count; i++)
		(survey->lists ? list : visit)(survey, &readings[i], now_ns);
}

void task_survey_extend(TaskSurvey *survey, int64_t end_ns)
{
	for (guint i = 0; i < survey->slots->len; i++) {
		charge(survey, slot_at(survey, i), end_ns, 0);
		slot_at(survey, i)->visited_ns = MAX(slot_at(survey, i)->visited_ns, end_ns);
	}
}

GArray *task_survey_flush(TaskSurvey *survey)
{
	GArray *samples = survey->samples;
	if (samples->len == 0)
		return NULL;

	g_hash_table_remove_all(survey->indexes);
	survey->samples = task_samples_new();
	return samples;
}
