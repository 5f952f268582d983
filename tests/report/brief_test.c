/* What the end of a recording says of its probes. */
#include "report/brief.h"

#include <string.h>

static ProfileProbe *add_probe(Profile *profile, const char *name, int64_t calls)
{
	uint32_t id = profile_add_probe(profile, name, NO_MODULE, profile->probes->len);
	ProfileProbe *probe = profile_probe(profile, id);

	probe->asked = probe->done = PROBE_COUNTS;
	probe->calls = calls;
	return probe;
}

static char *brief_of(const Profile *profile)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	brief_write(out, profile);
	fclose(out);
	return text;
}

static void test_probes(void)
{
	static const char *const patterns[] = { "\n12,000 .* f12\n", " f3\nand 2 more",
		                                    "short +it is too short\n", "3 frames: .* max 3.00 ms",
		                                    "Mostly in\n +2 +3.00 ms" };
	g_autoptr(Profile) profile = profile_new();
	g_autofree char *plain = brief_of(profile);

	g_assert_null(strstr(plain, "counted"));
	for (int64_t i = 1; i <= 12; i++) {
		g_autofree char *name = g_strdup_printf("f%d", (int)i);
		add_probe(profile, name, 1000 * i);
	}
	ProfileProbe *skipped = add_probe(profile, "short", 0);

	skipped->done = 0;
	skipped->reason = profile_string(profile, "it is too short");
	for (int64_t i = 1; i <= 3; i++)
		g_array_append_vals(profile->spans,
		                    &(ProfileSpan){ i * 5000000, i * 1000000, 0, NO_THREAD, SPAN_FRAME },
		                    1);
	g_autofree char *text = brief_of(profile);

	for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
		if (!g_regex_match_simple(patterns[i], text, 0, 0))
			g_error("no '%s' in:\n%s", patterns[i], text);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/brief/probes", test_probes);
	return g_test_run();
}
