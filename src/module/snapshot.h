/* A thread's registers and stack at one instant, and the call chain found in them. */
#pragma once

#include <string.h>

#include "arch/registers.h"
#include "module/maps.h"
#include "module/thread_stacks.h"
#include "profile/layer.h"

typedef struct Snapshot {
	Registers registers;
	MapsSpan maps;   /* holds a reference to each; `after` is NULL if no code was (un)mapped */
	int64_t time_ns; /* of CLOCK_MONOTONIC; tells what generated code an address held */
	ThreadStacks stacks;
	struct Snapshot *next; /* owned: has only a copy of another of those stacks; or NULL */
	GArray
	    *by_fp; /* owned, or NULL: the PC, then the return addresses that the kernel found by FP */
	uint64_t stack_address;
	size_t stack_size;
	uint8_t stack[];
} Snapshot;

/* False if the word is not wholly within a copy. */
static inline bool snapshot_read_word(const Snapshot *snapshot, uint64_t address, uint64_t *value)
{
	for (; snapshot; snapshot = snapshot->next) {
		uint64_t offset = address - snapshot->stack_address;

		if (offset < snapshot->stack_size && snapshot->stack_size - offset >= sizeof *value) {
			memcpy(value, snapshot->stack + offset, sizeof *value);
			return true;
		}
	}
	return false;
}

static inline void snapshot_free(Snapshot *snapshot)
{
	for (Snapshot *next = NULL; snapshot; snapshot = next) {
		next = snapshot->next;
		maps_span_clear(&snapshot->maps);
		g_clear_pointer(&snapshot->by_fp, g_array_unref);
		g_free(snapshot);
	}
}

typedef enum {
	CHAIN_WHOLE,
	CHAIN_BROKEN,         /* no caller could be established */
	CHAIN_LEFT_SNAPSHOT,  /* it goes on in memory that was not copied */
	CHAIN_NEEDS_REGISTER, /* it needs a register that only a stop reveals */
	CHAIN_NEEDS_TASK,     /* it goes on in a goroutine, to which only a stop leads */
} ChainEnd;

typedef struct {
	CodeAddress place; /* of a caller, the last byte of its call instruction */
	uint64_t sp;       /* the low end of its part of the stack; 0 if it has none */
	Layer layer;
} ChainFrame;

typedef struct {
	GArray *frames; /* ChainFrame, innermost first */
	ChainEnd end;
	int64_t time_ns;          /* as in a Snapshot */
	bool has_handler;         /* it passes through a signal frame */
	guint task_depth;         /* as unwound: of the frame whose stack Go is growing, or 0 */
	uint64_t stack_extent;    /* bytes between the lowest and the highest SP */
	const Snapshot *snapshot; /* while it is being woven, the one that it is of; else NULL */
} CallChain;

static inline CallChain *call_chain_new(void)
{
	CallChain *chain = g_new0(CallChain, 1);

	chain->frames = g_array_new(FALSE, FALSE, sizeof(ChainFrame));
	return chain;
}

static inline ChainFrame *call_chain_at(const CallChain *chain, guint depth)
{
	return &g_array_index(chain->frames, ChainFrame, depth);
}

/* A whole chain of one frame, for a module that stands for a state, such as [exit]. */
static inline CallChain *call_chain_new_in(Module *module)
{
	CallChain *chain = call_chain_new();

	g_array_append_vals(chain->frames, &(ChainFrame){ .place.module = module }, 1);
	return chain;
}

static inline void call_chain_free(CallChain *chain)
{
	if (!chain)
		return;
	g_array_unref(chain->frames);
	g_free(chain);
}
