/* Visits the tasks of one process in turn, and sums their waits. A visit stands for the time since
 * that task's last one. So the sums are true however seldom visits can be afforded, only noisier.
 */
#pragma once

#include "sample/capture/task_samples.h"

/* Each queue gets its own share of the visits, so that a hundred thousand tasks that stand still do
 * not keep a few busy ones from being visited often. */
typedef enum {
	TASKS_UNSEEN,
	TASKS_NEW, /* seen, but not for long, and not seen to run */
	TASKS_ACTIVE,
	TASKS_DORMANT,
	/* Dormant too, like many others at the same place. The errors of rare visits even out in a
	 * crowd, but not for a task that is alone in its row. */
	TASKS_CROWDED,
	TASK_QUEUE_COUNT
} TaskQueue;

typedef struct TaskSurvey TaskSurvey;

/* The first tasks that are counted are charged from `start_ns`. If it `lists`, each task gives one
 * sample, whatever its state. */
TaskSurvey *task_survey_new(int64_t start_ns, bool lists);
void task_survey_free(TaskSurvey *survey);

/* Adds the slots that are new. Nothing is charged before `origin_ns`. */
void task_survey_count(TaskSurvey *survey, uint32_t slots, int64_t origin_ns, int64_t now_ns);

uint32_t task_survey_queued(const TaskSurvey *survey, TaskQueue queue);

/* Takes up to TASK_READINGS_MOST from a queue, but none that was visited at `round_ns` or later,
 * and returns their number. Once they are read, they must be given back. */
size_t task_survey_take(TaskSurvey *survey, TaskQueue queue, int64_t round_ns,
                        TaskReading *readings);
void task_survey_give(TaskSurvey *survey, const TaskReading *readings, size_t count,
                      int64_t now_ns);

/* At the end: each task is taken to have stayed as it was last seen. */
void task_survey_extend(TaskSurvey *survey, int64_t end_ns);

/* The TaskSamples since the last call; NULL if there are none. */
GArray *task_survey_flush(TaskSurvey *survey);
