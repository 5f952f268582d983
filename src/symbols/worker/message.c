#include "symbols/worker/message.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* A message starts with its whole size. */
enum { SIZE_BYTES = sizeof(uint32_t), FIRST_READ_BYTES = 4096, MESSAGE_MAX_BYTES = 1 << 30 };

typedef union {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
} FdControl;

Message message_new(void)
{
	Message message = { .bytes = g_byte_array_new() };

	message_reset(&message);
	return message;
}

void message_clear(Message *message)
{
	g_clear_pointer(&message->bytes, g_byte_array_unref);
}

void message_reset(Message *message)
{
	g_byte_array_set_size(message->bytes, SIZE_BYTES);
	message->reader = byte_reader_over(NULL, 0);
	message->fd_count = 0;
}

void message_put_number(Message *message, uint64_t number)
{
	g_byte_array_append(message->bytes, (const void *)&number, sizeof number);
}

void message_put_string(Message *message, const char *string)
{
	size_t size = string ? strlen(string) + 1 : 0;

	message_put_number(message, size);
	g_byte_array_append(message->bytes, (const void *)string, (guint)size);
}

static void put_symbol(Message *message, const Symbol *symbol)
{
	message_put_number(message, symbol->code_start);
	message_put_number(message, symbol->code_end);
	message_put_number(message, symbol->unit);
	message_put_number(message, symbol->sharing);
	for (uint32_t i = 0; i < symbol->frame_count; i++) {
		const SymbolFrame *frame = &symbol->frames[i];
		message_put_string(message, frame->function);
		message_put_string(message, frame->declared_file);
		message_put_number(message, frame->declared_line);
		message_put_string(message, frame->file);
		message_put_number(message, frame->line);
	}
}

static void put_strings(Message *message, const GPtrArray *strings)
{
	message_put_number(message, strings->len);
	for (guint i = 0; i < strings->len; i++)
		message_put_string(message, strings->pdata[i]);
}

static void put_array(Message *message, GArray *array)
{
	guint size = array->len * g_array_get_element_size(array);

	message_put_number(message, size);
	g_byte_array_append(message->bytes, (const void *)array->data, size);
}

static void put_outline(Message *message, const Outline *outline)
{
	put_strings(message, outline->names);
	put_strings(message, outline->files);
	put_array(message, outline->calls);
	put_array(message, outline->spans);
	put_array(message, outline->labels);
}

static void put_functions(Message *message, const FunctionList *list)
{
	for (guint i = 0; i < list->functions->len; i++) {
		const ListedFunction *function = &g_array_index(list->functions, ListedFunction, i);
		message_put_number(message, function->start);
		message_put_number(message, function->end);
		message_put_string(message, function->name);
		message_put_string(message, function->suffix);
		message_put_number(message, function->kind);
	}
}

void message_put_answer(Message *message, QueryKind kind, SymbolAnswer answer)
{
	if (kind == QUERY_RESOLVE) {
		put_symbol(message, &answer.symbol);
	} else if (kind == QUERY_STATUS) {
		message_put_string(message, answer.status.symbols);
		message_put_string(message, answer.status.advice);
		message_put_string(message, answer.status.warning);
	} else if (kind == QUERY_VARIABLE || kind == QUERY_CALLEE) {
		message_put_string(message, answer.name);
	} else if (kind == QUERY_OUTLINE) {
		put_outline(message, answer.outline);
		outline_free(answer.outline);
	} else if (kind == QUERY_FUNCTIONS) {
		put_functions(message, answer.functions);
		function_list_free(answer.functions);
	} else if (kind == QUERY_SOURCE) {
		message_put_string(message, answer.source->md5);
		message_put_string(message, answer.source->listed_path);
		put_array(message, answer.source->places);
		source_facts_free(answer.source);
	} else if (kind == QUERY_INLINED) {
		put_strings(message, answer.inlined);
		g_ptr_array_unref(answer.inlined);
	}
}

bool message_send(Message *message, int socket)
{
	uint32_t size = message->bytes->len;
	size_t fd_bytes = message->fd_count * sizeof(int);
	FdControl control = { .space = { 0 } };

	memcpy(message->bytes->data, &size, sizeof size);
	control.header = (struct cmsghdr){ CMSG_LEN(fd_bytes), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), message->fds, fd_bytes);
	for (size_t sent = 0; sent < size;) {
		struct iovec rest = { message->bytes->data + sent, size - sent };
		struct msghdr header = { .msg_iov = &rest, .msg_iovlen = 1 };
		if (sent == 0 && fd_bytes > 0) {
			header.msg_control = &control;
			header.msg_controllen = CMSG_SPACE(fd_bytes);
		}
		ssize_t count = sendmsg(socket, &header, MSG_NOSIGNAL);
		if (count < 0 && errno != EINTR)
			return false;
		sent += count > 0 ? (size_t)count : 0;
	}
	return true;
}

/* Appends up to `size` bytes. */
static bool receive_part(Message *message, int socket, guint size)
{
	guint had = message->bytes->len;
	FdControl control;
	struct iovec room = { g_byte_array_set_size(message->bytes, had + size)->data + had, size };
	struct msghdr header = {
		.msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
	};
	ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
	if (count <= 0)
		return false;

	g_byte_array_set_size(message->bytes, had + (guint)count);
	if (CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS) {
		message->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, CMSG_DATA(&control.header), message->fd_count * sizeof(int));
	}
	return true;
}

/* Requests and replies alternate, so a read cannot run into the next message. */
bool message_receive(Message *message, int socket)
{
	GByteArray *bytes = message->bytes;
	uint32_t size = FIRST_READ_BYTES;

	message_reset(message);
	g_byte_array_set_size(bytes, 0);
	/* Waiting in recvmsg, we would also be woken when the other side reads what we sent. */
	poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, -1);
	while (bytes->len < size) {
		/* Allocate for what has arrived, not for the size that a corrupt worker announces. */
		if (!receive_part(message, socket, MIN(size - bytes->len, bytes->len + FIRST_READ_BYTES)))
			return false;
		if (bytes->len >= SIZE_BYTES)
			memcpy(&size, bytes->data, sizeof size);
		if (size < SIZE_BYTES || size > MESSAGE_MAX_BYTES)
			return false;
	}
	message->reader = byte_reader_over(bytes->data + SIZE_BYTES, size - SIZE_BYTES);
	return true;
}

uint64_t message_take_number(Message *message)
{
	return byte_reader_fixed(&message->reader, sizeof(uint64_t));
}

const char *message_take_string(Message *message)
{
	ByteReader text = byte_reader_take(&message->reader, message_take_number(message));

	return byte_reader_left(&text) > 0 && text.end[-1] == '\0' ? (const char *)text.at : NULL;
}

static bool take_symbol(Message *message, GArray *frames, Symbol *symbol)
{
	*symbol = (Symbol){ .code_start = message_take_number(message) };
	symbol->code_end = message_take_number(message);
	symbol->unit = (uint32_t)message_take_number(message);
	uint64_t sharing = message_take_number(message);

	symbol->sharing = sharing <= SHARING_UNTRACEABLE ? (Sharing)sharing : SHARING_NONE;
	g_array_set_size(frames, 0);
	while (byte_reader_left(&message->reader) > 0) {
		SymbolFrame frame = { .function = message_take_string(message) };
		frame.declared_file = message_take_string(message);
		frame.declared_line = (uint32_t)message_take_number(message);
		frame.file = message_take_string(message);
		frame.line = (uint32_t)message_take_number(message);
		if (!frame.function || !*frame.function)
			return false;
		g_array_append_val(frames, frame);
	}
	symbol->frames = (void *)frames->data;
	symbol->frame_count = frames->len;
	return frames->len > 0 && !message->reader.overrun;
}

static bool take_status(Message *message, SymbolStatus *status)
{
	status->symbols = message_take_string(message);
	status->advice = message_take_string(message);
	status->warning = message_take_string(message);
	return status->symbols && status->advice && !message->reader.overrun;
}

/* Replaces the contents of `strings` with copies. */
static bool take_strings(Message *message, GPtrArray *strings)
{
	g_ptr_array_set_size(strings, 0);
	for (uint64_t left = message_take_number(message); left > 0; left--) {
		const char *string = message_take_string(message);
		if (!string)
			return false;
		g_ptr_array_add(strings, g_strdup(string));
	}
	return true;
}

static bool take_array(Message *message, GArray *array)
{
	ByteReader elements = byte_reader_take(&message->reader, message_take_number(message));

	g_array_append_vals(array, elements.at,
	                    (guint)(byte_reader_left(&elements) / g_array_get_element_size(array)));
	return !message->reader.overrun;
}

static Outline *take_outline(Message *message)
{
	g_autoptr(Outline) outline = outline_new();
	bool whole = take_strings(message, outline->names) && take_strings(message, outline->files) &&
	             take_array(message, outline->calls) && take_array(message, outline->spans) &&
	             take_array(message, outline->labels);

	return whole && outline_is_sound(outline) ? g_steal_pointer(&outline) : NULL;
}

static FunctionList *take_functions(Message *message)
{
	g_autoptr(FunctionList) list = function_list_new();

	while (byte_reader_left(&message->reader) > 0) {
		ListedFunction function = { .start = message_take_number(message) };
		function.end = message_take_number(message);
		function.name = message_take_string(message);
		function.suffix = message_take_string(message);
		uint64_t kind = message_take_number(message);
		if (!function.name || !function.suffix || kind > LISTED_LABEL || message->reader.overrun)
			return NULL;
		function.kind = (ListedKind)kind;
		function_list_add(list, function);
	}
	return g_steal_pointer(&list);
}

static SourceFacts *take_source_facts(Message *message)
{
	g_autoptr(SourceFacts) facts = source_facts_new();

	facts->md5 = g_strdup(message_take_string(message));
	facts->listed_path = g_strdup(message_take_string(message));
	return take_array(message, facts->places) ? g_steal_pointer(&facts) : NULL;
}

bool message_take_answer(Message *message, QueryKind kind, GArray *frames, SymbolAnswer *answer)
{
	switch (kind) {
	case QUERY_RESOLVE:
		return take_symbol(message, frames, &answer->symbol);
	case QUERY_STATUS:
		return take_status(message, &answer->status);
	case QUERY_VARIABLE:
	case QUERY_CALLEE:
		answer->name = message_take_string(message);
		return !message->reader.overrun;
	case QUERY_OUTLINE:
		return (answer->outline = take_outline(message));
	case QUERY_FUNCTIONS:
		return (answer->functions = take_functions(message));
	case QUERY_SOURCE:
		return (answer->source = take_source_facts(message));
	case QUERY_INLINED:
		answer->inlined = g_ptr_array_new_with_free_func(g_free);
		if (!take_strings(message, answer->inlined))
			g_clear_pointer(&answer->inlined, g_ptr_array_unref);
		return answer->inlined;
	default:
		return false;
	}
}
