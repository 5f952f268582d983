/* Copies the Python frames of a thread that allocates. It reads only what the thread itself keeps
 * alive: the state that the interpreter has left in its TCB, the frames that it is running, and
 * their code objects, which never change. So it need not hold the GIL. Only a shutdown frees them
 * under the thread, which frame_guard.c makes harmless. */
#include "agent/call.h"
#include "module/runtime/python_copy.h"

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
	const PyCopyOffsets *offsets;
	uint64_t shutdown_flag;
	struct SentCodes *sent;
	RingPlace place;
	uint64_t size, room;
	bool is_torn;
} Copy;

typedef struct {
	uint64_t address, size, width;
} Text;

/* The word at an offset in a structure; 0 for a null pointer, or if it may have been freed. */
static uint64_t field(Copy *copy, uint64_t structure, uint64_t offset)
{
	if (structure < LOWEST_ADDRESS || structure % sizeof(uint64_t))
		return 0;
	uint64_t word = read_word(structure + (offset & -sizeof(uint64_t)));

	copy->is_torn |= read_word(copy->shutdown_flag) != 0;
	return copy->is_torn ? 0 : word >> offset % sizeof(uint64_t) * 8;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word ^ UINT64_C(0xa0761d6478bd642f)) *
	                            UINT64_C(0xe7037ed1a0b428db);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* A table of lines that is too long is cut, and its last lines are then unknown. */
static Text find_text(Copy *copy, uint64_t code, PyText which)
{
	const PyCopyOffsets *offsets = copy->offsets;
	uint64_t object = field(copy, code, offsets->code.texts[which]);
	uint64_t length = field(copy, object, offsets->object.length);
	Text text = { object + offsets->object.bytes, length, 1 };

	if (which != PY_TEXT_LINES) {
		uint64_t state = field(copy, object, offsets->string.state) >> offsets->string.kind_bit;

		text.width = state & PY_STRING_WIDTH_MASK;
		text.size = (length + 1) * text.width;
		text.address = !(state & PY_STRING_IS_COMPACT)
		                   ? field(copy, object, offsets->string.compact_text)
		               : state & PY_STRING_IS_ASCII ? object + offsets->string.ascii_text
		                                            : object + offsets->string.compact_text;
	}
	text.size = copy->is_torn ? 0 : text.size < TEXT_MOST_BYTES ? text.size : TEXT_MOST_BYTES;
	return text;
}

/* Texts are aligned, so the last word of one is in the same page as its last byte. */
static uint64_t hash_text(Copy *copy, uint64_t hash, Text text)
{
	uint64_t whole = text.size & -sizeof(uint64_t), rest = text.size - whole;

	for (uint64_t at = 0; at < whole; at += sizeof(uint64_t))
		hash = mix(hash, read_word(text.address + at));
	return mix(hash, rest ? field(copy, text.address, whole) << (64 - rest * 8) | rest : 0);
}

/* Before 3.12 a code object has no version, and only its texts tell it from an earlier one at the
 * same address. */
static uint64_t identify(Copy *copy, uint64_t code)
{
	const PyCopyOffsets *offsets = copy->offsets;
	uint32_t version =
	    offsets->code.version ? (uint32_t)field(copy, code, offsets->code.version) : 0;
	uint64_t hash = mix(mix(0, code), field(copy, code, offsets->code.first_line) << 32 | version);

	for (PyText which = 0; which < PY_TEXT_COUNT; which++)
		hash = version ? mix(hash, field(copy, code, offsets->code.texts[which]))
		               : hash_text(copy, hash, find_text(copy, code, which));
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
	const PyCopyOffsets *offsets = copy->offsets;
	PyCopiedCode copied = { code, field(copy, code, offsets->object.length), globals,
		                    .first_line = (uint32_t)field(copy, code, offsets->code.first_line) };
	Text texts[PY_TEXT_COUNT];

	for (PyText which = 0; which < PY_TEXT_COUNT; which++) {
		texts[which] = find_text(copy, code, which);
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
	const PyCopyOffsets *offsets = copy->offsets;
	uint64_t code = field(copy, frame, offsets->frame.code) & ~(uint64_t)PY_REFERENCE_TAG;
	RecentCode *recent = &copy->sent->recent[mix(0, code) >> (64 - RECENT_BITS)];

	if (recent->code != code || recent->copy_number != copy->sent->copy_number)
		*recent = (RecentCode){ code, copy->sent->copy_number, identify(copy, code) };
	PyCopiedFrame copied = { recent->id, field(copy, frame, offsets->frame.instruction),
		                     offsets->frame.copy_index
		                         ? (uint32_t)field(copy, frame, offsets->frame.copy_index)
		                         : 0,
		                     take_turn(copy, recent->id) };

	put(copy, (uint64_t)&copied, sizeof copied);
	if (copied.is_described)
		put_code(copy, code, field(copy, frame, offsets->frame.globals));
}

/* The interpreter clears the TCB's pointer before it frees a state. 0 if the thread has none. */
static uint64_t find_state(Copy *copy, uint64_t instance)
{
	uint64_t pointer = thread_pointer(), at = instance >> PY_INSTANCE_STATE_SHIFT;
	uint64_t step = field(copy, pointer, at - sizeof(uint64_t)) - (uint32_t)instance;
	uint64_t state = step == 0 || step == FORK_SERIAL_STEP ? field(copy, pointer, at) : 0;

	return field(copy, state, copy->offsets->thread.pthread) == pointer ? state : 0;
}

/* As lang/python/frames.c walks. Returns the copy's size, or 0 if it is not whole. */
static uint64_t put_frames(Copy *copy, uint64_t state)
{
	const PyCopyOffsets *offsets = copy->offsets;
	uint64_t cframe = offsets->cframe.previous ? field(copy, state, offsets->thread.frame) : 0;
	uint64_t frame = cframe ? field(copy, cframe, offsets->cframe.frame)
	                        : field(copy, state, offsets->thread.frame);

	for (int depth = 0; frame; depth++) {
		if (depth == FRAMES_MOST || copy->size > copy->room)
			return 0;
		if (offsets->frame.owner &&
		    (uint8_t)field(copy, frame, offsets->frame.owner) >= PY_OWNED_BY_C)
			put_anchor(copy, frame);
		else
			put_frame(copy, frame);
		frame = field(copy, frame, offsets->frame.previous);
		uint64_t outer = offsets->frame.owner ? 0 : field(copy, cframe, offsets->cframe.previous);

		if (outer && frame == field(copy, outer, offsets->cframe.frame)) {
			put_anchor(copy, cframe);
			cframe = outer;
		}
	}
	return copy->size <= copy->room && !copy->is_torn ? copy->size : 0;
}

static void prepare_sent_codes(struct SentCodes *sent, uint64_t epoch)
{
	sent->copy_number++;
	if (sent->epoch == epoch)
		return;
	for (volatile uint64_t *id = sent->ids; id < sent->ids + SENT_CODES; id++)
		*id = 0;
	sent->epoch = epoch;
}

/* Makes one pass. Without `sent` it only tells whether the thread has a state. */
static uint64_t make_pass(HookCall *call, RingPlace place, uint64_t room)
{
	const CopyGuide *guide = &call->table->copy_guide;
	Copy copy = { (const void *)guide->offsets, frame_guard_enter(call),
		          call->thread->heap.sent_codes, place, .room = room };
	if (!copy.shutdown_flag)
		return 0;
	uint64_t state = find_state(&copy, guide->instance);
	uint64_t size = copy.sent ? put_frames(&copy, state) : state != 0;

	frame_guard_leave(call);
	if (size == 0 && copy.size > 0)
		python_drop_frames(call);
	return size;
}

uint64_t python_measure_frames(HookCall *call, uint64_t room)
{
	struct SentCodes **sent = &call->thread->heap.sent_codes;

	if (!*sent && make_pass(call, (RingPlace){ 0 }, 0))
		*sent = shm_writer_add_block(call, BLOCK_OTHER, 0, sizeof **sent);
	if (!*sent)
		return 0;
	prepare_sent_codes(*sent, call->table->copy_guide.epoch);
	return make_pass(call, (RingPlace){ 0 }, room);
}

uint64_t python_copy_frames(HookCall *call, RingPlace place, uint64_t room)
{
	uint64_t size = make_pass(call, place, room);

	if (size == 0)
		python_drop_frames(call);
	return size;
}

void python_drop_frames(HookCall *call)
{
	call->thread->heap.sent_codes->epoch = 0;
}
