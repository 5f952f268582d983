/* Finding areas of probes in a process, which is this one, and refusing damaged ones. */
#include <sys/mman.h>
#include <unistd.h>

#include "module/maps.h"

enum { PAGE = 4096, PAGES = 4, JIT_MAPPINGS = 1500 };

typedef struct {
	AreaHeader header;
	AreaMark marks[2];
	AreaPatch patches[2];
} Stubs;

typedef struct {
	ModuleSet *modules;
	Maps *maps;
	char *pages; /* PAGES of them, in a mapping of their own */
} Fixture;

static char *reserve(size_t pages)
{
	char *start = mmap(NULL, pages * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	g_assert_true(start != MAP_FAILED);
	return start;
}

static void open_pages(char *start, size_t pages)
{
	g_assert_cmpint(mprotect(start, pages * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC), ==, 0);
}

static void set_up(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	*fixture = (Fixture){ module_set_new(NULL), NULL, reserve(PAGES + 2) + PAGE };
	open_pages(fixture->pages, PAGES);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	munmap(fixture->pages - PAGE, (size_t)(PAGES + 2) * PAGE);
	maps_unref(fixture->maps);
	module_set_free(fixture->modules);
}

static Stubs *write_area(char *pages, size_t page)
{
	Stubs *area = (void *)(pages + page * PAGE);

	*area = (Stubs){
		{ AREA_MAGIC, AREA_VERSION, PAGE, (uintptr_t)area, .serial = page + 1,
		  .mark_offset = offsetof(Stubs, marks), .mark_count = 2,
		  .patch_offset = offsetof(Stubs, patches), .patch_count = 2 },
		{ { 0x1000, 1000, 0, MARK_HOOK }, { 0x1004, 1010, 0, MARK_COPY } },
		{ { 0x1000, 0x1000, .size = 2 }, { 0x1020, 0x1000, .size = 5 } },
	};
	return area;
}

/* Returns whether the code is the same as before. */
static bool read_again(Fixture *fixture)
{
	Maps *maps = maps_read(fixture->modules, getpid(), fixture->maps);
	bool same = fixture->maps && maps_same_code(fixture->maps, maps);

	maps_unref(fixture->maps);
	fixture->maps = maps;
	return same;
}

static void test_areas_follow_each_other(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	for (size_t page = 0; page < PAGES; page++)
		write_area(fixture->pages, page);
	read_again(fixture);
	g_assert_cmpuint(fixture->maps->areas->len, ==, PAGES);
	g_assert_null(fixture->maps->generated);

	const ProbeArea *area = fixture->maps->areas->pdata[1];
	uint64_t start = (uintptr_t)fixture->pages + PAGE;
	g_assert_null(area_find_mark(area, start + 999));
	g_assert_true(area_find_mark(area, start + 1009) == &area->marks[0]);
	g_assert_true(area_find_mark(area, start + 1010) == &area->marks[1]);
	g_assert_null(area_find_mark(area, start + PAGE));
	g_assert_true(area_find_patch(area, 0x1020) == &area->patches[1]);
	g_assert_null(area_find_patch(area, 0x1021));

	g_assert_true(read_again(fixture));
	g_assert_true(fixture->maps->areas->pdata[1] == area);
	write_area(fixture->pages, 1)->header.serial = 99;
	g_assert_false(read_again(fixture));
}

static void test_generated_code_on_both_sides(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	uint64_t start = (uintptr_t)write_area(fixture->pages, 0);

	read_again(fixture);
	open_pages(fixture->pages - PAGE, 1);
	read_again(fixture);
	const Maps *maps = fixture->maps;
	g_assert_cmpuint(maps->areas->len, ==, 1);
	g_assert_true(maps_find_code(maps, start - 1)->module == maps->generated);
	g_assert_cmpstr(maps_find_code(maps, start)->module->path, ==, "[probe]");
	g_assert_true(maps_find_code(maps, start + PAGE)->module == maps->generated);
}

static void test_among_many_mappings(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	char *pages = reserve((size_t)2 * JIT_MAPPINGS);

	for (size_t i = 0; i < JIT_MAPPINGS; i++) {
		open_pages(pages + 2 * i * PAGE, 1);
		if (i % 3 == 0)
			write_area(pages, 2 * i);
	}
	read_again(fixture);
	g_assert_cmpuint(fixture->maps->areas->len, ==, JIT_MAPPINGS / 3);
	munmap(pages, (size_t)2 * JIT_MAPPINGS * PAGE);
}

static void test_patches_that_disagree(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	uint64_t pc = 0x1020;

	write_area(fixture->pages, 0);
	read_again(fixture);
	g_assert_true(maps_span_undo_patch(&(MapsSpan){ fixture->maps, NULL }, &pc));
	g_assert_cmphex(pc, ==, 0x1000);

	write_area(fixture->pages, 1)->patches[1].original = 0x1040;
	read_again(fixture);
	pc = 0x1020;
	g_assert_false(maps_span_undo_patch(&(MapsSpan){ fixture->maps, NULL }, &pc));
}

static void test_damage_is_refused(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
	static const struct {
		size_t offset;
		uint8_t flip;
	} damages[] = {
		{ offsetof(Stubs, header.magic), 1 },
		{ offsetof(Stubs, header.version), 2 },
		{ offsetof(Stubs, header.size), 1 },
		{ offsetof(Stubs, header.size) + 2, 1 },
		{ offsetof(Stubs, header.address) + 2, 1 },
		{ offsetof(Stubs, header.mark_count) + 3, 0x10 },
		{ offsetof(Stubs, header.patch_offset) + 3, 0xff },
		{ offsetof(Stubs, header.image_size) + 2, 1 },
		{ offsetof(Stubs, marks[0].offset) + 1, 4 },
		{ offsetof(Stubs, marks[1].kind), 3 },
		{ offsetof(Stubs, patches[0].address), 0x1f },
		{ offsetof(Stubs, patches[1].size), 3 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
		((uint8_t *)write_area(fixture->pages, 0))[damages[i].offset] ^= damages[i].flip;
		read_again(fixture);
		g_assert_cmpuint(fixture->maps->areas->len, ==, 0);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/areas/follow", Fixture, NULL, set_up, test_areas_follow_each_other, tear_down);
	g_test_add("/areas/merged", Fixture, NULL, set_up, test_generated_code_on_both_sides,
	           tear_down);
	g_test_add("/areas/many", Fixture, NULL, set_up, test_among_many_mappings, tear_down);
	g_test_add("/areas/disagree", Fixture, NULL, set_up, test_patches_that_disagree, tear_down);
	g_test_add("/areas/damage", Fixture, NULL, set_up, test_damage_is_refused, tear_down);
	return g_test_run();
}
