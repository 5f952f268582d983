#include "analysis/exported_stacks.h"

#include "analysis/mine.h"
#include "analysis/names.h"
#include "analysis/ownership.h"
#include "text/text.h"

#define MINOR_NAME "[below threshold]"

/* A location that was not looked at yet, and one of which no frame is left. */
enum { PLACE_UNKNOWN, PLACE_EMPTY };

struct ExportedIndex {
	GStringChunk *strings;
	bool *minor;              /* by function: whether it is below a threshold */
	bool *own, *system_files; /* under --mine */
	bool *owned;              /* by stack: whether --mine takes frames out of it */
	uint32_t (*places)[2];    /* by location and `owned` */
	uint32_t minor_place;     /* shared by the locations that have only minor functions */
	uint32_t *path;           /* has room for the deepest stack */
};

static uint32_t minor_function(const ExportedStacks *shown)
{
	return shown->function_count - 1;
}

/* Readers of line-based formats drop leading spaces. */
static const char *spell(const ExportedStacks *shown, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *escaped = *text == ' ' ? g_strconcat("\\x20", printable + 1, NULL) : NULL;

	return g_string_chunk_insert(shown->index->strings, escaped ? escaped : printable);
}

static void name_functions(ExportedStacks *shown)
{
	const Profile *profile = shown->selection->profile;
	g_autoptr(Names) names = names_new_whole();
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	names_update(names, profile);
	shown->function_count = profile->functions->len + 1;
	shown->functions = g_new0(ProfileFunction, shown->function_count);
	shown->functions[minor_function(shown)].name = MINOR_NAME;
	g_hash_table_add(taken, g_strdup(MINOR_NAME));
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		GString *name = g_string_new(spell(shown, names_get(names, id)));

		/* Escapes and suffixes can turn one name into another. */
		while (name->len == 0 || g_hash_table_contains(taken, name->str))
			g_string_append_printf(name, "%s#%u", name->len ? " " : "", id);
		shown->functions[id] = *profile_function(profile, id);
		shown->functions[id].name = g_string_chunk_insert(shown->index->strings, name->str);
		g_hash_table_add(taken, g_string_free(name, FALSE));
	}
}

static void spell_paths(ExportedStacks *shown)
{
	const Profile *profile = shown->selection->profile;

	shown->file_paths = g_new(const char *, profile->files->len);
	shown->module_paths = g_new(const char *, profile->modules->len);
	shown->file_paths[NO_FILE] = shown->module_paths[NO_MODULE] = "";
	for (uint32_t id = 1; id < profile->files->len; id++) {
		g_autofree char *path =
		    source_map_show(shown->selection->filter.source_map, profile_file(profile, id)->path);
		shown->file_paths[id] = spell(shown, path);
	}
	for (uint32_t id = 1; id < profile->modules->len; id++)
		shown->module_paths[id] = spell(shown, profile_module(profile, id)->path);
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

static void mark_owned(const Selection *selection, struct ExportedIndex *index)
{
	const Profile *profile = selection->profile;

	index->own = ownership_mark_functions(profile);
	index->system_files = ownership_mark_system_files(profile);
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(profile, id);
		const ProfileFrame *frames;

		index->owned[id] = index->owned[stack->parent];
		for (uint32_t i = selection_frames(selection, stack->location, &frames); i-- > 0;)
			index->owned[id] |= index->own[frames[i].function];
	}
}

ExportedStacks *exported_stacks_new(const Selection *selection)
{
	const Profile *profile = selection->profile;
	ExportedStacks *shown = g_new0(ExportedStacks, 1);
	struct ExportedIndex *index = shown->index = g_new0(struct ExportedIndex, 1);

	shown->selection = selection;
	index->strings = g_string_chunk_new(1 << 16);
	index->minor = mark_minor(selection);
	index->owned = g_new0(bool, profile->stacks->len);
	index->places = g_malloc0_n(profile->locations->len, sizeof *index->places);
	index->path = g_new(uint32_t, profile->stacks->len);
	if (selection->filter.mine)
		mark_owned(selection, index);
	name_functions(shown);
	spell_paths(shown);

	shown->frames = g_array_new(FALSE, FALSE, sizeof(ProfileFrame));
	shown->places = g_array_new(FALSE, TRUE, sizeof(Place));
	g_array_set_size(shown->places, FIRST_PLACE);
	return shown;
}

void exported_stacks_free(ExportedStacks *shown)
{
	if (!shown)
		return;
	g_string_chunk_free(shown->index->strings);
	g_free(shown->index->minor);
	g_free(shown->index->own);
	g_free(shown->index->system_files);
	g_free(shown->index->owned);
	g_free(shown->index->places);
	g_free(shown->index->path);
	g_free(shown->index);
	g_free(shown->functions);
	g_free(shown->file_paths);
	g_free(shown->module_paths);
	g_array_unref(shown->places);
	g_array_unref(shown->frames);
	g_free(shown);
}

static uint32_t add_place(ExportedStacks *shown, uint32_t id, bool owned)
{
	struct ExportedIndex *index = shown->index;
	const Profile *profile = shown->selection->profile;
	const ProfileLocation *location = profile_location(profile, id);
	Place place = { location->address, location->module, .first_frame = shown->frames->len };
	const ProfileFrame *frames;
	uint32_t count = selection_frames(shown->selection, id, &frames);
	bool after_minor = false;

	for (uint32_t i = 0; i < count; i++) {
		ProfileFrame frame = frames[i];
		bool minor = index->minor[frame.function];

		if (owned && !index->own[frame.function] && id != LOCATION_INCOMPLETE)
			continue;
		if (minor && after_minor)
			continue;
		if (minor)
			frame = (ProfileFrame){ .function = minor_function(shown) };
		else if (owned)
			mine_leave_header(profile, index->system_files, &frame);
		after_minor = minor;
		g_array_append_val(shown->frames, frame);
		place.frame_count++;
	}
	if (place.frame_count == 0)
		return PLACE_EMPTY;
	if (place.frame_count == 1 && after_minor) {
		if (index->minor_place != PLACE_UNKNOWN)
			return index->minor_place;
		index->minor_place = shown->places->len;
		place.address = place.module = 0;
	}
	g_array_append_val(shown->places, place);
	return shown->places->len - 1;
}

uint32_t exported_stacks_stack(ExportedStacks *shown, uint32_t stack, const uint32_t **places)
{
	const Profile *profile = shown->selection->profile;
	struct ExportedIndex *index = shown->index;
	bool owned = index->owned[stack];
	uint32_t count = 0, last = PLACE_EMPTY;

	for (; stack != STACK_EMPTY; stack = profile_stack(profile, stack)->parent) {
		uint32_t location = profile_stack(profile, stack)->location;
		uint32_t *place = &index->places[location][owned];

		if (*place == PLACE_UNKNOWN)
			*place = add_place(shown, location, owned);
		if (*place != PLACE_EMPTY && (*place != last || last != index->minor_place))
			index->path[count++] = last = *place;
	}
	*places = index->path;
	return count;
}
