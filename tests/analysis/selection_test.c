/* Holds every view against a naive count over random profiles. */
#include "analysis/lanes.h"
#include "profile/pattern.h"
#include "table/calls.h"
#include "table/columns/sort.h"
#include "table/rows.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 60 };

typedef struct {
	ProfileFrame frame;
	uint32_t module;
} Step;

/* Whether step `at` of a stack, outermost first, belongs to `row`. */
typedef bool Belongs(const Row *row, const Step *steps, uint32_t at);

static GArray *expand(const Profile *profile, uint32_t stack, bool no_inline)
{
	GArray *steps = g_array_new(FALSE, FALSE, sizeof(Step));

	for (; stack != STACK_EMPTY; stack = profile_stack(profile, stack)->parent) {
		const ProfileLocation *location =
		    profile_location(profile, profile_stack(profile, stack)->location);
		Step step = { .module = location->module };
		if (location->frame_count == 0)
			g_array_prepend_val(steps, step);
		for (uint32_t i = 0; i < location->frame_count; i++) {
			step.frame = *profile_frame(profile, location->first_frame + i);
			if (!no_inline || i + 1 == location->frame_count)
				g_array_prepend_val(steps, step);
		}
	}
	return steps;
}

static bool passes_through(const Profile *profile, const GArray *steps, const char *name)
{
	for (uint32_t at = 0; at < steps->len; at++)
		if (g_str_equal(
		        profile_function(profile, g_array_index(steps, Step, at).frame.function)->name,
		        name))
			return true;
	return false;
}

static Cost weigh(const Profile *profile, const Filter *filter, const ProfileSample *sample,
                  const GArray *steps)
{
	bool running = sample->state == STATE_RUNNING;

	if ((filter->focus && !passes_through(profile, steps, *filter->focus)) ||
	    (filter->ignore && passes_through(profile, steps, *filter->ignore)) ||
	    (filter->threads &&
	     !g_str_equal(profile_thread(profile, sample->thread)->name, *filter->threads)) ||
	    filter->metric == (running ? METRIC_WAIT : METRIC_CPU))
		return (Cost){ 0 };
	return (Cost){ (double)(filter->metric == METRIC_CPU ? sample->cpu_ns : sample->wall_ns),
		           sample->count };
}

static void assert_same_cost(Cost actual, Cost expected)
{
	g_assert_cmpfloat(actual.amount, ==, expected.amount);
	g_assert_cmpint(actual.samples, ==, expected.samples);
}

static void check_rows(const Selection *selection, const Rows *rows, Belongs *belongs)
{
	const Profile *profile = selection->profile;
	g_autofree Tally *expected = g_new0(Tally, rows->array->len + 1);
	Cost whole = { 0 }, listed = { 0 };

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		g_autoptr(GArray) steps =
		    expand(profile, profile_sample(profile, i)->stack, selection->filter.no_inline);
		Cost cost = weigh(profile, &selection->filter, profile_sample(profile, i), steps);
		cost_add(&whole, cost);
		for (uint32_t r = 0; r < rows->array->len; r++) {
			bool anywhere = false, at_leaf = false;
			for (uint32_t at = 0; at < steps->len; at++)
				anywhere |= at_leaf = belongs(rows_at(rows, r), (Step *)steps->data, at);
			cost_add(&expected[r].total, anywhere ? cost : (Cost){ 0 });
			cost_add(&expected[r].self, at_leaf ? cost : (Cost){ 0 });
		}
	}
	for (uint32_t r = 0; r < rows->array->len; r++) {
		assert_same_cost(rows_at(rows, r)->self, expected[r].self);
		assert_same_cost(rows_at(rows, r)->total, expected[r].total);
		cost_add(&listed, rows_at(rows, r)->depth == 0 ? expected[r].self : (Cost){ 0 });
	}
	assert_same_cost(selection->total, whole);
	assert_same_cost(listed, whole);
}

static bool in_function(const Row *row, const Step *steps, uint32_t at)
{
	return steps[at].frame.function == row->function;
}

static bool on_line(const Row *row, const Step *steps, uint32_t at)
{
	return in_function(row, steps, at) && steps[at].frame.file == row->file &&
	       steps[at].frame.line == row->line;
}

static bool in_file(const Row *row, const Step *steps, uint32_t at)
{
	return steps[at].frame.file == row->file;
}

static bool in_module(const Row *row, const Step *steps, uint32_t at)
{
	return steps[at].module == row->module;
}

static bool under_caller(const Row *row, const Step *steps, uint32_t at)
{
	return in_function(row, steps, at) &&
	       (row->depth == 0 || (at > 0 && steps[at - 1].frame.function == row->caller));
}

/* A call of a function that is on the stack already goes back to that frame. */
static void collapse(GArray *steps)
{
	Step *step = (Step *)steps->data;
	uint32_t kept = 0;

	for (uint32_t at = 0; at < steps->len; at++) {
		uint32_t earlier = 0;
		while (earlier < kept && step[earlier].frame.function != step[at].frame.function)
			earlier++;
		step[earlier] = step[at];
		kept = earlier + 1;
	}
	g_array_set_size(steps, kept);
}

static void reverse(GArray *steps)
{
	Step *step = (Step *)steps->data;

	for (uint32_t at = 0; at < steps->len / 2; at++) {
		Step outer = step[at];
		step[at] = step[steps->len - 1 - at];
		step[steps->len - 1 - at] = outer;
	}
}

static void check_tree(const Selection *selection, TreeShape shape)
{
	const Profile *profile = selection->profile;
	g_autoptr(CallTree) tree = calltree_new(selection, shape);
	g_autoptr(Rows) rows = rows_tree(selection, tree, (TreeWalk){ 0 });
	g_autofree Tally *expected = g_new0(Tally, rows->array->len + 1);

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		g_autoptr(GArray) steps =
		    expand(profile, profile_sample(profile, i)->stack, selection->filter.no_inline);
		Cost cost = weigh(profile, &selection->filter, profile_sample(profile, i), steps);
		uint32_t depth = 0;
		if (shape.no_recursion)
			collapse(steps);
		if (shape.bottom_up)
			reverse(steps);
		for (uint32_t r = 0; !cost_is_zero(cost) && depth < steps->len; r++) {
			g_assert_cmpuint(r, <, rows->array->len);
			g_assert_cmpuint(rows_at(rows, r)->depth, >=, depth);
			if (rows_at(rows, r)->depth != depth ||
			    !in_function(rows_at(rows, r), (Step *)steps->data, depth))
				continue;
			cost_add(&expected[r].total, cost);
			if (++depth == (shape.bottom_up ? 1 : steps->len))
				cost_add(&expected[r].self, cost);
		}
	}
	for (uint32_t r = 0; r < rows->array->len; r++) {
		assert_same_cost(rows_at(rows, r)->self, expected[r].self);
		assert_same_cost(rows_at(rows, r)->total, expected[r].total);
	}
}

/* The function's detail agrees with the callers report, seen from either end of a call. */
static void check_calls(const Selection *selection, const Rows *callers)
{
	for (uint32_t r = 0; r < callers->array->len; r++) {
		const Row *call = rows_at(callers, r);
		if (call->depth == 0)
			continue;
		g_autoptr(Rows) above = rows_callers_of(selection, call->function);
		g_autoptr(Rows) below =
		    rows_callees_of(selection, (ProfileFrame){ .function = call->caller });
		Cost from_above = { 0 }, from_below = { 0 };
		for (uint32_t i = 0; i < above->array->len; i++)
			if (rows_at(above, i)->function == call->caller)
				cost_add(&from_above, rows_at(above, i)->total);
		for (uint32_t i = 0; i < below->array->len; i++)
			if (rows_at(below, i)->function == call->function)
				cost_add(&from_below, rows_at(below, i)->total);
		assert_same_cost(from_above, call->total);
		assert_same_cost(from_below, call->total);
	}
}

static void check_lanes(const Selection *selection, uint32_t count)
{
	uint32_t threads = selection->profile->threads->len;
	g_autofree Slice *slices = g_new0(Slice, (size_t)threads * count);
	g_autofree Slice **lanes = g_new0(Slice *, threads);

	for (uint32_t thread = 0; thread < threads; thread++)
		lanes[thread] = slices + (size_t)thread * count;
	lanes_fill(selection, slicing_of(selection, count), lanes);
	for (uint32_t thread = 0; thread < threads; thread++) {
		for (size_t state = 0; state < STATE_COUNT; state++) {
			double sum_ns = 0;
			for (uint32_t slice = 0; slice < count; slice++)
				sum_ns += lanes[thread][slice].state_ns[state];
			g_assert_cmpfloat(sum_ns, ==, selection->threads[thread].states[state].amount);
		}
	}
}

static void check_sorting(const Selection *selection, Rows *rows, SortOrder order)
{
	CellContext cells = { .selection = selection };
	uint32_t count = rows->array->len;

	g_assert_cmpuint(rows_sort(rows, &cells, order)->array->len, ==, count);
	for (uint32_t r = 1; r < count; r++) {
		double rise = cell_number(&cells, rows_at(rows, r), order.column) -
		              cell_number(&cells, rows_at(rows, r - 1), order.column);
		g_assert_cmpfloat(order.reverse ? rise : -rise, >=, 0);
	}
}

/* The overview's lines are those that --mine gives. */
static void check_own_lines(const Selection *selection)
{
	Filter filter = selection->filter;

	filter.mine = true;
	g_autoptr(Selection) mine = selection_new(selection->profile, &filter);
	g_autoptr(Rows) lines = rows_lines(mine);
	g_autoptr(Rows) own = rows_own_lines(selection, 5);

	for (uint32_t r = 0; r < own->array->len; r++) {
		const Row *row = rows_at(own, r);
		uint32_t at = 0;
		while (at < lines->array->len && rows_at(lines, at)->key != row->key)
			at++;
		g_assert_cmpuint(at, <, lines->array->len);
		assert_same_cost(row->self, rows_at(lines, at)->self);
	}
}

static void test_views(void)
{
	static const ColumnId sorted_by[] = { COLUMN_SELF,         COLUMN_TOTAL,
		                                  COLUMN_SELF_PCT,     COLUMN_TOTAL_PCT,
		                                  COLUMN_SELF_SAMPLES, COLUMN_TOTAL_SAMPLES,
		                                  COLUMN_SELF_MARGIN,  COLUMN_TOTAL_MARGIN };
	g_auto(GStrv) focus = g_strsplit("f2", ",", 0);
	g_auto(GStrv) ignore = g_strsplit("f3", ",", 0);
	g_auto(GStrv) threads = g_strsplit("renamed", ",", 0);

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		Filter filter = { .metric = seed % (METRIC_WALL + 1),
			              .no_inline = pick(rand, 2),
			              .focus = pick(rand, 3) ? NULL : focus,
			              .ignore = pick(rand, 3) ? NULL : ignore,
			              .threads = pick(rand, 3) ? NULL : threads };
		g_autoptr(Selection) selection = selection_new(profile, &filter);
		g_autoptr(Rows) flat = rows_flat(selection);
		g_autoptr(Rows) lines = rows_lines(selection);
		g_autoptr(Rows) files = rows_files(selection);
		g_autoptr(Rows) modules = rows_modules(selection);
		g_autoptr(Rows) callers = rows_callers(selection, NULL);

		check_rows(selection, flat, in_function);
		check_rows(selection, lines, on_line);
		check_rows(selection, modules, in_module);
		check_rows(selection, callers, under_caller);
		check_rows(selection, files, in_file);
		for (uint32_t shape = 0; shape < 4; shape++)
			check_tree(selection, (TreeShape){ shape & 1, .no_recursion = shape >> 1 });
		check_calls(selection, callers);
		check_own_lines(selection);
		check_lanes(selection, 1 + pick(rand, 200));
		check_sorting(selection, lines,
		              (SortOrder){ sorted_by[pick(rand, G_N_ELEMENTS(sorted_by))], pick(rand, 2) });
	}
}

static void test_ranges_add_up(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		Filter filter = { .metric = seed % (METRIC_WALL + 1) };
		g_autoptr(Selection) whole = selection_new(profile, &filter);
		Cost sum = { 0 };

		for (; filter.from_ns <= profile->counters.duration_ns; filter.from_ns = filter.to_ns) {
			filter.to_ns += 1 + pick(rand, 3000);
			g_autoptr(Selection) part = selection_new(profile, &filter);
			cost_add(&sum, part->total);
		}
		assert_same_cost(sum, whole->total);
	}
}

static void test_quoted_pattern_matches_only_its_text(void)
{
	static const char letters[] = "ab*?[]\\!^-";
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	for (int round = 0; round < 20000; round++) {
		char texts[2][4] = { 0 };
		for (size_t which = 0; which < 2; which++)
			for (uint32_t i = 1 + pick(rand, 3); i-- > 0;)
				texts[which][i] = letters[pick(rand, sizeof letters - 1)];
		g_autofree char *pattern = pattern_quote(texts[0]);
		g_assert_true(
		    pattern_matches_thread(pattern, &(ProfileThread){ .tid = 1, .name = texts[0] }));
		/* Any pattern matches its own exact text too. */
		g_assert_true(
		    g_str_equal(texts[0], texts[1]) || g_str_equal(pattern, texts[1]) ||
		    !pattern_matches_thread(pattern, &(ProfileThread){ .tid = 1, .name = texts[1] }));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/analysis/views", test_views);
	g_test_add_func("/analysis/ranges-add-up", test_ranges_add_up);
	g_test_add_func("/analysis/quoting", test_quoted_pattern_matches_only_its_text);
	return g_test_run();
}
