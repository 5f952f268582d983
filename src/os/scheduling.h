/* How the kernel schedules our own threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Gives the calling thread the batch policy: when it wakes, it takes no CPU from the target. */
void scheduling_make_background(void);

/* Asks for the calling thread to run as soon as its timers expire. This needs no privilege, but the
 * scheduler refuses a few wake-ups in a hundred. */
void scheduling_make_low_latency(void);

/* Gives the calling thread the lowest real-time priority, which no ordinary thread can delay. False
 * if that is not permitted. New threads do not inherit the priority. */
bool scheduling_make_real_time(void);

/* Keeps the calling thread on one CPU. False if that is outside our cpuset. */
bool scheduling_pin(int cpu);

/* Lets one of our threads run wherever the main thread may, as an ordinary thread. The scheduler
 * then moves it off a CPU that it cannot get, and wakes it on an idle one. */
void scheduling_release(pthread_t thread);

/* The time it takes to set a CPU's timer: microseconds in a virtual machine, else far less. */
int64_t scheduling_timer_cost_ns(void);

/* For how long the CPUs that the main thread may use have had nothing to run, summed, in steps of
 * 10 ms. */
int64_t scheduling_idle_ns(void);
