/* A stack through a language runtime holds the frames of two views at once: the language's, which
 * is the default, and the machine's, which --native shows. Each frame says to which it belongs. */
#pragma once

/* The function and the module of the frame that stands above a garbage collector's frames. */
#define GC_FRAME_NAME "[gc]"

typedef enum __attribute__((packed)) {
	LAYER_BOTH,
	LAYER_LANGUAGE, /* such as a Python function */
	LAYER_NATIVE,   /* such as the interpreter's own function that runs it */
	LAYER_COUNT
} Layer;
