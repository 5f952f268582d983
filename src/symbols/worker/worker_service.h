/* The main loop of the worker process. It greets with an empty message, and then answers each
 * request with one message.
 *
 * A request starts with its QueryKind, a number that stands for its module, and its time limit.
 * QUERY_OPEN goes on with the module's kind, trust, path and debug directories, and carries the
 * descriptors of its file and root. The others go on with the fields of a SymbolQuery. */
#pragma once

/* Answers requests until the socket is closed. It changes limits of the whole process. */
void worker_serve(int socket);
