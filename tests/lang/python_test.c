/* The reader of CPython's memory and the cache of code objects, against this process's own memory;
 * and the three tables of lines. */
#include <sys/mman.h>
#include <unistd.h>

#include "lang/python/code.h"
#include "lang/python/lines.h"
#include "module/runtime/python_copy.h"

enum { PAGES = 8, BYTES = PAGES * PAGE_BYTES, ROUNDS = 300, READS = 12, READ_MOST_BYTES = 600 };

/* Between readings the memory changes, and one page comes and goes. */
static void test_planned_readings_are_never_stale(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(PyReader) reader = py_reader_new(py_layout_of_version(12));
	g_autoptr(GArray) plan = py_read_plan_new();
	uint8_t *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int round = 0; round < ROUNDS; round++) {
		size_t hole = (size_t)g_rand_int_range(random, 0, PAGES) * PAGE_BYTES;

		for (size_t i = 0; i < BYTES; i++)
			memory[i] = (uint8_t)(i + i / UINT8_MAX + (size_t)round);
		mprotect(memory + hole, PAGE_BYTES, PROT_NONE);
		py_reader_begin(reader, getpid(), NULL);
		py_reader_fetch(reader, plan);
		for (int i = g_rand_int_range(random, 0, READS); i > 0; i--) {
			size_t size = (size_t)g_rand_int_range(random, 1, READ_MOST_BYTES);
			size_t at = (size_t)g_rand_int_range(random, 0, BYTES - READ_MOST_BYTES);
			uint8_t found[READ_MOST_BYTES];
			bool is_read = py_read(reader, (uintptr_t)memory + at, found, size);

			g_assert_true(is_read == (at + size <= hole || at >= hole + PAGE_BYTES));
			g_assert_true(!is_read || memcmp(found, memory + at, size) == 0);
		}
		py_reader_update_plan(reader, plan);
		mprotect(memory + hole, PAGE_BYTES, PROT_READ | PROT_WRITE);
	}
	munmap(memory, BYTES);
}

enum { OBJECT_WORDS = 32, DEPTH = 40, SETTLING_SAMPLES = 10 };

typedef uint64_t Object[OBJECT_WORDS];

/* A stack's code objects, as 3.11 lays them out. One type serves for them and for their texts. */
typedef struct {
	Object type, file, lines, names[DEPTH], codes[DEPTH];
} Heap;

static void set_field(Object object, uint32_t offset, const void *value)
{
	object[offset / WORD_BYTES] = (uintptr_t)value;
}

static void set_text(const PyLayout *layout, Heap *heap, Object text, char letter)
{
	set_field(text, layout->object.type, heap->type);
	text[layout->object.length / WORD_BYTES] = 1;
	text[layout->string.state / WORD_BYTES] = (1 | PY_STRING_IS_COMPACT | PY_STRING_IS_ASCII)
	                                          << layout->string.kind_bit;
	text[layout->string.ascii_text / WORD_BYTES] = (uint8_t)letter;
}

static void fill_heap(const PyLayout *layout, Heap *heap)
{
	set_field(heap->type, layout->object.type_name, "code");
	heap->type[layout->object.type_flags / WORD_BYTES] = UINT64_MAX;
	set_text(layout, heap, heap->file, 'a');
	set_text(layout, heap, heap->lines, 'a');
	for (size_t i = 0; i < DEPTH; i++) {
		set_text(layout, heap, heap->names[i], 'a');
		set_field(heap->codes[i], layout->object.type, heap->type);
		set_field(heap->codes[i], layout->code.name, heap->names[i]);
		set_field(heap->codes[i], layout->code.file, heap->file);
		set_field(heap->codes[i], layout->code.lines, heap->lines);
	}
}

/* The name of the code at `rank` in one sample, or 0 if the sample is dropped. The name becomes
 * `afterwards` as soon as the thread runs on. */
static char sample_name(PyCodeCache *cache, PyReader *reader, Heap *heap, size_t rank,
                        char afterwards)
{
	g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(PyCodeUse));
	char name = 0;

	for (size_t i = 0; i < DEPTH; i++)
		g_array_append_vals(uses, &(PyCodeUse){ .address = (uintptr_t)heap->codes[i] }, 1);
	py_reader_begin(reader, getpid(), NULL);
	g_assert_true(py_code_cache_resolve_urgent(cache, reader, uses));
	set_text(reader->layout, heap, heap->names[rank], afterwards);
	py_reader_begin(reader, getpid(), NULL);
	if (py_code_cache_resolve_rest(cache, reader, uses))
		name = *g_array_index(uses, PyCodeUse, rank).code->name;
	for (size_t i = 0; i < DEPTH; i++)
		py_code_unref(g_array_index(uses, PyCodeUse, i).code);
	return name;
}

/* It is replaced just before a sample at even ranks, and just after one at odd ranks. */
static void test_replaced_code_costs_one_sample_and_has_no_wrong_name(void)
{
	g_autoptr(PyReader) reader = py_reader_new(py_layout_of_version(11));
	g_autofree Heap *heap = g_new0(Heap, 1);
	PyCodeCache *cache = py_code_cache_new();

	fill_heap(reader->layout, heap);
	for (size_t rank = 0; rank < DEPTH; rank++) {
		for (int i = 0; i < SETTLING_SAMPLES; i++)
			g_assert_cmpint(sample_name(cache, reader, heap, rank, 'a'), ==, 'a');
		if (rank % 2 == 0)
			set_text(reader->layout, heap, heap->names[rank], 'b');
		g_assert_cmpint(sample_name(cache, reader, heap, rank, 'b'), ==, 0);
		g_assert_cmpint(sample_name(cache, reader, heap, rank, 'c'), ==, 'b');
	}
	py_code_cache_free(cache);
}

static void append(GByteArray *table, int first, int second)
{
	g_byte_array_append(table, (uint8_t[]){ (uint8_t)first, (uint8_t)second }, 2);
}

/* Adds `bytes` of bytecode, whose line is `advance` from that of the `last_bytes` before. */
static void encode(int minor, GByteArray *table, int last_bytes, int bytes, int advance)
{
	enum { LOW_BITS = 63, MORE = 64, NO_COLUMNS = 0x80 | 13 << 3 };
	int rest = advance, start = minor == 9 ? last_bytes : 0;

	for (; minor < 11 && ABS(rest) > INT8_MAX; rest -= CLAMP(rest, -INT8_MAX, INT8_MAX), start = 0)
		append(table, start, CLAMP(rest, -INT8_MAX, INT8_MAX));
	if (minor < 11) {
		append(table, minor == 9 ? start : bytes, rest);
		return;
	}
	int value = ABS(advance) << 1 | (advance < 0);

	append(table, NO_COLUMNS | (bytes / 2 - 1), MORE | (value & LOW_BITS));
	g_byte_array_append(table, &(uint8_t){ (uint8_t)(value >> 6) }, 1);
}

static void test_each_offset_has_its_line(void)
{
	enum { FIRST_LINE = 100000, RANGES = 100, RANGE_MOST_BYTES = 16, ADVANCE_MOST = 400 };
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int minor = 9; minor <= 11; minor++) {
		GByteArray *table = g_byte_array_new();
		int lines[RANGES * RANGE_MOST_BYTES], size = 0, line = FIRST_LINE;

		for (int i = 0, last_bytes = 0; i < RANGES; i++) {
			int bytes = 2 * g_rand_int_range(random, 1, RANGE_MOST_BYTES / 2 + 1);
			int advance = g_rand_int_range(random, -ADVANCE_MOST, ADVANCE_MOST);

			encode(minor, table, last_bytes, bytes, advance);
			line += advance;
			for (last_bytes = 0; last_bytes < bytes; last_bytes++)
				lines[size++] = line;
		}
		g_autoptr(GBytes) encoded = g_byte_array_free_to_bytes(table);

		g_assert_cmpuint(py_lines_find(minor, encoded, FIRST_LINE, -2), ==, FIRST_LINE);
		for (int offset = 0; offset < size; offset += 2)
			g_assert_cmpint(py_lines_find(minor, encoded, FIRST_LINE, offset), ==, lines[offset]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/python/reader", test_planned_readings_are_never_stale);
	g_test_add_func("/python/code", test_replaced_code_costs_one_sample_and_has_no_wrong_name);
	g_test_add_func("/python/lines", test_each_offset_has_its_line);
	return g_test_run();
}
