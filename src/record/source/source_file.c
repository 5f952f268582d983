#include "record/source/source_file.h"

#include <unistd.h>

#include "os/clock.h"
#include "record/source/source_fit.h"

enum { SOURCE_MAX_BYTES = 32 << 20 };

/* The source_fit_bits() that a guess needs: where the module's own place suggests it, or not. */
enum { LIKELY_BITS = 6, UNLIKELY_BITS = 12 };

/* Why a file is tried, which decides how well it must fit if there is no MD5. */
typedef enum {
	CANDIDATE_MAPPED, /* the user said so */
	CANDIDATE_NAMED,  /* the debug information has its whole path */
	CANDIDATE_BESIDE, /* another file of its unit was found from the same directory */
	CANDIDATE_LIKELY,
	CANDIDATE_UNLIKELY,
} CandidateKind;

/* Who made some code, and when. */
typedef struct {
	uid_t user;
	int64_t time_ns;
} CodeOrigin;

typedef struct {
	const char *path; /* as compiled */
	const SourceFacts *facts;
	const char *unit_directory; /* or NULL */
	CodeOrigin origin;
	const Credentials *target;
	FoundSource best;
	uint32_t wrong_places; /* in the best text */
	char *rival;           /* the path of another text that fits as well, or NULL */
	bool too_large, is_closed_to_target;
} SourceSearch;

typedef struct {
	const Module *root; /* the module, for the target's files, or `on_host` */
	const char *path;
	CandidateKind kind;
	const char *directory; /* from which the path as compiled leads to it; or NULL */
} Candidate;

static const Module on_host = { .root_fd = -1 };

void found_source_clear(FoundSource *found)
{
	g_bytes_unref(found->text);
	g_free(found->path);
	g_free(found->directory);
	g_free(found->note);
	*found = (FoundSource){ 0 };
}

static int64_t modified_ns(const struct stat *file)
{
	time_t seconds = CLAMP(file->st_mtim.tv_sec, 0, INT64_MAX / SECOND - 1);

	return seconds * SECOND + file->st_mtim.tv_nsec;
}

/* Generated code is made from files that its process read after it started. */
static CodeOrigin origin_of(const Module *module)
{
	const Module *maker = module->generated ? module->generated : module;

	if (module->generated || !module->elf)
		return (CodeOrigin){ maker->process.user, maker->process.started_by_ns };
	return (CodeOrigin){ module->elf->identity.st_uid, modified_ns(&module->elf->identity) };
}

/* Debug information can name any file. Root must not copy into a profile, for another user's
 * program, a file that is private to a third. */
static bool may_copy(const struct stat *source, uid_t user)
{
	return geteuid() != 0 || user == 0 || source->st_uid == user || (source->st_mode & S_IROTH);
}

static int open_path(void *context)
{
	const Candidate *candidate = context;

	return module_open_path(candidate->root, candidate->path);
}

/* Whether the path is the word of whoever built the program, and not the target's: the program has
 * it in full, no link leads on from it, and the program is root's or has the source's owner. */
static bool is_builders_own(const SourceSearch *search, Candidate candidate, int fd)
{
	const Module *module = candidate.root;
	struct stat source;
	if (candidate.kind != CANDIDATE_NAMED || module->kind != MODULE_FILE || module->root_fd >= 0 ||
	    !elf_file_section(module->elf, ".debug_info") || fstat(fd, &source) != 0)
		return false;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *opened = g_file_read_link(link, NULL);
	g_autofree char *named = g_canonicalize_filename(candidate.path, NULL);

	return g_strcmp0(opened, named) == 0 &&
	       (search->origin.user == 0 || search->origin.user == source.st_uid);
}

/* The target chooses its directory, and the paths for its generated code, so they must not lead to
 * what it could not open itself. */
static int open_candidate(SourceSearch *search, Candidate candidate)
{
	int fd = open_path(&candidate);
	if (fd < 0 || !search->target || candidate.kind == CANDIDATE_MAPPED ||
	    is_builders_own(search, candidate, fd))
		return fd;

	close(fd);
	fd = credentials_open(search->target, open_path, &candidate);
	search->is_closed_to_target |= fd < 0;
	return fd;
}

static GBytes *read_file(SourceSearch *search, Candidate candidate, bool *stale)
{
	int fd = open_candidate(search, candidate);
	if (fd < 0)
		return NULL;
	g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", fd);
	struct stat source;
	char *text = NULL;
	gsize size = 0;

	if (fstat(fd, &source) == 0 && source.st_size > 0 && may_copy(&source, search->origin.user)) {
		*stale = modified_ns(&source) > search->origin.time_ns;
		if (source.st_size > SOURCE_MAX_BYTES)
			search->too_large = true;
		else
			g_file_get_contents(opened, &text, &size, NULL);
	}
	close(fd);
	return text ? g_bytes_new_take(text, size) : NULL;
}

typedef enum { VERDICT_SAME, VERDICT_DIFFERS, VERDICT_UNKNOWN } TextVerdict;

static TextVerdict judge_fit(SourceFit fit, CandidateKind kind, bool stale)
{
	if (kind == CANDIDATE_NAMED && !stale)
		return source_fit_is_ruled_out(fit) ? VERDICT_DIFFERS : VERDICT_SAME;
	if (!source_fit_is_close(fit))
		return VERDICT_DIFFERS;
	uint32_t needed = kind == CANDIDATE_UNLIKELY ? UNLIKELY_BITS
	                  : kind == CANDIDATE_LIKELY ? LIKELY_BITS
	                                             : 0;

	return source_fit_bits(fit) >= needed ? VERDICT_SAME : VERDICT_UNKNOWN;
}

static void offer(SourceSearch *search, Candidate candidate, GBytes *text, bool stale,
                  uint32_t wrong_places)
{
	FoundSource *best = &search->best;
	bool has_moved =
	    candidate.kind != CANDIDATE_MAPPED && strcmp(candidate.path, search->path) != 0;

	if (!best->text || wrong_places < search->wrong_places) {
		found_source_clear(best);
		g_clear_pointer(&search->rival, g_free);
		*best = (FoundSource){ g_bytes_ref(text), g_strdup(has_moved ? candidate.path : NULL),
			                   g_strdup(candidate.directory), .stale = stale };
		search->wrong_places = wrong_places;
	} else if (wrong_places == search->wrong_places && !search->rival &&
	           !g_bytes_equal(text, best->text)) {
		search->rival = g_strdup(candidate.path);
	}
}

static void try_file(SourceSearch *search, Candidate candidate)
{
	const char *path = candidate.path;
	CandidateKind kind = candidate.kind;
	/* Links under these lead to what cgattach has open, or to its own directory. */
	bool is_ours = g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/dev/fd/");
	bool stale = false;
	g_autoptr(GBytes) text =
	    kind == CANDIDATE_MAPPED || !is_ours ? read_file(search, candidate, &stale) : NULL;
	if (!text)
		return;
	TextVerdict verdict = VERDICT_SAME;
	SourceFit fit = { 0 };

	if (search->facts->md5) {
		verdict = source_has_md5(text, search->facts->md5) ? VERDICT_SAME : VERDICT_DIFFERS;
		stale &= verdict != VERDICT_SAME;
	} else if (kind != CANDIDATE_MAPPED) {
		g_autoptr(LineIndex) lines = line_index_new(text, path);
		fit = source_fit_measure(lines, path, search->facts);
		verdict = judge_fit(fit, kind, stale);
	}
	if (verdict == VERDICT_SAME) {
		offer(search, candidate, text, stale, fit.wrong_places);
	} else if (verdict == VERDICT_DIFFERS && !search->best.text) {
		search->best.differs = true;
		search->best.stale |= stale && kind <= CANDIDATE_NAMED;
	}
}

/* What `path` is to the process that it is about: /proc/self/root/usr is /usr, and
 * /proc/self/cwd/src is src. */
static const char *skip_proc_links(const char *path)
{
	g_autoptr(GRegex) link = NULL;

	while (g_str_has_prefix(path, "/proc/")) {
		g_autoptr(GMatchInfo) match = NULL;
		int end = 0;

		if (!link)
			link = g_regex_new("^/proc/[^/]+(/task/[^/]+)?/(cwd/|root(?=/))", G_REGEX_RAW, 0, NULL);
		if (!g_regex_match(link, path, 0, &match))
			break;
		g_match_info_fetch_pos(match, 0, NULL, &end);
		path += end;
	}
	return path;
}

bool source_path_is_relative(const char *path)
{
	return !g_path_is_absolute(skip_proc_links(path));
}

/* Every module is under the root, so that says nothing. */
static bool suggests(const Module *module, const char *directory)
{
	return g_str_has_prefix(module->path, directory) && module->path[strlen(directory)] == '/';
}

static void try_under(SourceSearch *search, const Module *module, const Module *root,
                      const char *directory, const char *path)
{
	g_autofree char *whole = g_canonicalize_filename(path, directory);
	bool is_likely = g_path_is_absolute(path) || (root == module && suggests(module, directory));
	CandidateKind kind = g_strcmp0(directory, search->unit_directory) == 0 ? CANDIDATE_BESIDE
	                     : is_likely                                       ? CANDIDATE_LIKELY
	                                                                       : CANDIDATE_UNLIKELY;

	try_file(search, (Candidate){ root, whole, kind, directory });
}

/* The build's directory is not recorded. A program is often run from it, and mostly still lies in
 * it, which also holds for one that has changed its directory. */
static void try_relative(SourceSearch *search, const Module *module, const Module *root,
                         const char *path)
{
	g_autofree char *above = g_strdup(*module->path == '/' ? module->path : "");

	if (module->working_directory && g_path_is_absolute(module->working_directory))
		try_under(search, module, root, module->working_directory, path);
	for (char *slash = NULL; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		try_under(search, module, root, *above ? above : "/", path);
	}
}

/* An interpreter's own tracebacks take a relative name from its directory too. */
static void try_interpreted(SourceSearch *search, const Module *module, const char *path)
{
	const char *directory = module->working_directory;
	if (!directory || !g_path_is_absolute(directory))
		return;
	g_autofree char *whole = g_canonicalize_filename(path, directory);

	try_file(search, (Candidate){ module, whole, .kind = CANDIDATE_NAMED });
}

static void try_root(SourceSearch *search, const Module *module, const Module *root)
{
	const char *path = skip_proc_links(search->path), *listed = search->facts->listed_path;

	if (g_path_is_absolute(path) && root == module)
		try_file(search, (Candidate){ root, path, .kind = CANDIDATE_NAMED });
	else if (g_path_is_absolute(path))
		try_under(search, module, root, "/", path);
	else if (module->named)
		try_interpreted(search, module, path);
	else if (!search->facts->is_script)
		try_relative(search, module, root, path);
	/* In a build outside the source tree, -ffile-prefix-map=TREE=. turns an absolute path into one
	 * that only seems to start from the compilation directory. */
	if (!search->best.text && listed && g_str_has_prefix(listed, "./"))
		try_relative(search, module, root, listed);
}

static FoundSource conclude(SourceSearch *search)
{
	g_autofree char *rival = search->rival;
	FoundSource found = search->best;

	if (rival) {
		char *note = g_strdup_printf("%s may be %s or %s, so its text was not saved; choose with "
		                             "--source-map.",
		                             search->path, found.path ? found.path : search->path, rival);
		found_source_clear(&found);
		found.note = note;
	} else if (search->too_large && !found.text) {
		found.note = g_strdup_printf("%s is over %d MiB, so its text was not saved.", search->path,
		                             SOURCE_MAX_BYTES >> 20);
	} else if (search->is_closed_to_target && !found.text) {
		found.note = g_strdup("Source files that the target's user cannot read were not saved; "
		                      "--source-map DIR=DIR takes those under DIR.");
	}
	return found;
}

FoundSource source_file_find(const Module *module, const SourceMap *map, const char *path,
                             const SourceFacts *facts, const char *unit_directory)
{
	if (!module->elf && module->kind != MODULE_GENERATED && !module->named)
		return (FoundSource){ 0 };
	SourceSearch search = { path, facts, unit_directory, origin_of(module),
		                    .target = module->credentials };
	g_autofree char *mapped = source_map_apply(map, path);

	if (mapped)
		try_file(&search, (Candidate){ &on_host, mapped, .kind = CANDIDATE_MAPPED });
	if (!search.best.text)
		try_root(&search, module, module);
	/* A container's program was often built outside it. */
	if (!search.best.text && module->root_fd >= 0 && module->elf)
		try_root(&search, module, &on_host);
	return conclude(&search);
}

static void fill_in(ProfileFile *file, const char *mapped, CodeOrigin recording)
{
	g_autoptr(SourceFacts) facts = source_facts_new();
	SourceSearch search = { mapped, facts, .origin = recording };

	facts->md5 = *file->md5 ? g_strdup(file->md5) : NULL;
	try_file(&search, (Candidate){ &on_host, mapped, .kind = CANDIDATE_MAPPED });
	g_auto(FoundSource) found = conclude(&search);

	file->text = g_steal_pointer(&found.text);
	file->stale = found.stale;
	file->differs = found.differs;
}

uint32_t source_file_fill_in(Profile *profile, const SourceMap *map)
{
	int64_t started_us = MIN(profile->counters.started_us, INT64_MAX / MICROSECOND);
	uint32_t count = 0;

	for (uint32_t id = 0; id < profile->files->len; id++) {
		ProfileFile *file = profile_file(profile, id);
		/* Only an MD5 can tell that a text is a later version's. */
		g_autofree char *path =
		    *file->md5 ? profile_compiled_path(file->path) : g_strdup(file->path);
		g_autofree char *mapped =
		    file->text ? source_map_apply_to_file(map, file) : source_map_apply(map, path);

		count += mapped != NULL;
		if (mapped && !file->text)
			fill_in(file, mapped, (CodeOrigin){ geteuid(), started_us * MICROSECOND });
	}
	return count;
}
