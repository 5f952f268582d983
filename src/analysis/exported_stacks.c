#include "analysis/exported_stacks.h"

#include "analysis/mine.h"
#include "analysis/names.h"
#include "text/text.h"

#define MINOR_NAME "[below threshold]"

/* The ids that stand for no exported location. */
enum { NOT_YET_EXPORTED, NO_FRAME_LEFT };

struct ExportedIndex {
	GStringChunk *strings;
	bool *minor;                     /* by function: whether it is below a threshold */
	const ProfileFrame **own_frames; /* by stack, under --mine, which reduces those with one */
	uint32_t (*ids)[2];      /* by the profile's location, and whether --mine reduces its stack */
	uint32_t minor_location; /* shared by the locations that have only minor functions */
	uint32_t *path;          /* has room for the deepest stack */
};

static uint32_t minor_function(const ExportedStacks *stacks)
{
	return stacks->function_count - 1;
}

/* A printable copy. A leading space is escaped, since readers of line-based formats drop it. */
static const char *add_string(const ExportedStacks *stacks, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *escaped = *text == ' ' ? g_strconcat("\\x20", printable + 1, NULL) : NULL;

	return g_string_chunk_insert(stacks->index->strings, escaped ? escaped : printable);
}

static void name_functions(ExportedStacks *stacks)
{
	const Profile *profile = stacks->selection->profile;
	g_autoptr(Names) names = names_new_whole();
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	names_update(names, profile);
	stacks->function_count = profile->functions->len + 1;
	stacks->functions = g_new0(ProfileFunction, stacks->function_count);
	stacks->functions[minor_function(stacks)].name = MINOR_NAME;
	g_hash_table_add(taken, g_strdup(MINOR_NAME));
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		GString *name = g_string_new(add_string(stacks, names_get(names, id)));

		/* Escapes and suffixes can turn one name into another. */
		while (name->len == 0 || g_hash_table_contains(taken, name->str))
			g_string_append_printf(name, "%s#%u", name->len ? " " : "", id);
		stacks->functions[id] = *profile_function(profile, id);
		stacks->functions[id].name = g_string_chunk_insert(stacks->index->strings, name->str);
		g_hash_table_add(taken, g_string_free(name, FALSE));
	}
}

static void add_paths(ExportedStacks *stacks)
{
	const Profile *profile = stacks->selection->profile;

	stacks->file_paths = g_new(const char *, profile->files->len);
	stacks->module_paths = g_new(const char *, profile->modules->len);
	stacks->file_paths[NO_FILE] = stacks->module_paths[NO_MODULE] = "";
	for (uint32_t id = 1; id < profile->files->len; id++) {
		g_autofree char *path =
		    source_map_show(stacks->selection->filter.source_map, profile_file(profile, id));
		stacks->file_paths[id] = add_string(stacks, path);
	}
	for (uint32_t id = 1; id < profile->modules->len; id++)
		stacks->module_paths[id] = add_string(stacks, profile_module(profile, id)->path);
}

static bool *mark_minor(const Selection *selection)
{
	uint32_t count = selection->profile->functions->len;
	g_autofree Tally *tallies = selection_tally_functions(selection);
	bool *minor = g_new(bool, count);

	for (uint32_t id = 0; id < count; id++)
		minor[id] = !filter_shows(&selection->filter, tallies[id].total, selection->total);
	return minor;
}

ExportedStacks *exported_stacks_new(const Selection *selection)
{
	const Profile *profile = selection->profile;
	ExportedStacks *stacks = g_new0(ExportedStacks, 1);
	struct ExportedIndex *index = stacks->index = g_new0(struct ExportedIndex, 1);

	stacks->selection = selection;
	index->strings = g_string_chunk_new(1 << 16);
	index->minor = mark_minor(selection);
	index->ids = g_malloc0_n(profile->locations->len, sizeof *index->ids);
	index->path = g_new(uint32_t, profile->stacks->len);
	if (selection->filter.mine)
		index->own_frames = selection_own_frames(selection);
	name_functions(stacks);
	add_paths(stacks);

	stacks->frames = g_array_new(FALSE, FALSE, sizeof(ProfileFrame));
	stacks->locations = g_array_new(FALSE, TRUE, sizeof(ExportedLocation));
	g_array_set_size(stacks->locations, FIRST_EXPORTED_LOCATION);
	return stacks;
}

void exported_stacks_free(ExportedStacks *stacks)
{
	if (!stacks)
		return;
	g_string_chunk_free(stacks->index->strings);
	g_free(stacks->index->minor);
	g_free(stacks->index->own_frames);
	g_free(stacks->index->ids);
	g_free(stacks->index->path);
	g_free(stacks->index);
	g_free(stacks->functions);
	g_free(stacks->file_paths);
	g_free(stacks->module_paths);
	g_array_unref(stacks->locations);
	g_array_unref(stacks->frames);
	g_free(stacks);
}

static uint32_t add_location(ExportedStacks *stacks, uint32_t id, bool reduced)
{
	struct ExportedIndex *index = stacks->index;
	const Profile *profile = stacks->selection->profile;
	const Ownership *ownership = stacks->selection->ownership;
	const ProfileLocation *location = profile_location(profile, id);
	ExportedLocation exported = { location->address, location->module,
		                          .first_frame = stacks->frames->len };
	const ProfileFrame *frames;
	uint32_t count = selection_frames(stacks->selection, id, &frames);
	bool after_minor = false;

	for (uint32_t i = 0; i < count; i++) {
		ProfileFrame frame = frames[i];
		bool minor = index->minor[frame.function];

		if (reduced && !ownership->own[frame.function] && id != LOCATION_INCOMPLETE)
			continue;
		if (minor && after_minor)
			continue;
		if (minor)
			frame = (ProfileFrame){ .function = minor_function(stacks) };
		else if (reduced)
			mine_leave_header(profile, ownership->system_files, &frame);
		after_minor = minor;
		g_array_append_val(stacks->frames, frame);
		exported.frame_count++;
	}
	if (exported.frame_count == 0)
		return NO_FRAME_LEFT;
	if (exported.frame_count == 1 && after_minor) {
		if (index->minor_location != NOT_YET_EXPORTED)
			return index->minor_location;
		index->minor_location = stacks->locations->len;
		exported.address = exported.module = 0;
	}
	g_array_append_val(stacks->locations, exported);
	return stacks->locations->len - 1;
}

uint32_t exported_stacks_stack(ExportedStacks *stacks, uint32_t stack, const uint32_t **ids)
{
	struct ExportedIndex *index = stacks->index;
	bool reduced = index->own_frames && index->own_frames[stack];
	uint32_t count = 0, last = NO_FRAME_LEFT;

	for (; stack != STACK_EMPTY; stack = selection_stack(stacks->selection, stack)->parent) {
		uint32_t location = selection_stack(stacks->selection, stack)->location;
		uint32_t *id = &index->ids[location][reduced];

		if (*id == NOT_YET_EXPORTED)
			*id = add_location(stacks, location, reduced);
		if (*id != NO_FRAME_LEFT && (*id != last || last != index->minor_location))
			index->path[count++] = last = *id;
	}
	*ids = index->path;
	return count;
}
