#include "lang/julia/objects.h"

#include "lang/julia/registry.h"
#include "module/address_search.h"

typedef struct {
	ObjectFinder finder;
	ModuleSet *modules;
	Module *generated;
	JuliaHeap *heap;
	GMutex reading; /* so that two threads do not load one object */
	GMutex lock;    /* never held while reading, since the tracer may be waiting for it */
	GTree *loaded;  /* a set of CodeMapping, by address */
} JuliaObjects;

static Module *find_loaded(JuliaObjects *objects, uint64_t address)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&objects->lock);
	const CodeMapping *mapping = address_search_tree(objects->loaded, address, address);

	return mapping ? mapping->module : NULL;
}

static Module *load_object(JuliaObjects *objects, uint64_t address)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&objects->reading);
	Module *module = find_loaded(objects, address);
	ElfFile *file = module ? NULL : julia_registry_object(objects->heap, address);
	if (!file)
		return module;
	const Elf64_Phdr *code = elf_file_segment(file, address);
	CodeMapping mapping = { code->p_vaddr, code->p_vaddr + code->p_filesz,
		                    .module =
		                        module_set_add_object(objects->modules, objects->generated, file) };

	g_mutex_lock(&objects->lock);
	g_tree_replace(objects->loaded, g_memdup2(&mapping, sizeof mapping), NULL);
	g_mutex_unlock(&objects->lock);
	return mapping.module;
}

static Module *find_object(ObjectFinder *finder, uint64_t address, bool may_read)
{
	Module *module = find_loaded((JuliaObjects *)finder, address);

	return module || !may_read ? module : load_object((JuliaObjects *)finder, address);
}

static void objects_free(ObjectFinder *finder)
{
	JuliaObjects *objects = (JuliaObjects *)finder;

	julia_heap_free(objects->heap);
	g_mutex_clear(&objects->reading);
	g_mutex_clear(&objects->lock);
	g_tree_unref(objects->loaded);
	g_free(objects);
}

static int compare_mappings(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	return address_search_compare(left, right);
}

void julia_objects_attach(ModuleSet *modules, Module *generated, const JuliaHeap *heap)
{
	if (generated->finder) {
		((JuliaObjects *)generated->finder)->heap->tid = heap->tid;
		return;
	}
	JuliaObjects *objects = g_new(JuliaObjects, 1);

	*objects = (JuliaObjects){ { find_object, objects_free },
		                       modules,
		                       generated,
		                       julia_heap_copy(heap),
		                       .loaded = g_tree_new_full(compare_mappings, NULL, g_free, NULL) };
	g_mutex_init(&objects->reading);
	g_mutex_init(&objects->lock);
	generated->finder = &objects->finder;
}
