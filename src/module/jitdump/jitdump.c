#include "module/jitdump/jitdump.h"

#include "module/jitdump/jit_history.h"
#include "os/memory.h"

#define BUSY_PATIENCE SECOND

/* The reading of one file. */
typedef struct {
	Jitdump *dump;
	JitdumpFile *file;
	JitdumpReader *reader;
} Source;

struct JitdumpContents {
	Source sources[JITDUMP_FILES_MOST];
	JitHistory *history;
	int64_t read_ns;       /* what was written before this time has been read */
	int64_t busy_since_ns; /* of the first in a row of readings that may have missed records */
};

static void contents_free(JitdumpContents *contents)
{
	for (size_t i = 0; i < JITDUMP_FILES_MOST; i++)
		jitdump_reader_free(contents->sources[i].reader);
	jit_history_free(contents->history);
	g_free(contents);
}

static bool is_in_memory(const Source *source, JitdumpOffsets offsets, uint64_t start, uint64_t end)
{
	g_autoptr(JitFunction) function = jitdump_reader_function(source->reader, offsets, start, end);
	if (!function || !function->code)
		return false;
	size_t size = g_bytes_get_size(function->code);
	g_autofree void *code = g_malloc(size);

	return memory_read_all(source->file->pid, start, code, size) &&
	       memcmp(code, g_bytes_get_data(function->code, NULL), size) == 0;
}

/* The time of the fork is known only roughly. Near it, the child's memory shows whether it got the
 * new code or the old. If both fit, or neither, the address gets no name. */
static void on_inherited_event(const Source *source, JitdumpEvent event)
{
	JitHistory *history = source->dump->contents->history;
	if (event.time_ns > source->file->latest_start_ns)
		return;
	bool is_before = event.time_ns != 0 && event.time_ns < source->file->earliest_start_ns;
	int64_t time_ns = is_before ? event.time_ns : source->file->earliest_start_ns;

	if (!is_before && event.kind != JITDUMP_RESTART) {
		const JitTenure *old = jit_history_find(history, event.start, NEVER);
		bool has_old = old && old->reader == source->reader &&
		               is_in_memory(source, old->offsets, old->start, old->end);
		bool has_new = is_in_memory(source, event.offsets, event.start, event.end);
		if (has_old && !has_new)
			return;
		if (has_old || !has_new)
			event = (JitdumpEvent){ JITDUMP_PARTIAL, .start = event.start, .end = event.end };
	}
	jit_history_apply(history, source->reader, &event, time_ns, time_ns);
}

/* Of an event without a time, we know that it came after the last reading. */
static void on_event(void *context, const JitdumpEvent *event)
{
	const Source *source = context;
	const JitdumpContents *contents = source->dump->contents;

	source->dump->has_functions |= event->kind == JITDUMP_LOAD;
	if (source->file->is_inherited)
		on_inherited_event(source, *event);
	else if (event->time_ns)
		jit_history_apply(contents->history, source->reader, event, event->time_ns, event->time_ns);
	else
		jit_history_apply(contents->history, source->reader, event, contents->read_ns, clock_now());
}

/* False if the newest records may be missing. */
static bool read_source(Source *source)
{
	JitdumpFile *file = source->file;
	ModuleProcess owner = source->dump->generated->process;
	struct stat status;
	if (!file->bytes)
		return true;
	bool is_whole = buffered_file_refresh(file->bytes, &status);

	owner.start_s = file->is_inherited ? 0 : owner.start_s;
	file->refusal = module_process_refusal(&owner, &status);
	if (!source->reader)
		source->reader = jitdump_reader_new(file->bytes, file->writer);
	if (!file->refusal)
		jitdump_reader_read(source->reader, on_event, source);
	return is_whole;
}

static char *describe_fault(const Source *source)
{
	const JitdumpFile *file = source->file;

	if (file->refusal)
		return g_strdup_printf("%s %s, and was not used", file->path, file->refusal);
	if (source->reader && jitdump_reader_is_damaged(source->reader))
		return g_strdup_printf("%s is damaged; some names are missing", file->path);
	if (jit_history_has_overflowed(source->dump->contents->history))
		return g_strdup_printf("%s has too many functions; some names are missing", file->path);
	return NULL;
}

static void read_files(Jitdump *dump)
{
	if (dump->users == 0)
		return;
	if (!dump->contents) {
		dump->contents = g_new0(JitdumpContents, 1);
		dump->contents->history = jit_history_new();
		dump->free_contents = contents_free;
	}
	JitdumpContents *contents = dump->contents;
	int64_t began_ns = clock_now();
	bool is_whole = true;

	g_clear_pointer(&dump->warning, g_free);
	for (unsigned i = 0; i < dump->file_count; i++) {
		Source *source = &contents->sources[i];

		*source = (Source){ dump, &dump->files[i], source->reader };
		is_whole &= read_source(source);
		dump->warning = dump->warning ? dump->warning : describe_fault(source);
	}
	if (is_whole || !contents->busy_since_ns)
		contents->busy_since_ns = is_whole ? 0 : began_ns;
	/* A writer that stays busy may have been stopped, or be keeping its stream locked. */
	if (is_whole || began_ns - contents->busy_since_ns > BUSY_PATIENCE)
		contents->read_ns = began_ns;
}

void jitdump_refresh(Jitdump *dump)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&dump->lock);

	read_files(dump);
}

static JitFunction *function_at(Jitdump *dump, uint64_t address, int64_t time_ns)
{
	JitTenure *tenure = jit_history_find(dump->contents->history, address, time_ns);

	if (tenure && !tenure->function) {
		tenure->function =
		    jitdump_reader_function(tenure->reader, tenure->offsets, tenure->start, tenure->end);
		if (tenure->function)
			tenure->function->until_ns = tenure->until_ns;
	}
	return tenure ? jit_function_ref(tenure->function) : NULL;
}

static bool is_read_until(const Jitdump *dump, int64_t time_ns)
{
	return dump->contents && time_ns <= dump->contents->read_ns;
}

JitFunction *jitdump_find(Jitdump *dump, uint64_t address, int64_t time_ns)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&dump->lock);

	if (!is_read_until(dump, time_ns))
		read_files(dump);
	return is_read_until(dump, time_ns) ? function_at(dump, address, time_ns) : NULL;
}

JitFunction *jitdump_peek(Jitdump *dump, uint64_t address)
{
	if (!g_mutex_trylock(&dump->lock))
		return NULL;
	JitFunction *function = dump->contents ? function_at(dump, address, NEVER) : NULL;

	g_mutex_unlock(&dump->lock);
	return function;
}

bool jitdump_status(Jitdump *dump, char **warning)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&dump->lock);

	*warning = g_strdup(dump->warning);
	return dump->has_functions;
}
