#include "arch/tcb.h"

/* Fields are given by the index of their word. The ABI has a TCB begin with its own address. */
enum { SELF, TLS_VECTOR };
enum {
	GLIBC_SELF_AGAIN = 2,
	GLIBC_FLAGS,
	GLIBC_TID = 0x2d0 / WORD_BYTES,
	GLIBC_MOVING = 0x610 / WORD_BYTES, /* from here on, the layout differs between versions */
};
enum {
	MUSL_PREVIOUS = 2,
	MUSL_NEXT,
	MUSL_TID = 6,
	MUSL_DETACH_STATE,
	MUSL_STACK_TOP = 11,
	MUSL_STACK_SIZE,
};

enum {
	STACK_LEAST_BYTES = 2 << 10,
	ALIGNMENT_MOST_BYTES = 64 << 10, /* lost above the TCB, to align thread-local variables */
};

/* glibc puts the TCB at the top of the thread's stack, and records that block's start and size in
 * two neighbouring fields. No other two describe a block that ends just above the TCB. */
static void find_glibc_stack(const uint64_t *words, Tcb *tcb)
{
	for (size_t i = GLIBC_MOVING; i + 1 < TCB_BYTES / WORD_BYTES; i++) {
		uint64_t start = words[i], end = start + words[i + 1];

		if (start >= PAGE_BYTES && start < tcb->address && end > tcb->address &&
		    end - tcb->address - TCB_BYTES < ALIGNMENT_MOST_BYTES) {
			tcb->stack_low = start;
			tcb->stack_top = tcb->address;
			return;
		}
	}
}

static bool is_glibc(const uint64_t *words, size_t count)
{
	return count >= TCB_BYTES / WORD_BYTES && words[GLIBC_SELF_AGAIN] == words[SELF] &&
	       words[GLIBC_FLAGS] != words[SELF];
}

static bool is_pointer(uint64_t word)
{
	return word >= PAGE_BYTES && word % WORD_BYTES == 0;
}

/* musl links its threads in a ring. */
static bool is_musl(const uint64_t *words)
{
	return is_pointer(words[MUSL_PREVIOUS]) && is_pointer(words[MUSL_NEXT]) &&
	       (words[MUSL_PREVIOUS] == words[SELF]) == (words[MUSL_NEXT] == words[SELF]);
}

bool tcb_parse(const uint64_t *words, size_t count, uint64_t address, Tcb *tcb)
{
	/* The head of an empty list points to itself too, but twice. */
	if (count <= MUSL_STACK_SIZE || words[SELF] != address || !is_pointer(words[TLS_VECTOR]) ||
	    words[TLS_VECTOR] == address)
		return false;
	*tcb = (Tcb){ .address = address };
	if (is_glibc(words, count)) {
		tcb->own_tid = (pid_t)words[GLIBC_TID];
		find_glibc_stack(words, tcb);
	} else if (is_musl(words)) {
		uint64_t top = words[MUSL_STACK_TOP], size = words[MUSL_STACK_SIZE];

		tcb->is_musl = true;
		tcb->own_tid = (pid_t)words[MUSL_TID];
		if (size >= STACK_LEAST_BYTES && size < top) {
			tcb->stack_low = top - size;
			tcb->stack_top = top;
		}
	}
	return tcb->own_tid > 0;
}

/* glibc waited on the thread's id until 2.42, and since then waits on a field for the purpose. */
size_t tcb_find_specific(const uint64_t *words, uint64_t address, uint64_t value)
{
	if (words[SELF] != address || !is_glibc(words, TCB_BYTES / WORD_BYTES))
		return 0;
	for (size_t i = GLIBC_TID + 1; i < GLIBC_MOVING; i++)
		if (words[i] == value && words[i - 1] % 2 == 1) /* a key that is in use has an odd serial */
			return i;
	return 0;
}

bool tcb_is_joined_at(const Tcb *tcb, uint64_t futex)
{
	uint64_t offset = futex - tcb->address, word = offset / WORD_BYTES;

	if (tcb->is_musl)
		return offset == (uint64_t)MUSL_DETACH_STATE * WORD_BYTES;
	return word == GLIBC_TID || (word >= GLIBC_MOVING && offset < TCB_BYTES);
}
