#include "profile/mirror.h"

#include <string.h>

static void append_new(GArray *mirror, const GArray *source)
{
	size_t size = g_array_get_element_size(mirror);

	if (source->len > mirror->len)
		g_array_append_vals(mirror, source->data + mirror->len * size, source->len - mirror->len);
}

static void mirror_header(Profile *mirror, const Profile *source)
{
	mirror->counters = source->counters;
	mirror->revision = source->revision;
	mirror->command = profile_string(mirror, source->command);
	mirror->mode = profile_string(mirror, source->mode);
	mirror->ending = profile_string(mirror, source->ending);
	mirror->recordings = profile_string(mirror, source->recordings);
	for (uint32_t i = mirror->notes->len; i < source->notes->len; i++)
		profile_add_note(mirror, source->notes->pdata[i]);
}

static void mirror_changeable(Profile *mirror, const Profile *source)
{
	g_array_set_size(mirror->modules, 0);
	g_array_set_size(mirror->processes, 0);
	g_array_set_size(mirror->threads, 0);
	for (uint32_t id = 0; id < source->modules->len; id++) {
		const ProfileModule *module = profile_module(source, id);
		profile_add_module(mirror, module->path, module->build_id);
		profile_module(mirror, id)->symbols = profile_string(mirror, module->symbols);
		profile_module(mirror, id)->advice = profile_string(mirror, module->advice);
	}
	for (uint32_t id = 0; id < source->processes->len; id++) {
		const ProfileProcess *process = profile_process(source, id);
		profile_add_process(mirror, process->pid, process->name, process->command);
	}
	for (uint32_t id = 0; id < source->threads->len; id++) {
		const ProfileThread *thread = profile_thread(source, id);
		profile_add_thread(mirror, thread->process, thread->tid, thread->name);
	}
}

static void mirror_symbols(Profile *mirror, const Profile *source)
{
	for (uint32_t id = mirror->files->len; id < source->files->len; id++)
		profile_intern_file(mirror, profile_file(source, id)->path);
	for (uint32_t id = 0; id < source->files->len; id++) {
		const ProfileFile *file = profile_file(source, id);
		profile_file(mirror, id)->stale = file->stale;
		if (file->text && !profile_file(mirror, id)->text)
			profile_file(mirror, id)->text = g_bytes_ref(file->text);
	}
	for (uint32_t id = mirror->functions->len; id < source->functions->len; id++)
		profile_intern_function(mirror, profile_function(source, id));
	for (uint32_t id = mirror->code->len; id < source->code->len; id++)
		profile_add_code(mirror, profile_code(source, id));
	for (uint32_t id = mirror->labels->len; id < source->labels->len; id++)
		profile_add_label(mirror, profile_label(source, id));
}

static void mirror_renamed(Profile *mirror, const Profile *source)
{
	for (uint32_t i = mirror->renamed->len; i < source->renamed->len; i++) {
		uint32_t location = g_array_index(source->renamed, uint32_t, i);
		profile_rename_location(
		    mirror, location,
		    profile_frame(source, profile_location(source, location)->first_frame));
	}
}

static void mirror_waits(Profile *mirror, const Profile *source)
{
	if (mirror->revision != source->revision)
		g_array_set_size(mirror->waits, 0);
	for (uint32_t id = mirror->waits->len; id < source->waits->len; id++)
		profile_add_wait(mirror, profile_wait(source, id));
	append_new(mirror->holds, source->holds);
}

static void mirror_probes(Profile *mirror, const Profile *source)
{
	for (uint32_t id = 0; id < source->probes->len; id++) {
		ProfileProbe probe = *profile_probe(source, id);

		if (id == mirror->probes->len)
			profile_add_probe(mirror, probe.name, probe.module, probe.address);
		ProfileProbe *copy = profile_probe(mirror, id);

		g_clear_pointer(&copy->bins, g_array_unref);
		probe.name = copy->name;
		probe.reason = profile_string(mirror, probe.reason);
		probe.bins = probe.bins ? g_array_copy(probe.bins) : NULL;
		*copy = probe;
	}
	append_new(g_array_set_size(mirror->visits, 0), source->visits);
	append_new(mirror->spans, source->spans);
}

static void mirror_memory_and_events(Profile *mirror, const Profile *source)
{
	append_new(mirror->events, source->events);
	append_new(mirror->allocations, source->allocations);
	append_new(mirror->gauges, source->gauges);
	append_new(g_array_set_size(mirror->heap_sites, 0), source->heap_sites);
	memcpy(mirror->sizes, source->sizes, sizeof mirror->sizes);
}

void profile_mirror(Profile *mirror, const Profile *source)
{
	uint32_t named = mirror->locations->len;

	mirror_waits(mirror, source);
	mirror_header(mirror, source);
	mirror_changeable(mirror, source);
	mirror_symbols(mirror, source);
	/* Locations are named in order, so only the last ones can have changed. */
	while (profile_location(mirror, named - 1)->frame_count == 0)
		named--;
	append_new(g_array_set_size(mirror->locations, named), source->locations);
	append_new(mirror->frames, source->frames);
	mirror_renamed(mirror, source);
	append_new(mirror->stacks, source->stacks);
	append_new(mirror->samples, source->samples);
	mirror_probes(mirror, source);
	mirror_memory_and_events(mirror, source);
}
