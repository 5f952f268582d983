#include "symbols/dwarf/split_units.h"

typedef struct {
	Sections sections;
	GBytes *index;
} Package;

static void package_clear(void *data)
{
	Package *package = data;

	sections_clear(&package->sections);
	g_bytes_unref(package->index);
}

/* Keeps every candidate: only the ids inside tell which package belongs to this build. */
static bool keep_package(const ElfFile *file, void *packages)
{
	Package package = { .index =
		                    elf_file_contents(file, elf_file_section(file, ".debug_cu_index")) };

	if (package.index && sections_load(&package.sections, file, true))
		g_array_append_val((GArray *)packages, package);
	else
		g_bytes_unref(package.index);
	return false;
}

static void load_packages(SplitUnits *finder)
{
	g_autofree char *path = g_strconcat(finder->search->module->path, ".dwp", NULL);

	finder->packages = g_array_new(FALSE, FALSE, sizeof(Package));
	g_array_set_clear_func(finder->packages, package_clear);
	debug_file_try_split(finder->search, path, keep_package, finder->packages);
}

/* Takes over `sections`. A file left by another build has another id. */
static bool adopt(CompileUnit *skeleton, Sections *sections)
{
	UnitList *list = unit_list_new(sections, skeleton->list->code, NULL);

	for (guint i = 0; list && i < list->units->len; i++) {
		CompileUnit *unit = &g_array_index(list->units, CompileUnit, i);
		DieValue id = unit->header.root.dwo_id;
		if (id.kind != VALUE_ABSENT && id.number == skeleton->header.root.dwo_id.number) {
			unit->skeleton = skeleton;
			skeleton->split = list;
			skeleton->content = unit;
			return true;
		}
	}
	unit_list_free(list);
	return false;
}

static bool adopt_file(const ElfFile *file, void *skeleton)
{
	Sections sections;

	return sections_load(&sections, file, true) && adopt(skeleton, &sections);
}

CompileUnit *split_units_find(SplitUnits *finder, CompileUnit *skeleton)
{
	const Die *root = &skeleton->header.root;

	if (!finder->packages)
		load_packages(finder);
	for (guint i = 0; i < finder->packages->len; i++) {
		const Package *package = &g_array_index(finder->packages, Package, i);
		Sections sections;
		if (sections_from_package(&sections, &package->sections, package->index,
		                          root->dwo_id.number) &&
		    adopt(skeleton, &sections))
			return skeleton->content;
	}
	g_autofree char *path = source_path_join(root->comp_dir, root->dwo_name);
	debug_file_try_split(finder->search, path, adopt_file, skeleton);
	return skeleton->content;
}
