#include "lang/go/layout.h"

enum {
	KIND_MASK = 31,
	KIND_POINTER = 22,
	KIND_STRUCT = 25,
	FIELDS_MOST = 256,
	NAME_MAX_BYTES = 64,
};

/* The start of a type's description, as `reflect` reads it. */
typedef struct {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, gc_data, names;
	uint64_t element;             /* of a pointer */
	uint64_t fields, field_count; /* of a struct */
} Type;

typedef struct {
	uint64_t name, type, offset;
} TypeField;

/* Each path starts at a g. The offsets of an m's fields count from where `m` points. */
static const struct {
	const char *path[2];
	uint8_t size;
} fields[GO_FIELD_COUNT] = {
	[G_STACK_LOW] = { { "stack", "lo" }, 8 },
	[G_STACK_TOP] = { { "stack", "hi" }, 8 },
	[G_THREAD] = { { "m" }, 8 },
	[G_SP] = { { "sched", "sp" }, 8 },
	[G_PC] = { { "sched", "pc" }, 8 },
	[G_SELF] = { { "sched", "g" }, 8 },
	[G_CALL_SP] = { { "syscallsp" }, 8 },
	[G_CALL_PC] = { { "syscallpc" }, 8 },
	[G_STATUS] = { { "atomicstatus" }, 4 },
	[G_ID] = { { "goid" }, 8 },
	[G_WAIT_SINCE] = { { "waitsince" }, 8 },
	[G_WAIT_REASON] = { { "waitreason" }, 1 },
	[G_RUNS] = { { "trackingSeq" }, 1 },
	[G_CREATOR_PC] = { { "gopc" }, 8 },
	[G_START_PC] = { { "startpc" }, 8 },
	[M_SYSTEM_G] = { { "m", "g0" }, 8 },
	[M_TID] = { { "m", "procid" }, 8 },
	[M_SIGNAL_G] = { { "m", "gsignal" }, 8 },
	[M_CURRENT_G] = { { "m", "curg" }, 8 },
	[M_NEXT] = { { "m", "alllink" }, 8 },
	[M_VDSO_SP] = { { "m", "vdsoSP" }, 8 },
};

uint64_t go_field(const GoLayout *layout, const GoRecord *record, GoField field)
{
	uint64_t value = 0;

	memcpy(&value, record->bytes + layout->offsets[field], fields[field].size);
	return value;
}

/* A name is a byte of flags, its length, and its text. */
static bool has_name(pid_t tid, const TypeField *field, const char *name)
{
	char stored[NAME_MAX_BYTES];
	size_t length = strlen(name);

	return memory_read_all(tid, field->name, stored, 2 + length) && (size_t)stored[1] == length &&
	       memcmp(stored + 2, name, length) == 0;
}

/* Replaces a struct's type with that of one of its fields, and adds that field's offset. */
static bool enter_field(pid_t tid, Type *type, const char *name, uint64_t *offset)
{
	TypeField all[FIELDS_MOST];
	if ((type->kind & KIND_MASK) != KIND_STRUCT || type->field_count < 2 ||
	    type->field_count > FIELDS_MOST ||
	    !memory_read_all(tid, type->fields, all, type->field_count * sizeof *all))
		return false;

	for (size_t i = 0; i < type->field_count; i++)
		if (has_name(tid, &all[i], name)) {
			*offset += all[i].offset;
			return memory_read_all(tid, all[i].type, type, sizeof *type);
		}
	return false;
}

static bool find_offset(pid_t tid, Type type, GoField field, uint64_t *offset)
{
	const char *const *path = fields[field].path;

	if (!enter_field(tid, &type, path[0], offset))
		return false;
	if (path[1] && (type.kind & KIND_MASK) == KIND_POINTER) {
		*offset = 0;
		if (!memory_read_all(tid, type.element, &type, sizeof type))
			return false;
	}
	return (!path[1] || enter_field(tid, &type, path[1], offset)) &&
	       type.size == fields[field].size;
}

static bool is_g_type(GoLayout *layout, pid_t tid, uint64_t address)
{
	uint64_t offsets[GO_FIELD_COUNT] = { 0 };
	Type type;
	if (!memory_read_all(tid, address, &type, sizeof type))
		return false;

	for (GoField field = 0; field < GO_FIELD_COUNT; field++)
		if (!find_offset(tid, type, field, &offsets[field]))
			return false;
	/* Go 1.18 keeps a flag in the lowest bit of an offset. */
	int shift = offsets[G_STACK_TOP] == 2 * sizeof(uint64_t);

	for (GoField field = 0; field < GO_FIELD_COUNT; field++) {
		uint32_t *bytes = field < M_SYSTEM_G ? &layout->g_bytes : &layout->m_bytes;

		if (offsets[field] >> shift > GO_RECORD_MAX_BYTES - sizeof(uint64_t))
			return false;
		layout->offsets[field] = (uint32_t)(offsets[field] >> shift);
		*bytes = MAX(*bytes, layout->offsets[field] + fields[field].size);
	}
	return true;
}

/* A thread and its system goroutine point to each other. */
static bool is_thread_list(GoLayout *layout, pid_t tid, uint64_t address)
{
	uint64_t first = 0;
	GoRecord m, g;

	return memory_read_all(tid, address, &first, sizeof first) &&
	       go_read_m(layout, tid, first, &m) &&
	       go_read_g(layout, tid, go_field(layout, &m, M_SYSTEM_G), &g) &&
	       go_field(layout, &g, G_THREAD) == first;
}

/* Every goroutine points to itself. */
static bool is_goroutine_list(GoLayout *layout, pid_t tid, uint64_t address)
{
	GoSlice list;
	uint64_t first = 0;
	GoRecord g;

	return memory_read_all(tid, address, &list, sizeof list) && list.length > 0 &&
	       list.length <= list.capacity && list.capacity <= UINT32_MAX &&
	       memory_read_all(tid, list.items, &first, sizeof first) &&
	       go_read_g(layout, tid, first, &g) && go_field(layout, &g, G_SELF) == first;
}

char *go_read_wait_reason(const GoLayout *layout, pid_t tid, uint64_t reason)
{
	struct {
		uint64_t text, length;
	} string;
	char text[NAME_MAX_BYTES];
	if (!memory_read_all(tid, layout->wait_reasons + reason * sizeof string, &string,
	                     sizeof string) ||
	    string.length == 0 || string.length > sizeof text ||
	    !memory_read_all(tid, string.text, text, string.length))
		return NULL;

	for (size_t i = 0; i < string.length; i++)
		if (!g_ascii_isprint(text[i]))
			return NULL;
	return g_strndup(text, string.length);
}

static bool is_reason_list(GoLayout *layout, pid_t tid, uint64_t address)
{
	layout->wait_reasons = address;
	g_autofree char *first = go_read_wait_reason(layout, tid, 1);

	return g_strcmp0(first, "GC assist marking") == 0;
}

/* The first address that a function refers to and that passes a check, or 0. */
static uint64_t find(GoLayout *layout, const GoProgram *program, pid_t tid, const char *function,
                     bool (*check)(GoLayout *layout, pid_t tid, uint64_t address))
{
	g_autoptr(GArray) addresses = go_program_references(program, function);

	for (guint i = 0; i < addresses->len; i++)
		if (check(layout, tid, g_array_index(addresses, uint64_t, i)))
			return g_array_index(addresses, uint64_t, i);
	return 0;
}

bool go_layout_find(GoLayout *layout, const GoProgram *program, pid_t tid)
{
	if (!layout->has_offsets && !find(layout, program, tid, "runtime.malg", is_g_type))
		return false;
	layout->has_offsets = true;
	layout->threads = find(layout, program, tid, "runtime.mcommoninit", is_thread_list);
	layout->goroutines = find(layout, program, tid, "runtime.allgadd", is_goroutine_list);
	if (!layout->threads || !layout->goroutines)
		return false;
	layout->wait_reasons = find(layout, program, tid, "runtime.goroutineheader", is_reason_list);
	return true;
}
