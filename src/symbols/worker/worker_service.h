/* The worker's side of the conversation. */
#pragma once

/* Every request starts with its kind, the number that stands for its module, and its time limit.
 * The worker greets with an empty message, and then answers each request with one message. */
typedef enum {
	REQUEST_OPEN,    /* kind, trust, path, debug directories; with the file and the root */
	REQUEST_RESOLVE, /* address */
	REQUEST_STATUS,
	REQUEST_VARIABLE, /* address */
	REQUEST_OUTLINE,  /* start, end, targets */
	REQUEST_FUNCTIONS,
	REQUEST_INLINED, /* its budget of time */
} Request;

/* Answers requests until the socket is closed. It changes limits of the whole process. */
void worker_serve(int socket);
