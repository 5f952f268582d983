/* Listings of random code, lines and text must lose no cost and stay in bounds. */
#include "arch/disassembly.h"
#include "table/listing/assembly.h"
#include "table/listing/source.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 60 };

static bool is_in(const Selection *selection, uint32_t location, uint32_t function)
{
	const ProfileFrame *frames;
	bool found = false;

	for (uint32_t i = selection_frames(selection, location, &frames); i-- > 0;)
		found |= frames[i].function == function;
	return found;
}

static double landed_in(const Selection *selection, uint32_t function)
{
	const Profile *profile = selection->profile;
	double ns = 0;

	for (guint i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		if (is_in(selection, profile_stack(profile, sample->stack)->location, function))
			ns += (double)sample->wall_ns;
	}
	return ns;
}

static int check_assembly(const Selection *selection, const Row *function)
{
	g_autoptr(Assembly) assembly = assembly_new(selection, function->function, "...");
	g_autoptr(Rows) rows = assembly_rows(assembly);
	double self_ns = 0, total_ns = 0;
	int placed = 0;

	for (guint at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		g_autofree char *text = assembly_text(assembly, row);

		g_assert_true(*text && g_utf8_validate(text, -1, NULL));
		g_assert_cmpfloat(row->total.amount, <=, function->total.amount);
		self_ns += row->self.amount;
		total_ns += row->total.amount;
		placed += row->address && row->total.amount > 0;
	}
	g_assert_cmpfloat(total_ns, >=, function->total.amount);
	g_assert_cmpfloat(self_ns, ==, landed_in(selection, function->function));
	return placed;
}

static void check_source(const Selection *selection, const Row *function)
{
	g_autoptr(Source) source = source_new(selection, function->function);
	g_autoptr(Rows) rows = source_rows(source);
	double self_ns = 0;

	for (guint at = 0; at < rows->array->len; at++) {
		g_autofree char *text = source_text(source, rows_at(rows, at));
		g_assert_true(g_utf8_validate(text, -1, NULL));
		self_ns += rows_at(rows, at)->self.amount;
	}
	g_assert_cmpfloat(self_ns, ==, function->self.amount);
}

static void scramble_sources(Profile *profile, GRand *rand)
{
	static const char *const words[] = { "\n", "\n", "\r\n", "{",  "}", "(",   ")",     "/*",  "*/",
		                                 "'",  "\"", "\\",   "\t", ",", "#if", "#else", "\xff" };

	for (uint32_t id = 1; id < profile->files->len; id++) {
		GString *text = g_string_new(NULL);
		for (uint32_t left = pick(rand, 80); left > 0; left--)
			g_string_append(text, words[pick(rand, G_N_ELEMENTS(words))]);
		g_bytes_unref(profile_file(profile, id)->text);
		profile_file(profile, id)->text = g_string_free_to_bytes(text);
	}
}

static void test_costs(void)
{
	int placed = 0;

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		scramble_sources(profile, rand);
		g_autoptr(Selection) selection =
		    selection_new(profile, &(Filter){ METRIC_WALL, .no_inline = seed % 2 });
		g_autoptr(Rows) functions = rows_flat(selection);

		for (guint at = 0; at < functions->array->len; at++) {
			placed += check_assembly(selection, rows_at(functions, at));
			check_source(selection, rows_at(functions, at));
		}
	}
	g_assert_cmpint(placed, >, SEEDS);
}

static void test_damaged_lines(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(Profile) profile = random_profile_new(rand);
	int refused = 0, accepted = 0;

	for (guint round = 0; round < 2000; round++) {
		ProfileCode code = *profile_code(profile, round % profile->code->len);
		if (!code.lines)
			continue;
		size_t size = 1 + pick(rand, (uint32_t)g_bytes_get_size(code.lines));
		uint8_t *data = g_memdup2(g_bytes_get_data(code.lines, NULL), size);
		data[pick(rand, (uint32_t)size)] ^= (uint8_t)(1 << pick(rand, 8));
		g_autoptr(GBytes) damaged = code.lines = g_bytes_new_take(data, size);
		g_autoptr(LineMap) map = line_map_decode(profile, &code);

		++*(map ? &accepted : &refused);
		for (guint i = 0; map && i < map->spans->len; i++) {
			g_assert_cmpuint(g_array_index(map->spans, LineSpan, i).call, <=, map->calls->len);
			g_assert_cmpuint(g_array_index(map->spans, LineSpan, i).file, <, profile->files->len);
		}
	}
	g_assert_true(refused > 0 && accepted > 0);
}

/* As in glibc's string functions: Capstone 4 knows neither, and must not lose its place. */
static void test_unknown_instructions(void)
{
	static const uint8_t bytes[] = { 0x62, 0xf3, 0x7d, 0x20, 0x3f, 0x07, 0x00, /* vpcmpeqb */
		                             0xc5, 0xfb, 0x93, 0xc0,                   /* kmovd */
		                             0xc3 };
	g_autoptr(GStringChunk) strings = g_string_chunk_new(64);
	g_autoptr(GArray) found = code_disassemble(&(Code){ bytes, sizeof bytes, 0 }, strings);

	g_assert_cmpuint(found->len, ==, 3);
	g_assert_cmpuint(g_array_index(found, Disassembled, 1).address, ==, 7);
	g_assert_true(g_str_has_prefix(g_array_index(found, Disassembled, 2).mnemonic, "ret"));
}

static uint32_t add_frame(Profile *profile, uint32_t parent, uint32_t function, uint64_t address)
{
	uint32_t location = profile_intern_location(profile, NO_MODULE, address);

	profile_name_location(profile, location, &(ProfileFrame){ .function = function }, 1);
	return profile_intern_stack(profile, parent, location);
}

static void test_following(void)
{
	static const uint8_t code[] = { 0xff, 0xd0, 0xeb, 0xfc, 0xc3 }; /* call *%rax; jmp back; ret */
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(GBytes) bytes = g_bytes_new_static(code, sizeof code);
	uint32_t caller = profile_intern_function(profile, &(ProfileFunction){ .name = "caller" });
	uint32_t callee = profile_intern_function(profile, &(ProfileFunction){ .name = "callee" });
	ProfileSample sample = { .cpu_ns = 1, .count = 1 };

	profile_add_thread(profile, profile_add_process(profile, 1, "", ""), 1, "");
	profile_add_code(profile, &(ProfileCode){ caller, 0x10, bytes, NULL, NO_MODULE });
	sample.stack = add_frame(profile, add_frame(profile, STACK_EMPTY, caller, 0x11), callee, 0x20);
	g_array_append_val(profile->samples, sample);
	g_autoptr(Selection) selection = selection_new(profile, &filter_default);
	g_autoptr(Assembly) assembly = assembly_new(selection, caller, NULL);
	g_autoptr(Rows) rows = assembly_rows(assembly);
	JumpTarget call = assembly_follow(assembly, selection, rows_at(rows, 1));
	JumpTarget jump = assembly_follow(assembly, selection, rows_at(rows, 2));

	g_assert_true(call.kind == JUMP_TO_FUNCTION && call.index == callee);
	g_assert_true(jump.kind == JUMP_TO_ROW && jump.index == 1);
	g_assert_true(assembly_follow(assembly, selection, rows_at(rows, 3)).kind == JUMP_TO_NOTHING);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/assembly/costs", test_costs);
	g_test_add_func("/assembly/damaged-lines", test_damaged_lines);
	g_test_add_func("/assembly/unknown-instructions", test_unknown_instructions);
	g_test_add_func("/assembly/following", test_following);
	return g_test_run();
}
