/* Saving and loading, also when the disk or the file is at fault. Files go in a temporary
 * directory. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/file/reader.h"
#include "profile/file/sql.h"
#include "profile/file/writer.h"
#include "profile/mirror.h"
#include "report/report_text.h"
#include "report/views.h"
#include "tests/helpers/random_profile.h"

#define PATH "test.cgp"

static void describe_bytes(GString *text, GBytes *bytes)
{
	g_string_append_printf(text, " %zd %u\n", bytes ? (ssize_t)g_bytes_get_size(bytes) : -1,
	                       bytes ? g_bytes_hash(bytes) : 0);
}

#define EACH(type, entry, array)                                                                   \
	for (const type *(entry) = (type *)(array)->data;                                              \
	     (array)->len && (entry) < (type *)(array)->data + (array)->len; (entry)++)

static void describe_probes(GString *text, const Profile *profile)
{
	EACH(ProfileProbe, p, profile->probes) {
		const ProfileTiming *t = &p->timing;
		g_autoptr(GBytes) bins =
		    p->bins ? g_bytes_new(p->bins->data, p->bins->len * sizeof(ProfileBin)) : NULL;

		g_string_append_printf(text, "%s %u %lx %u %u %u %s %d %d %d %ld %ld", p->name, p->module,
		                       p->address, p->location, p->asked, p->done, p->reason, p->active,
		                       p->partial, p->inlined, p->calls, p->gap_calls);
		g_string_append_printf(text, " %ld %ld %ld %ld %ld %ld %ld", t->calls, t->tail_calls,
		                       t->sum_ns, t->inclusive_ns, t->exclusive_ns, t->min_ns, t->max_ns);
		describe_bytes(text, bins);
	}
	EACH(ProfileVisits, v, profile->visits)
		g_string_append_printf(text, "%u %u %u %ld %ld\n", v->probe, v->file, v->line, v->count,
		                       v->gap_count);
	EACH(ProfileSpan, s, profile->spans)
		g_string_append_printf(text, "%ld %ld %u %u %u\n", s->time_ns, s->duration_ns, s->probe,
		                       s->thread, s->kind);
}

static void describe_tracks(GString *text, const Profile *profile)
{
	EACH(ProfileAllocation, a, profile->allocations)
		g_string_append_printf(text, "%ld %a %a %u %u %u %u %s\n", a->time_ns, a->bytes, a->blocks,
		                       a->count, a->thread, a->stack, a->size_class, a->type);
	EACH(ProfileHeapSite, s, profile->heap_sites)
		g_string_append_printf(text, "%u %u %a %a %a %a %u %u %u\n", s->thread, s->stack,
		                       s->live_bytes, s->live_blocks, s->peak_bytes, s->short_lived,
		                       s->live_count, s->peak_count, s->short_count);
	EACH(ProfileEvent, e, profile->events)
		g_string_append_printf(text, "%ld %ld %u %u %u %u\n", e->time_ns, e->amount, e->count,
		                       e->thread, e->stack, e->metric);
	EACH(ProfileGauge, g, profile->gauges)
		g_string_append_printf(text, "%ld %ld %u\n", g->time_ns, g->value, g->kind);
	for (size_t i = 0; i < SIZE_CLASSES; i++)
		g_string_append_printf(text, "%ld %ld\n", profile->sizes[i].bytes,
		                       profile->sizes[i].blocks);
}

/* Names every member by hand, so that a mistake in profile/schema.h cannot hide itself. */
static char *describe(const Profile *profile)
{
	GString *text = g_string_new(profile->ending);

	for (uint32_t i = 0; i < profile->notes->len; i++)
		g_string_append(text, profile->notes->pdata[i]);
	EACH(ProfileModule, m, profile->modules)
		g_string_append_printf(text, "%s %s %s %s %s\n", m->path, m->name, m->build_id, m->symbols,
		                       m->advice);
	EACH(ProfileFile, f, profile->files) {
		g_string_append_printf(text, "%s %d", f->path, f->stale);
		describe_bytes(text, f->text);
	}
	EACH(ProfileFunction, f, profile->functions)
		g_string_append_printf(text, "%s %u %u %u\n", f->name, f->module, f->file, f->line);
	EACH(ProfileCode, c, profile->code) {
		g_string_append_printf(text, "%u %lx %u", c->function, c->address, c->module);
		describe_bytes(text, c->bytes);
		describe_bytes(text, c->lines);
	}
	EACH(ProfileLabel, l, profile->labels)
		g_string_append_printf(text, "%lx %u %u %s %s\n", l->address, l->size, l->module, l->name,
		                       l->suffix);
	EACH(ProfileLocation, l, profile->locations)
		g_string_append_printf(text, "%lx %u %u %u\n", l->address, l->module, l->first_frame,
		                       l->frame_count);
	EACH(ProfileProcess, p, profile->processes)
		g_string_append_printf(text, "%d %s %s\n", p->pid, p->name, p->command);
	EACH(ProfileThread, t, profile->threads)
		g_string_append_printf(text, "%u %d %s %s\n", t->process, t->tid, t->name, t->kernel_name);
	EACH(ProfileWait, w, profile->waits)
		g_string_append_printf(text, "%s %s %s %d %u\n", w->call, w->object, w->symbol, w->pid,
		                       w->role);
	EACH(ProfileHold, h, profile->holds)
		g_string_append_printf(text, "%u %u\n", h->rest, h->wait);
	EACH(ProfileFrame, f, profile->frames)
		g_string_append_printf(text, "%u %u %u\n", f->function, f->file, f->line);
	EACH(ProfileStack, s, profile->stacks)
		g_string_append_printf(text, "%u %u\n", s->parent, s->location);
	EACH(ProfileSample, s, profile->samples)
		g_string_append_printf(text, "%ld %ld %ld %u %u %u %u %u %d %u\n", s->time_ns, s->wall_ns,
		                       s->cpu_ns, s->count, s->thread, s->stack, s->wait, s->state, s->woke,
		                       s->holds);
	describe_probes(text, profile);
	describe_tracks(text, profile);
	return g_string_free(text, FALSE);
}

static void assert_same(const Profile *actual, const Profile *expected)
{
	g_autofree char *actual_text = describe(actual);
	g_autofree char *expected_text = describe(expected);

	g_assert_cmpstr(actual_text, ==, expected_text);
	g_assert_true(memcmp(&actual->counters, &expected->counters, sizeof actual->counters) == 0);
}

static void assert_file_holds(const Profile *expected)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) loaded = profile_read(PATH, &error);

	g_assert_no_error(error);
	assert_same(loaded, expected);
}

static void grow_and_rename(Profile *profile, GRand *rand)
{
	random_profile_grow(profile, rand);
	random_profile_grow_probes(profile, rand);
	profile->counters.alloc_interval = pick(rand, 2);
	random_profile_grow_tracks(profile, rand);
	profile_heap_site(profile, pick(rand, profile->heap_sites->len))->live_bytes /= 3;
	ProfileFrame frame = { .function = profile->functions->len - 1 };

	for (uint32_t id = 1; id < profile->locations->len; id++)
		if (profile_location(profile, id)->frame_count == 1 && pick(rand, 2))
			profile_rename_location(profile, id, &frame);
}

static void test_round_trip(void)
{
	for (uint32_t seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(GRand) same_rand = g_rand_copy(rand);
		g_autoptr(Profile) profile = profile_new();
		g_autoptr(Profile) undropped = profile_new();
		g_autoptr(Profile) mirror = profile_new();
		g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);

		for (int round = 0; round < 4; round++) {
			grow_and_rename(profile, rand);
			grow_and_rename(undropped, same_rand);
			g_assert_true(profile_writer_save(writer, profile, seed >> round & 1, NULL));
			g_assert_cmpint(profile->spans->len == 0, ==, seed >> round & 1);
			assert_file_holds(undropped);
			profile_mirror(mirror, undropped);
			assert_same(mirror, undropped);
		}
	}
}

static void test_sleep_is_one_row(void)
{
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);
	ProfileSample sample = { .wall_ns = 10, .count = 2, .state = STATE_BLOCKED };

	sample.thread = profile_add_thread(profile, profile_add_process(profile, 1, "", ""), 1, "");
	sample.stack = profile_intern_stack(profile, STACK_EMPTY, LOCATION_INCOMPLETE);
	for (int i = 0; i < 12; i++) {
		sample.time_ns = i * 10 + (i >= 7); /* a pause before the last five */
		sample.woke = i == 0 || i == 9;
		g_array_append_val(profile->samples, sample);
		if (i % 3 == 2)
			g_assert_true(profile_writer_save(writer, profile, true, NULL));
	}
	g_autoptr(Profile) loaded = profile_read(PATH, NULL);
	g_assert_cmpuint(loaded->samples->len, ==, 3);
	g_assert_cmpint(profile_sample(loaded, 0)->wall_ns, ==, 70);
	g_assert_cmpuint(profile_sample(loaded, 0)->count, ==, 14);
	g_assert_cmpint(profile_sample(loaded, 1)->wall_ns, ==, 20);
	g_assert_false(profile_sample(loaded, 1)->woke);
	g_assert_cmpint(profile_sample(loaded, 2)->wall_ns, ==, 30);
	g_assert_true(profile_sample(loaded, 2)->woke);
}

static void test_no_room(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(Profile) profile = random_profile_new(rand);
	g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);
	g_autoptr(GError) error = NULL;
	struct rlimit usual;

	g_assert_true(profile_writer_save(writer, profile, false, NULL));
	g_autoptr(Profile) committed = profile_read(PATH, NULL);
	for (int i = 0; i < 200; i++)
		random_profile_grow(profile, rand);
	random_profile_grow_probes(profile, rand);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 150000, usual.rlim_max });
	bool saved = profile_writer_save(writer, profile, true, &error);
	setrlimit(RLIMIT_FSIZE, &usual);

	g_assert_false(saved);
	g_assert_cmpstr(error->message, ==, "cannot write " PATH ": File too large");
	g_assert_false(g_file_test(PATH JOURNAL_SUFFIX, G_FILE_TEST_EXISTS));
	assert_file_holds(committed);
	g_assert_true(profile_writer_save(writer, profile, false, NULL));
	assert_file_holds(profile);
}

static void test_reader_puts_off_a_save(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(Profile) profile = random_profile_new(rand);
	g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);
	g_autoptr(sqlite3) reader = NULL;
	g_autoptr(Profile) empty = profile_new();

	g_assert_true(profile_writer_save(writer, empty, false, NULL));
	sqlite3_open(PATH, &reader);
	sqlite3_exec(reader, "BEGIN; SELECT * FROM counters", NULL, NULL, NULL);
	g_assert_true(profile_writer_save(writer, profile, true, NULL));
	g_assert_cmpuint(profile->samples->len, >, 0);
	sqlite3_exec(reader, "COMMIT", NULL, NULL, NULL);
	g_assert_true(profile_writer_save(writer, profile, false, NULL));
	assert_file_holds(profile);
}

/* How many more writes are made in full before this process dies; negative for no limit. */
static int writes_left = -1;

/* These replace the C library's, for SQLite too. A kill can cut a write short between two pages. */
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	enum { PAGE_BYTES = 4096 };

	if (writes_left >= 0 && writes_left-- == 0) {
		syscall(SYS_pwrite64, fd, buf, n / 2 / PAGE_BYTES * PAGE_BYTES, offset);
		raise(SIGKILL);
	}
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	return pwrite64(fd, buf, n, offset);
}

static Profile *grown_profile(uint32_t seed, int rounds, ProfileWriter *writer, int last_write)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	Profile *profile = profile_new();

	for (int round = 1; round <= rounds; round++) {
		for (int i = 0; i < 4; i++)
			grow_and_rename(profile, rand);
		writes_left = round == rounds ? last_write : -1;
		g_assert_true(!writer || profile_writer_save(writer, profile, false, NULL));
	}
	return profile;
}

/* Returns whether the writer died, which it does unless its last commit has fewer writes. */
static bool write_and_die(uint32_t seed, int rounds, int last_write)
{
	int status = 0;
	pid_t pid = fork();

	if (pid == 0) {
		grown_profile(seed, rounds, profile_writer_new(PATH, NULL), last_write);
		_exit(0);
	}
	waitpid(pid, &status, 0);
	g_assert_true(status == 0 || WTERMSIG(status) == SIGKILL);
	return status != 0;
}

static void test_kill_at_every_write(void)
{
	for (uint32_t seed = 0; seed < 2; seed++) {
		int rounds = 2 + (int)seed % 2, last_write = 0;
		g_autoptr(Profile) committed = grown_profile(seed, rounds - 1, NULL, -1);
		g_autoptr(Profile) whole = grown_profile(seed, rounds, NULL, -1);

		for (; write_and_die(seed, rounds, last_write); last_write++) {
			g_assert_false(g_file_test(PATH JOURNAL_SUFFIX, G_FILE_TEST_EXISTS));
			assert_file_holds(committed);
		}
		g_assert_cmpint(last_write, >, 10);
		assert_file_holds(whole);
	}
}

static void test_one_recording_to_a_file(void)
{
	g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) empty = profile_new();

	g_assert_false(profile_writer_check(PATH, NULL));
	g_assert_true(profile_writer_save(writer, empty, false, NULL));
	g_assert_false(profile_writer_check(PATH, &error));
	g_assert_nonnull(strstr(error->message, "another recording"));
	g_clear_pointer(&writer, profile_writer_free);
	g_assert_true(profile_writer_check(PATH, NULL));
}

static void write_every_view(const Profile *profile, FILE *out)
{
	char all[] = "*";

	for (const ReportView *view = report_views; view->name; view++) {
		g_autoptr(Report) report = report_new(
		    profile, &(Filter){ .metric = METRIC_WALL, .from_ns = view->shows_probes ? 0 : 500 },
		    view, (char *[]){ all, NULL }, true);
		report_write_text(out, report);
	}
}

static void test_mutations(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);
	g_autoptr(Profile) profile = random_profile_new(rand);
	g_autoptr(ProfileWriter) writer = profile_writer_new(PATH, NULL);
	g_autofree char *original = NULL;
	size_t size = 0;
	int refused = 0, rounds = 400;
	FILE *out = fopen("/dev/null", "we");

	for (int i = 0; i < 3; i++)
		random_profile_grow_probes(profile, rand);
	random_profile_grow_tracks(profile, rand);
	g_assert_true(profile_writer_save(writer, profile, false, NULL));
	g_assert_true(g_file_get_contents(PATH, &original, &size, NULL));
	for (int round = 0; round < rounds; round++) {
		g_autofree char *bytes = g_memdup2(original, size);
		g_autoptr(GError) error = NULL;
		/* Most of a small file is zeros that nothing reads. */
		for (uint32_t changes = 1 + pick(rand, 3); changes > 0;) {
			uint32_t at = pick(rand, (uint32_t)size);
			if (bytes[at]) {
				bytes[at] = (char)pick(rand, 256);
				changes--;
			}
		}
		g_assert_true(g_file_set_contents_full("mutant.cgp", bytes, (gssize)size,
		                                       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
		g_autoptr(Profile) loaded = profile_read("mutant.cgp", &error);
		g_assert_true(!loaded != !error);
		refused += !loaded;
		if (loaded)
			write_every_view(loaded, out);
		unlink("mutant.cgp");
	}
	fclose(out);
	g_assert_true(refused > 0 && refused < rounds);
}

int main(int argc, char **argv)
{
	g_autofree char *directory = g_dir_make_tmp("profile-XXXXXX", NULL);

	g_test_init(&argc, &argv, NULL);
	if (!directory || chdir(directory) != 0)
		return 1;
	g_test_add_func("/file/round-trip", test_round_trip);
	g_test_add_func("/file/sleep-is-one-row", test_sleep_is_one_row);
	g_test_add_func("/file/no-room", test_no_room);
	g_test_add_func("/file/reader-puts-off-a-save", test_reader_puts_off_a_save);
	g_test_add_func("/file/kill-at-every-write", test_kill_at_every_write);
	g_test_add_func("/file/one-recording-to-a-file", test_one_recording_to_a_file);
	g_test_add_func("/file/mutations", test_mutations);
	int status = g_test_run();
	unlink(PATH);
	unlink(PATH ".old");
	rmdir(directory);
	return status;
}
