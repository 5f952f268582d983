/* Harnesses for what is read of CPython. */
#include <sys/mman.h>
#include <unistd.h>

#include "harnesses.h"
#include "lang/python/copied_frames.h"
#include "lang/python/gil.h"
#include "lang/python/lines.h"
#include "lang/python/prologue.h"
#include "lang/python/qualnames.h"
#include "lang/python/thread_names.h"
#include "lang/python/threads.h"

/* Fixed, since what lies there has pointers to itself. */
enum { MEMORY_ADDRESS = 0x10000000, MEMORY_BYTES = 16 << 10, PTHREAD = MEMORY_ADDRESS + 0x3000 };

/* Later versions have their offsets in a table. They get those of 3.12, and their own rules. */
static PyLayout take_layout(ByteReader *input)
{
	enum { FIRST = 9, LAST_FIXED = 12, VERSIONS = 6 };
	uint64_t choice = byte_reader_fixed(input, 1);
	int minor = FIRST + (int)(choice % VERSIONS);
	PyLayout layout = *py_layout_of_version(MIN(minor, LAST_FIXED));

	layout.minor = minor;
	layout.is_free_threaded = minor > LAST_FIXED && choice / VERSIONS % 2;
	return layout;
}

static void find_lines(const PyLayout *layout, const PyStack *stack)
{
	for (guint i = 0; stack && i < stack->frames->len; i++) {
		const PyFrame *frame = &g_array_index(stack->frames, PyFrame, i);
		const PyCode *code = stack->codes->pdata[frame->code];

		g_assert_true(code->name && code->file);
		py_lines_find(layout->minor, code->lines, code->first_line, frame->offset);
	}
}

static void sample_frames(PyThreads *threads, PyReader *reader, uint64_t pthread)
{
	Registers registers = { .value[REGISTER_SP] = MEMORY_ADDRESS + 0x2000,
		                    .value[REGISTER_PC] = 1 };
	PyRawStack *raw =
	    py_threads_read(threads, &(StillThread){ getpid(), 1, pthread, .registers = &registers });
	PyStack *stack = raw ? py_threads_resolve(threads, getpid(), raw) : NULL;
	FrameTable *names = frame_table_new();

	if (stack)
		py_qualify_names(reader, stack, getpid(), names);
	frame_table_free(names);
	find_lines(reader->layout, stack);
	py_stack_free(stack);
	py_raw_stack_free(raw);
	py_threads_prepare(threads, getpid(), PTHREAD);
	py_threads_has_state(threads, getpid(), PTHREAD);
	py_reader_begin(reader, getpid(), NULL);
	if (reader->layout->cframe.root)
		py_prologue_find_top(&(PyPrologue){ 1, 2, 0x100 }, reader, &registers,
		                     MEMORY_ADDRESS + 0x400);
}

/* A version, the place of a byte that changes between samples, and then a process's memory, which
 * begins with _PyRuntime. The version can also be that of the table of offsets there. */
void fuzz_python_frames(ByteReader input)
{
	enum { SAMPLES = 7 };
	PyLayout layout = take_layout(&input), parsed;
	uint64_t changing = byte_reader_fixed(&input, 2) % MEMORY_BYTES;
	uint8_t *memory = mmap((void *)MEMORY_ADDRESS, MEMORY_BYTES, PROT_READ | PROT_WRITE,
	                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	ElfFile no_file = { .fd = -1 };

	g_assert_true(memory != MAP_FAILED);
	memcpy(memory, input.at, MIN(byte_reader_left(&input), MEMORY_BYTES));
	if (py_layout_parse(memory, MEMORY_BYTES, &parsed))
		layout = parsed;
	g_autoptr(PyReader) reader = py_reader_new(&layout);
	PyThreads *threads = py_threads_new(&layout, MEMORY_ADDRESS,
	                                    &(CodeMapping){ .module = &(Module){ .elf = &no_file } });

	for (int i = 0; i < SAMPLES; i++) {
		memory[changing] ^= i == SAMPLES - 1 ? 1U : 0U;
		sample_frames(threads, reader, i == 0 ? 0 : PTHREAD);
	}
	py_threads_free(threads);
	munmap(memory, MEMORY_BYTES);
}

/* A version, and then a process's memory, which begins with _PyRuntime. */
void fuzz_python_threads(ByteReader input)
{
	PyLayout layout = take_layout(&input);
	void *memory = mmap((void *)MEMORY_ADDRESS, MEMORY_BYTES, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	g_autoptr(PyReader) reader = py_reader_new(&layout);
	PyGils *gils = py_gils_new(&layout, MEMORY_ADDRESS);
	PyCopies *copies = py_copies_new(&layout, MEMORY_ADDRESS);

	g_assert_true(memory != MAP_FAILED);
	memcpy(memory, input.at, MIN(byte_reader_left(&input), MEMORY_BYTES));
	py_reader_begin(reader, getpid(), NULL);
	g_autofree char *name =
	    py_thread_name(&(PyThreadNames){ .runtime = MEMORY_ADDRESS }, reader, PTHREAD);

	g_assert_true(!name || *name);
	py_gils_find_held(gils, getpid(), PTHREAD);
	py_gils_find_awaited(gils, getpid(), MEMORY_ADDRESS + 0x1a4);
	/* The agent reads there in every thread. */
	g_assert_cmpuint(py_copies_guide(copies, reader)->instance >> PY_INSTANCE_STATE_SHIFT, <,
	                 PAGE_BYTES / 2);
	py_copies_free(copies);
	py_gils_free(gils);
	munmap(memory, MEMORY_BYTES);
}

/* A version, and then the agent's copies of frames, each after its size. */
void fuzz_python_copies(ByteReader input)
{
	PyLayout layout = take_layout(&input);
	g_autoptr(PyReader) reader = py_reader_new(&layout);
	PyCopies *copies = py_copies_new(&layout, 0);

	py_reader_begin(reader, getpid(), NULL);
	while (byte_reader_left(&input) > 0) {
		PyStack *stack =
		    py_copies_read(copies, reader, byte_reader_take(&input, byte_reader_fixed(&input, 2)));

		find_lines(&layout, stack);
		py_stack_free(stack);
	}
	py_copies_free(copies);
}
