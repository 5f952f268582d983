/* Jitdump files as this process writes them: at random, in pieces, damaged, and not its own. */
#include <fcntl.h>
#include <sys/mman.h>

#include "../targets/jitdump_records.h"
#include "module/jitdump/jitdump.h"
#include "module/maps.h"
#include "os/clock.h"

enum { BASE = 0x10000, SPAN = 400, FUNCTION_MAX_BYTES = 40, EVENTS = 300, ROUNDS = 20 };

static const char any_code[256];

typedef struct {
	char *path;
	FILE *file;
	void *marker;
	ModuleSet *modules;
	Maps *maps;
	Jitdump *dump;
} Fixture;

static void set_up(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	fixture->path = g_strdup_printf("jit-%d.dump", getpid());
	fixture->file = fopen(fixture->path, "w+");
	fixture->marker = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fileno(fixture->file), 0);
	fixture->modules = module_set_new(NULL);
	fixture->maps = maps_read(fixture->modules, getpid(), NULL);
	fixture->dump = fixture->maps->jitdump;
	dump_header(fixture->file, 0);
	fflush(fixture->file);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	maps_unref(fixture->maps);
	module_set_free(fixture->modules);
	munmap(fixture->marker, 1);
	fclose(fixture->file);
	unlink(fixture->path);
	g_free(fixture->path);
}

/* A time that no record and no other call shares. */
static int64_t next_time(void)
{
	int64_t last_ns = clock_now();

	while (clock_now() <= last_ns + 1)
		continue;
	return last_ns + 1;
}

static void assert_name(Fixture *fixture, uint64_t address, int64_t time_ns, const char *name)
{
	g_autoptr(JitFunction) function = jitdump_find(fixture->dump, address, time_ns);

	g_assert_cmpstr(function ? function->name : "", ==, name);
}

static void assert_warning(Fixture *fixture, const char *part)
{
	g_autofree char *warning = NULL;

	jitdump_status(fixture->dump, &warning);
	g_assert_true(part ? warning && strstr(warning, part) : !warning);
}

static void load(FILE *file, uint64_t address, const char *name)
{
	dump_load(file, (uint64_t)next_time(), 0, address, any_code, 16, name);
	fflush(file);
}

/* The number of the function at each address from a time on, or 0. */
typedef struct {
	int64_t time_ns;
	uint16_t numbers[SPAN + FUNCTION_MAX_BYTES];
} Layout;

static void free_function(Layout *layout, uint16_t number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(layout->numbers); i++)
		layout->numbers[i] = layout->numbers[i] == number ? 0 : layout->numbers[i];
}

/* Loads the function `number`, or moves an older one. */
static void write_random_event(FILE *out, GRand *random, Layout *layout, uint16_t number)
{
	size_t start = (size_t)g_rand_int_range(random, 0, SPAN), from = 0;
	size_t size = (size_t)g_rand_int_range(random, 1, FUNCTION_MAX_BYTES);
	uint16_t moved =
	    g_rand_boolean(random) ? layout->numbers[g_rand_int_range(random, 0, SPAN)] : 0;
	g_autofree char *name = g_strdup_printf("%u", number);

	layout->time_ns = next_time();
	if (moved) {
		while (layout->numbers[from] != moved)
			from++;
		for (size = 0; layout->numbers[from + size] == moved;)
			size++;
		dump_move(out, (uint64_t)layout->time_ns, moved, BASE + from, BASE + start, size);
		free_function(layout, number = moved);
	} else {
		dump_load(out, (uint64_t)layout->time_ns, number, BASE + start, any_code, size, name);
	}
	for (size_t i = start; i < start + size; i++)
		free_function(layout, layout->numbers[i]);
	for (size_t i = start; i < start + size; i++)
		layout->numbers[i] = number;
}

static void check_random_history(Fixture *fixture, GRand *random)
{
	g_autofree Layout *layouts = g_new0(Layout, EVENTS + 1);
	g_autofree char *bytes = NULL;
	size_t size = 0;
	FILE *records = open_memstream(&bytes, &size);

	for (int i = 1; i <= EVENTS; i++) {
		layouts[i] = layouts[i - 1];
		write_random_event(records, random, &layouts[i], (uint16_t)i);
	}
	fclose(records);
	for (size_t written = 0; written < size;) {
		size_t piece = (size_t)g_rand_int_range(random, 1, 200);
		written += fwrite(bytes + written, 1, MIN(piece, size - written), fixture->file);
		if (g_rand_int_range(random, 0, 4) == 0)
			fflush(fixture->file);
		jitdump_refresh(fixture->dump);
	}
	for (int i = 0; i < 10 * EVENTS; i++) {
		const Layout *layout = &layouts[g_rand_int_range(random, 1, EVENTS + 1)];
		int offset = g_rand_int_range(random, 0, SPAN);
		g_autofree char *name = g_strdup_printf("%.0u", layout->numbers[offset]);
		assert_name(fixture, BASE + (uint64_t)offset, layout->time_ns, name);
	}
	assert_warning(fixture, NULL);
}

static void test_random_histories(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	for (guint32 seed = 0; seed < ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		check_random_history(fixture, random);
		rewind(fixture->file);
		g_assert_cmpint(ftruncate(fileno(fixture->file), 0), ==, 0);
		dump_header(fixture->file, 0);
	}
}

static void test_partial_record(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	char record[128];
	FILE *memory = fmemopen(record, sizeof record, "w");

	load(fixture->file, BASE, "old");
	int64_t before_ns = next_time();
	load(memory, BASE, "new");
	size_t size = (size_t)ftell(memory);
	fclose(memory);
	fwrite(record, 1, size - 1, fixture->file);
	int64_t between_ns = next_time();
	assert_name(fixture, BASE, between_ns, "");
	fputc(record[size - 1], fixture->file);
	assert_name(fixture, BASE, next_time(), "new");
	assert_name(fixture, BASE, between_ns, "new");
	assert_name(fixture, BASE, before_ns, "old");
}

static void test_damage_is_skipped(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	load(fixture->file, BASE, "replaced");
	load(fixture->file, BASE + 16, "kept");
	fputs("these bytes are no record, and there are many more of them than a record has",
	      fixture->file);
	assert_name(fixture, BASE + 16, next_time(), "kept");
	assert_warning(fixture, "damaged");
	load(fixture->file, BASE, "later");
	assert_name(fixture, BASE, next_time(), "later");
}

static void test_lines_of_a_wrong_size(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	for (int error = -8; error <= 96; error += 8) {
		g_autofree char *name = g_strdup_printf("%d", error);
		uint32_t words[16] = { DUMP_LINES, (uint32_t)((int)sizeof words + error),
			                   [4] = BASE, [6] = 1,
			                   [8] = BASE, [10] = 1,
			                   [12] = 'a' };

		load(fixture->file, BASE, "replaced");
		fwrite(words, sizeof words, 1, fixture->file);
		load(fixture->file, BASE, name);
		load(fixture->file, BASE + 16, "next");
		assert_name(fixture, BASE, next_time(), name);
	}
	assert_warning(fixture, NULL);
}

static void test_records_of_an_earlier_process(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	load(fixture->file, BASE, "ours");
	dump_load(fixture->file, 1, 0, BASE, any_code, 16, "left over");
	assert_name(fixture, BASE, next_time(), "ours");
}

static void test_old_file(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	load(fixture->file, BASE, "stale");
	g_assert_cmpint(futimens(fileno(fixture->file), (struct timespec[2]){ 0 }), ==, 0);
	assert_name(fixture, BASE, next_time(), "");
	assert_warning(fixture, "older than the process");
}

static void test_file_of_another_user(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	load(fixture->file, BASE, "planted");
	if (fchown(fileno(fixture->file), 12345, (gid_t)-1) != 0) {
		g_test_skip("only root can give a file away");
		return;
	}
	assert_name(fixture, BASE, next_time(), "");
	assert_warning(fixture, "another user");
}

static guint line_count(Fixture *fixture, const char *name, uint64_t last_offset)
{
	DumpLine lines[] = { { BASE, 1, "a" }, { BASE + last_offset, 2, "a" } };

	dump_lines(fixture->file, BASE, lines, G_N_ELEMENTS(lines));
	load(fixture->file, BASE, name);
	g_autoptr(JitFunction) function = jitdump_find(fixture->dump, BASE, next_time());

	return function->lines->len;
}

static void test_doubtful_lines(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	g_assert_cmpuint(line_count(fixture, "JS:*f", 8), ==, 2);
	g_assert_cmpuint(line_count(fixture, "JS:^f", 8), ==, 0);
	g_assert_cmpuint(line_count(fixture, "f", 17), ==, 0);
}

/* The file of the one line of a V8 function in /usr/local/share/app/a.js, or NULL. */
static char *restored_path(const char *rest)
{
	static const char name[] = "JS:*f /usr/local/share/app/a.js:1:1\0\xc3";
	struct {
		uint64_t words[5];
		char name_and_code[sizeof name - 1];
	} __attribute__((packed)) load = { .words = { 0, BASE, BASE, 1 } };
	struct {
		uint64_t words[4], pointer, key;
		char rest[32];
	} lines = { { BASE, 1, BASE, 7 }, .pointer = 0x12345678, .key = 0xff00ff00ff00ff00 };

	memcpy(load.name_and_code, name, sizeof load.name_and_code);
	g_strlcpy(lines.rest, rest, sizeof lines.rest);
	g_autoptr(JitFunction) function = jit_function_parse(
	    &(JitRecords){ BASE, BASE + 1, byte_reader_over(&load, sizeof load),
	                   byte_reader_over(&lines, sizeof lines), .is_from_v8 = true });

	return g_strdup(g_array_index(function->lines, JitLine, 0).file);
}

static void test_overwritten_path(void)
{
	g_autofree char *path = restored_path("/app/a.js");

	g_assert_cmpstr(path, ==, "/usr/local/share/app/a.js");
	g_assert_null(restored_path("/app/b.js"));
	g_assert_null(restored_path("/a.js"));
}

static void test_latin1_path(void)
{
	const struct {
		uint64_t words[5];
		char name_and_code[3];
	} __attribute__((packed)) load = { { 0, BASE, BASE, 1 }, "f\0\xc3" };
	const struct {
		uint64_t words[4];
		char path[16];
	} lines = { { BASE, 1, BASE, 7 }, "/caf\xe9/a.js" };
	g_autoptr(JitFunction) function = jit_function_parse(
	    &(JitRecords){ BASE, BASE + 1, byte_reader_over(&load, sizeof load),
	                   byte_reader_over(&lines, sizeof lines), .is_from_v8 = true });

	g_assert_cmpstr(g_array_index(function->lines, JitLine, 0).file, ==, "/caf\xc3\xa9/a.js");
}

static void test_zeros_are_no_code(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	load(fixture->file, BASE, "not yet in place");
	g_autoptr(JitFunction) function = jitdump_find(fixture->dump, BASE, next_time());

	g_assert_null(function->code);
}

static guint count_descriptors(void)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	guint count = 0;

	while (g_dir_read_name(descriptors))
		count++;
	return count;
}

static void test_file_is_closed_with_its_last_user(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	guint before = count_descriptors();

	g_clear_pointer(&fixture->maps, maps_unref);
	g_assert_cmpuint(count_descriptors(), ==, before - 1);
	assert_name(fixture, BASE, next_time(), "");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
#define ADD(name) g_test_add("/jitdump/" #name, Fixture, NULL, set_up, test_##name, tear_down)
	ADD(random_histories);
	ADD(partial_record);
	ADD(damage_is_skipped);
	ADD(lines_of_a_wrong_size);
	ADD(records_of_an_earlier_process);
	ADD(old_file);
	ADD(file_of_another_user);
	ADD(doubtful_lines);
	ADD(zeros_are_no_code);
	ADD(file_is_closed_with_its_last_user);
	g_test_add_func("/jitdump/overwritten_path", test_overwritten_path);
	g_test_add_func("/jitdump/latin1_path", test_latin1_path);
	return g_test_run();
}
