/* The harness for jitdump files. */
#include <fcntl.h>

#include "harnesses.h"
#include "module/jitdump/jit_history.h"
#include "symbols/jit_symbols.h"
#include "unwind/cfi_validation.h"

typedef struct {
	JitdumpReader *reader;
	JitHistory *history;
} Reading;

static void use_function(const JitFunction *function)
{
	g_autofree char *name = jit_function_name(function);
	SymbolFrame frame = jit_name_frame(name);
	g_autofree char *file G_GNUC_UNUSED = jit_function_place(function, function->end - 1, &frame);

	for (size_t i = 0; function->cfi && cfi_index_at(function->cfi, i); i++) {
		const CfiRange *range = cfi_index_at(function->cfi, i);
		g_assert_cmpuint(range->start - function->start, <, function->end - function->start);
		cfi_is_valid(byte_reader_over(range->instructions, range->instructions_size));
	}
	if (!function->code)
		return;
	g_autoptr(Outline) outline = jit_function_outline(function);

	g_assert_true(outline_is_sound(outline));
}

static void on_event(void *context, const JitdumpEvent *event)
{
	const Reading *reading = context;

	jit_history_apply(reading->history, reading->reader, event, event->time_ns, event->time_ns);
	const JitTenure *tenure = jit_history_find(reading->history, event->start, event->time_ns);
	if (!tenure)
		return;
	g_autoptr(JitFunction) function =
	    jitdump_reader_function(reading->reader, tenure->offsets, tenure->start, tenure->end);

	g_assert_true(tenure->start <= event->start && event->start < tenure->end);
	if (function)
		use_function(function);
}

/* A file of process 1, which grows by halves, and after "--next--" its next version. */
void fuzz_jitdump(ByteReader input)
{
	BufferedFile *file = buffered_file_new(open("jit.dump", O_RDONLY | O_CREAT, 0600), 0, 0);
	Reading reading = { jitdump_reader_new(file, (JitdumpWriter){ 1, 1 }), jit_history_new() };

	for (int version = 0; version < 2; version++) {
		ByteReader whole = input_take_until(&input, "--next--");
		for (size_t halves = 1; halves <= 2; halves++) {
			input_save(byte_reader_over(whole.at, byte_reader_left(&whole) * halves / 2),
			           "jit.dump");
			buffered_file_refresh(file, &(struct stat){ 0 });
			jitdump_reader_read(reading.reader, on_event, &reading);
		}
	}
	jit_history_free(reading.history);
	jitdump_reader_free(reading.reader);
	buffered_file_free(file);
}
