/* Calls that it times itself. A true figure lies between what the clock says inside a call and
 * what it says around it, however busy the machine is.
 * usage: timed calls    prints "NAME INSIDE AROUND" for each call, in seconds
 *        timed frames   prints the clock before and after each call of next_frame
 *        timed phases   works before, between and after the calls of begin and end */
#include <setjmp.h>

#include "target.h"

enum { FRAMES = 60, LAGGING_FRAME = 37 };

static double inside_s;
static jmp_buf landing;
static volatile long sink;

static struct {
	const char *name;
	double inside_s, around_s;
} notes[512];
static size_t note_count;

ALWAYS_INLINE void note(const char *name, double began)
{
	notes[note_count].around_s = now() - began;
	notes[note_count].inside_s = inside_s;
	notes[note_count++].name = name;
}

#define NOTED(function, argument)                                                                  \
	do {                                                                                           \
		double called = now();                                                                     \
		function(argument);                                                                        \
		note(#function, called);                                                                   \
	} while (0)

ALWAYS_INLINE void pass(double seconds)
{
	double began = now();

	spin(seconds);
	inside_s = now() - began;
}

static FRAME void uneven(double seconds)
{
	pass(seconds);
}

static FRAME void sleeps(useconds_t microseconds)
{
	double began = now();

	usleep(microseconds);
	inside_s = now() - began;
}

static FRAME void inner(double seconds)
{
	pass(seconds);
}

static FRAME void outer(double seconds)
{
	double began = now();

	NOTED(inner, seconds);
	spin(seconds);
	NOTED(inner, seconds);
	inside_s = now() - began;
}

static FRAME void recursive(int depth)
{
	double began = now();

	spin(0.001);
	if (depth > 1)
		recursive(depth - 1);
	inside_s = now() - began;
}

static FRAME void tail_callee(double seconds)
{
	pass(seconds);
}

__attribute__((noinline)) void tail_caller(double seconds)
{
	sink++;
	tail_callee(seconds);
}

static FRAME void may_jump(int jumps)
{
	pass(jumps ? 0.005 : 0.001);
	if (jumps)
		longjmp(landing, 1);
}

static FRAME void jumped_to(int jumps)
{
	double began = now();

	if (!setjmp(landing))
		NOTED(may_jump, jumps);
	spin(0.001);
	inside_s = now() - began;
}

static void calls(double unused, double unused_too)
{
	for (int i = 0; i < 200; i++)
		NOTED(uneven, i == 77 ? 0.02 : i % 20 == 0 ? 0.001 : 0.0001);
	for (int i = 0; i < 4; i++) {
		NOTED(sleeps, 3000);
		NOTED(outer, 0.001);
		NOTED(recursive, 5);
		NOTED(tail_caller, 0.002);
		NOTED(jumped_to, i % 2);
	}
	for (size_t i = 0; i < note_count; i++)
		printf("%s %.9f %.9f\n", notes[i].name, notes[i].inside_s, notes[i].around_s);
}

static FRAME void next_frame(void)
{
	sink++;
}

ALWAYS_INLINE void compute(double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		work(200);
}

static FRAME void lag(void)
{
	compute(0.06);
}

static FRAME void usual_work(double seconds)
{
	compute(seconds);
}

static void frames(double unused, double unused_too)
{
	for (int i = 0; i < FRAMES; i++) {
		double before = now();
		next_frame();
		printf("%.9f %.9f\n", before, now());
		if (i == LAGGING_FRAME)
			lag();
		else
			usual_work(0.001);
	}
}

static void *make_one_frame(void *unused)
{
	printf("%d\n", gettid());
	next_frame();
	usual_work(0.0012);
	next_frame();
	return NULL;
}

/* Each thread gets the stack, and so the thread pointer, of the one before it. */
static void relay(double unused, double unused_too)
{
	for (int i = 0; i < 10; i++)
		pthread_join(start_thread(make_one_frame, NULL), NULL);
	usual_work(0.02);
}

static FRAME void begin(void)
{
	sink++;
}

static FRAME void end(void)
{
	sink--;
}

static void phases(double unused, double unused_too)
{
	lag();
	double began = now();
	begin();
	usual_work(0.06);
	end();
	printf("%.9f\n", now() - began);
	lag();
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "calls", calls }, { "frames", frames }, { "phases", phases }, { "relay", relay }
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
