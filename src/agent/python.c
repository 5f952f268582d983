/* Copies the Python frames of a thread that allocates. It reads only what the thread itself keeps
 * alive: the state that the interpreter has left in its TCB, the frames that it is running, and
 * their code objects, which never change. So it need not hold the GIL. */
#include "agent/call.h"

enum {
	FRAMES_MOST = 8192,
	TEXT_MOST_BYTES = 64 << 10,
	LOWEST_ADDRESS = 4096,
	SENT_CODES = 2048,
	PROBES_MOST = 16,
	RECENT_BITS = 8,
	/* In a forked child CPython deletes its key and creates it again, each of which adds 1. */
	FORK_SERIAL_STEP = 2,
	IS_DUE = 1, /* in an entry of SentCodes: the copy at hand has room for its description */
};

/* An id that has been worked out for one copy. It holds only while the thread makes that. */
typedef struct {
	uint64_t code, copy_number, id;
} RecentCode;

/* The code objects that a thread has described to cgattach: a hash set of their ids. */
struct SentCodes {
	uint64_t epoch; /* the guide's, or 0 if the set must be emptied */
	uint64_t ids[SENT_CODES];
	uint64_t copy_number;
	RecentCode recent[1 << RECENT_BITS];
};

/* A copy is made in two passes. The first has no buffer, and only measures. */
typedef struct {
	const PyCopyGuide *guide;
	const Shm *shm;
	struct SentCodes *sent;
	RingPlace place;
	uint64_t size, room;
	bool is_torn;
} Copy;

typedef struct {
	uint64_t address, size, width;
} Text;

/* The word at an offset in a structure; 0 for a null pointer. */
static uint64_t field(uint64_t structure, uint64_t offset)
{
	return structure < LOWEST_ADDRESS || structure % sizeof(uint64_t)
	           ? 0
	           : read_word(structure + (offset & -sizeof(uint64_t))) >>
	                 offset % sizeof(uint64_t) * 8;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word ^ UINT64_C(0xa0761d6478bd642f)) *
	                            UINT64_C(0xe7037ed1a0b428db);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* A table of lines that is too long is cut, and its last lines are then unknown. */
static Text find_text(const PyCopyGuide *guide, uint64_t code, PyText which)
{
	uint64_t object = field(code, guide->code.texts[which]);
	uint64_t length = field(object, guide->object.length);
	Text text = { object + guide->object.bytes, length, 1 };

	if (which != PY_TEXT_LINES) {
		uint64_t state = field(object, guide->string.state) >> guide->string.kind_bit;

		text.width = state & PY_STRING_WIDTH_MASK;
		text.size = (length + 1) * text.width;
		text.address = !(state & PY_STRING_IS_COMPACT) ? field(object, guide->string.compact_text)
		               : state & PY_STRING_IS_ASCII    ? object + guide->string.ascii_text
		                                               : object + guide->string.compact_text;
	}
	text.size = text.size < TEXT_MOST_BYTES ? text.size : TEXT_MOST_BYTES;
	return text;
}

/* Texts are aligned, so the last word of one is in the same page as its last byte. */
static uint64_t hash_text(uint64_t hash, Text text)
{
	uint64_t whole = text.size & -sizeof(uint64_t), rest = text.size - whole;

	for (uint64_t at = 0; at < whole; at += sizeof(uint64_t))
		hash = mix(hash, read_word(text.address + at));
	return mix(hash, rest ? field(text.address, whole) << (64 - rest * 8) | rest : 0);
}

/* Before 3.12 a code object has no version, and only its texts tell it from an earlier one at the
 * same address. */
static uint64_t identify(const PyCopyGuide *guide, uint64_t code)
{
	uint32_t version = guide->code.version ? (uint32_t)field(code, guide->code.version) : 0;
	uint64_t hash = mix(mix(0, code), field(code, guide->code.first_line) << 32 | version);

	for (PyText which = 0; which < PY_TEXT_COUNT; which++)
		hash = version ? mix(hash, field(code, guide->code.texts[which]))
		               : hash_text(hash, find_text(guide, code, which));
	return (hash | 2) & ~(uint64_t)IS_DUE;
}

/* Whether this pass must describe the code object now. */
static bool take_turn(Copy *copy, uint64_t id)
{
	for (uint64_t step = 0; step < PROBES_MOST; step++) {
		uint64_t *entry = &copy->sent->ids[((id >> 32) + step) % SENT_CODES];

		if (*entry && (*entry & ~(uint64_t)IS_DUE) != id)
			continue;
		bool is_turn = copy->place.buffer ? *entry != id : !*entry;

		if (is_turn)
			*entry = copy->place.buffer ? id : id | IS_DUE;
		return is_turn;
	}
	copy->sent->epoch = 0;
	return true;
}

static void put(Copy *copy, uint64_t from, uint64_t size)
{
	if (copy->place.buffer && copy->size + size <= copy->room)
		copy->is_torn |= copy_to_ring(copy->place, from, size) < size;
	copy->place.position += size;
	copy->size += size;
}

static void put_code(Copy *copy, uint64_t code, uint64_t globals)
{
	const PyCopyGuide *guide = copy->guide;
	PyCopiedCode copied = { code, field(code, guide->object.length), globals,
		                    .first_line = (uint32_t)field(code, guide->code.first_line) };
	Text texts[PY_TEXT_COUNT];

	for (PyText which = 0; which < PY_TEXT_COUNT; which++) {
		texts[which] = find_text(guide, code, which);
		copied.sizes[which] = (uint32_t)texts[which].size;
		copied.widths[which] = (uint32_t)texts[which].width;
	}
	put(copy, (uint64_t)&copied, sizeof copied);
	for (PyText which = 0; which < PY_TEXT_COUNT; which++)
		put(copy, texts[which].address, texts[which].size);
}

static void put_anchor(Copy *copy, uint64_t anchor)
{
	PyCopiedFrame copied = { .instruction = anchor };

	put(copy, (uint64_t)&copied, sizeof copied);
}

static void put_frame(Copy *copy, uint64_t frame)
{
	const PyCopyGuide *guide = copy->guide;
	uint64_t code = field(frame, guide->frame.code) & ~(uint64_t)PY_REFERENCE_TAG;
	RecentCode *recent = &copy->sent->recent[mix(0, code) >> (64 - RECENT_BITS)];

	if (recent->code != code || recent->copy_number != copy->sent->copy_number)
		*recent = (RecentCode){ code, copy->sent->copy_number, identify(guide, code) };
	PyCopiedFrame copied = { recent->id, field(frame, guide->frame.instruction),
		                     guide->frame.copy_index
		                         ? (uint32_t)field(frame, guide->frame.copy_index)
		                         : 0,
		                     take_turn(copy, recent->id) };

	put(copy, (uint64_t)&copied, sizeof copied);
	if (copied.is_described)
		put_code(copy, code, field(frame, guide->frame.globals));
}

/* Shutting down frees the states and frames of other threads, which may still run C code. Only
 * cgattach can skip a load that then faults, and it may have been killed since the hook began. */
static bool may_read(const PyCopyGuide *guide, const Shm *shm)
{
	uint64_t finalizing = *(const volatile uint64_t *)&guide->finalizing;

	return finalizing && shm->tracer & SHM_TRACER_MASK && !read_word(finalizing);
}

/* The interpreter clears the TCB's pointer before it frees a state. 0 if the thread has none. */
static uint64_t find_state(const PyCopyGuide *guide, const Shm *shm)
{
	uint64_t pointer = thread_pointer();
	if (!may_read(guide, shm))
		return 0;
	uint64_t serial = field(pointer, guide->state - sizeof(uint64_t));
	if (serial != guide->state_serial && serial != guide->state_serial + FORK_SERIAL_STEP)
		return 0;
	uint64_t state = field(pointer, guide->state);

	return field(state, guide->thread.pthread) == pointer ? state : 0;
}

/* As lang/python/frames.c walks. Returns the copy's size, or 0 if it is not whole. */
static uint64_t put_frames(Copy *copy, uint64_t state)
{
	const PyCopyGuide *guide = copy->guide;
	uint64_t cframe = guide->cframe.previous ? field(state, guide->thread.frame) : 0;
	uint64_t frame =
	    cframe ? field(cframe, guide->cframe.frame) : field(state, guide->thread.frame);

	for (int depth = 0; frame; depth++) {
		if (depth == FRAMES_MOST || copy->size > copy->room || !may_read(guide, copy->shm))
			return 0;
		if (guide->frame.owner && (uint8_t)field(frame, guide->frame.owner) >= PY_OWNED_BY_C)
			put_anchor(copy, frame);
		else
			put_frame(copy, frame);
		frame = field(frame, guide->frame.previous);
		uint64_t outer = guide->frame.owner ? 0 : field(cframe, guide->cframe.previous);

		if (outer && frame == field(outer, guide->cframe.frame)) {
			put_anchor(copy, cframe);
			cframe = outer;
		}
	}
	return copy->size <= copy->room && !copy->is_torn ? copy->size : 0;
}

static struct SentCodes *prepare_sent_codes(HookCall *call)
{
	struct SentCodes **sent = &call->thread->heap.sent_codes;
	uint64_t epoch = call->table->python.epoch;

	if (!*sent)
		*sent = shm_writer_add_block(call, BLOCK_OTHER, 0, sizeof **sent);
	if (!*sent)
		return NULL;
	(*sent)->copy_number++;
	if ((*sent)->epoch != epoch) {
		for (volatile uint64_t *id = (*sent)->ids; id < (*sent)->ids + SENT_CODES; id++)
			*id = 0;
		(*sent)->epoch = epoch;
	}
	return *sent;
}

uint64_t python_measure_frames(HookCall *call, uint64_t room)
{
	const PyCopyGuide *guide = &call->table->python;
	if (!find_state(guide, call->shm))
		return 0;
	Copy copy = { guide, call->shm, prepare_sent_codes(call), .room = room };
	uint64_t size = copy.sent ? put_frames(&copy, find_state(guide, call->shm)) : 0;

	if (size == 0 && copy.size > 0)
		python_drop_frames(call);
	return size;
}

uint64_t python_copy_frames(HookCall *call, RingPlace place, uint64_t room)
{
	const PyCopyGuide *guide = &call->table->python;
	Copy copy = { guide, call->shm, call->thread->heap.sent_codes, place, .room = room };
	uint64_t size = put_frames(&copy, find_state(guide, call->shm));

	if (size == 0)
		python_drop_frames(call);
	return size;
}

void python_drop_frames(HookCall *call)
{
	call->thread->heap.sent_codes->epoch = 0;
}
