/* What a command wrote to its terminal, as lines of printable text. Carriage returns, backspaces,
 * tabs and erasing act within a line. Other escape sequences are dropped, and other control
 * characters become text. */
#pragma once

#include "record/control.h"

enum {
	TRANSCRIPT_LINES = 10000, /* older ones are forgotten */
	TRANSCRIPT_WIDTH = 1024,  /* in characters; a longer line goes on in the next */
};

typedef struct Transcript Transcript;

Transcript *transcript_new(void);
void transcript_free(Transcript *transcript);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transcript, transcript_free)

/* The stream may be cut anywhere. */
void transcript_add(Transcript *transcript, const char *bytes, size_t size);

/* Adds what a command under --live has written since the last call, and returns whether there was
 * any. Calls may be rare: the command never waits for this reader. */
bool transcript_fetch(Transcript *transcript, Control *control);

/* A line keeps its number, but lines that were never seen have none. `first` is above 0 once any
 * are forgotten. `end` is past the last; an unfinished one counts unless it is empty. */
uint64_t transcript_first(const Transcript *transcript);
uint64_t transcript_end(const Transcript *transcript);

/* Free with g_free. */
char *transcript_line(const Transcript *transcript, uint64_t number);
