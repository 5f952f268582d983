#include "lang/python/gil.h"

#include "arch/futex.h"
#include "os/clock.h"
#include "os/memory.h"

#define LIST_AGE (100 * MILLISECOND)

enum { INTERPRETERS_MOST = 256, WAITERS_MOST = 1024 };

/* A thread waits on the first of these for the GIL, and on the second for another to take it. */
typedef struct {
	CondImage condition;
	MutexImage mutex;
} Signal;

/* CPython's _gil_runtime_state. A free-threaded build has one more word before it. */
typedef struct {
	uint64_t interval_us;
	uint64_t last_holder; /* a thread state */
	int32_t locked;       /* -1 until it is set up */
	uint64_t switches;
	Signal signals[2];
} Gil;

struct PyGils {
	const PyLayout *layout;
	uint64_t runtime;
	GArray *addresses; /* uint64_t; one may be there several times */
	int64_t listed_ns;
};

PyGils *py_gils_new(const PyLayout *layout, uint64_t runtime)
{
	PyGils gils = { layout, runtime, .addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	uint64_t only = runtime + layout->runtime.gil;

	if (layout->runtime.gil)
		g_array_append_val(gils.addresses, only);
	return g_memdup2(&gils, sizeof gils);
}

void py_gils_free(PyGils *gils)
{
	if (!gils)
		return;
	g_array_unref(gils->addresses);
	g_free(gils);
}

/* This file uses no PyReader, which would fetch whole pages while a thread is stopped. */
static void list_gils(PyGils *gils, pid_t tid)
{
	const PyLayout *layout = gils->layout;
	if (layout->runtime.gil ||
	    (gils->addresses->len > 0 && clock_now() - gils->listed_ns < LIST_AGE))
		return;
	uint64_t interpreter = memory_read_word(tid, gils->runtime + layout->runtime.interpreters);

	gils->listed_ns = clock_now();
	g_array_set_size(gils->addresses, 0);
	for (int count = 0; interpreter && count < INTERPRETERS_MOST; count++) {
		uint64_t gil = memory_read_word(tid, interpreter + layout->interpreter.gil);
		uint64_t address = gil + (layout->is_free_threaded ? WORD_BYTES : 0);

		if (gil)
			g_array_append_val(gils->addresses, address);
		interpreter = memory_read_word(tid, interpreter + layout->interpreter.next);
	}
}

/* False for the memory of one whose interpreter has ended, as far as that shows. */
static bool read_gil(pid_t tid, uint64_t address, Gil *gil)
{
	return memory_read_all(tid, address, gil, sizeof *gil) &&
	       (gil->locked == 0 || gil->locked == 1);
}

/* musl's waiters each sleep on a futex of their own, and are listed in the condition variable. */
static bool lists_waiter(pid_t tid, const CondImage *condition, uint64_t waiter)
{
	uint64_t listed = musl_first_waiter(condition);

	for (int count = 0; listed >= PAGE_BYTES && listed != waiter && count < WAITERS_MOST; count++)
		listed = memory_read_word(tid, musl_next_waiter_at(listed));
	return listed == waiter;
}

GlobalLock py_gils_find_awaited(PyGils *gils, pid_t tid, uint64_t futex)
{
	uint64_t waiter = musl_waiter_of(futex);
	Gil gil;

	list_gils(gils, tid);
	for (guint i = 0; i < gils->addresses->len; i++) {
		uint64_t address = g_array_index(gils->addresses, uint64_t, i);
		bool is_inside = futex - address - offsetof(Gil, signals) < sizeof gil.signals;

		if ((is_inside || waiter) && read_gil(tid, address, &gil) &&
		    (is_inside || lists_waiter(tid, &gil.signals[0].condition, waiter) ||
		     lists_waiter(tid, &gil.signals[1].condition, waiter)))
			return (GlobalLock){ address, gil.switches };
	}
	return (GlobalLock){ 0 };
}

uint64_t py_gils_find_held(PyGils *gils, pid_t tid, uint64_t pthread)
{
	Gil gil;

	list_gils(gils, tid);
	for (guint i = 0; pthread && i < gils->addresses->len; i++) {
		uint64_t address = g_array_index(gils->addresses, uint64_t, i);

		if (read_gil(tid, address, &gil) && gil.locked &&
		    memory_read_word(tid, gil.last_holder + gils->layout->thread.pthread) == pthread)
			return address;
	}
	return 0;
}
