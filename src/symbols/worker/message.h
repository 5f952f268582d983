/* Messages between the symbolizer and its worker, over a stream socket. */
#pragma once

#include "module/byte_reader.h"
#include "symbols/worker/query.h"

enum { MESSAGE_MAX_FDS = 2 };

typedef struct {
	GByteArray *bytes;
	ByteReader reader;        /* over what was received; `overrun` tells of a malformed message */
	int fds[MESSAGE_MAX_FDS]; /* sent along, or received; the message never closes them */
	size_t fd_count;
} Message;

Message message_new(void);
void message_clear(Message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

/* Empties a message, to write another. */
void message_reset(Message *message);
void message_put_number(Message *message, uint64_t number);
void message_put_string(Message *message, const char *string); /* may be NULL */

/* Also frees the answer's outline or list. */
void message_put_answer(Message *message, QueryKind kind, SymbolAnswer answer);

/* Both are false once the other side is gone. */
bool message_send(Message *message, int socket);
bool message_receive(Message *message, int socket);

/* Strings point into the message. */
uint64_t message_take_number(Message *message);
const char *message_take_string(Message *message);

/* False if the message is malformed. A symbol's frames are stored in `frames`. */
bool message_take_answer(Message *message, QueryKind kind, GArray *frames, SymbolAnswer *answer);
