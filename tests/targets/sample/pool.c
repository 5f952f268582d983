/* WORKERS threads wait on a condition variable for jobs, which the main thread produces. A job runs
 * parse(), transform() and encode(), whose costs are as 3 to 6 to 1 and add up to about
 * MICROSECONDS. At most half of the workers have a job, so they keep going to sleep and being
 * woken. It prints the number of jobs. usage: pool WORKERS MICROSECONDS SECONDS */
#include "target.h"

enum { CALIBRATION_ROUNDS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_queued = PTHREAD_COND_INITIALIZER, job_done = PTHREAD_COND_INITIALIZER;
static long queued, unfinished;
static long job_rounds;

FRAME void parse(void)
{
	work(job_rounds * 3 / 10);
}

FRAME void transform(void)
{
	work(job_rounds * 6 / 10);
}

FRAME void encode(void)
{
	work(job_rounds / 10);
}

static double rounds_per_us(void)
{
	double from = seconds_on(CLOCK_THREAD_CPUTIME_ID);

	work(CALIBRATION_ROUNDS);
	return CALIBRATION_ROUNDS / (seconds_on(CLOCK_THREAD_CPUTIME_ID) - from) / 1e6;
}

FRAME void take_job(void)
{
	pthread_mutex_lock(&lock);
	while (queued == 0)
		pthread_cond_wait(&job_queued, &lock);
	queued--;
	pthread_mutex_unlock(&lock);
}

FRAME void finish_job(void)
{
	pthread_mutex_lock(&lock);
	unfinished--;
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&job_done);
}

FRAME void *worker(void *unused)
{
	for (;;) {
		take_job();
		parse();
		transform();
		encode();
		finish_job();
	}
	return unused;
}

FRAME void produce_job(long unfinished_most)
{
	pthread_mutex_lock(&lock);
	while (unfinished >= unfinished_most)
		pthread_cond_wait(&job_done, &lock);
	queued++;
	unfinished++;
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&job_queued);
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0, jobs = 0;

	require(count > 0, "usage");
	job_rounds = (long)(strtod(argv[2], NULL) * rounds_per_us());
	for (long i = 0; i < count; i++)
		start_thread(worker, "worker");
	say("ready");
	for (double end = now() + strtod(argv[3], NULL); now() < end; jobs++)
		produce_job((count + 1) / 2);
	printf("%ld\n", jobs);
	return 0;
}
