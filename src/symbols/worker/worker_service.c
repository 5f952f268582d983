#include "symbols/worker/worker_service.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "symbols/base/demangle.h"
#include "symbols/worker/message.h"

typedef struct {
	Module *module;
	char **directories;
	ModuleSymbols *symbols;
} OpenModule;

static void open_module_free(void *data)
{
	OpenModule *opened = data;

	module_symbols_free(opened->symbols);
	g_strfreev(opened->directories);
	if (opened->module->root_fd >= 0)
		close(opened->module->root_fd);
	module_free(opened->module);
	g_free(opened);
}

static char **take_remaining_strings(Message *request)
{
	g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

	while (byte_reader_left(&request->reader) > 0)
		g_strv_builder_add(strings, message_take_string(request));
	return g_strv_builder_end(strings);
}

static OpenModule *open_module(Message *request)
{
	OpenModule *opened = g_new0(OpenModule, 1);
	Module *module = opened->module = g_new0(Module, 1);

	module->kind = (ModuleKind)message_take_number(request);
	Trust trust = (Trust)message_take_number(request);
	module->path = g_strdup(message_take_string(request));
	module->elf = request->fd_count > 0 ? elf_file_adopt(request->fds[0]) : NULL;
	module->root_fd = request->fd_count > 1 ? request->fds[1] : -1;
	opened->directories = take_remaining_strings(request);
	if (module->elf)
		opened->symbols = module_symbols_new(module, (const void *)opened->directories, trust);
	return opened;
}

/* CPU time, so that neither a busy machine nor a download counts. SIGPROF ends the worker. */
static void limit_time(uint64_t limit_ms)
{
	struct itimerval timer = { .it_value = { (time_t)(limit_ms / 1000),
		                                     (suseconds_t)(limit_ms % 1000 * 1000) } };

	setitimer(ITIMER_PROF, &timer, NULL);
}

static SymbolAnswer run_query(ModuleSymbols *symbols, QueryKind kind, Message *request)
{
	g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	SymbolQuery query = { kind, message_take_number(request), .targets = targets };

	query.end = message_take_number(request);
	query.budget_ms = (unsigned)message_take_number(request);
	query.name = message_take_string(request);
	query.call = message_take_number(request);
	query.unit = (uint32_t)message_take_number(request);
	while (kind == QUERY_OUTLINE && byte_reader_left(&request->reader) > 0)
		g_array_append_vals(targets, &(uint64_t){ message_take_number(request) }, 1);
	g_auto(GStrv) keys = take_remaining_strings(request);

	query.keys = *keys ? keys : NULL;
	return query_answer(symbols, &query);
}

static bool answer(GHashTable *modules, Message *request, Message *reply)
{
	QueryKind kind = (QueryKind)message_take_number(request);
	void *key = (void *)(uintptr_t)message_take_number(request);

	limit_time(message_take_number(request));
	message_reset(reply);
	if (kind == QUERY_DEMANGLE) {
		g_autofree char *name = symbol_demangle(message_take_string(request));
		message_put_string(reply, name);
		return true;
	}
	if (kind == QUERY_OPEN) {
		g_hash_table_remove(modules, (void *)(uintptr_t)message_take_number(request));
		g_hash_table_insert(modules, key, open_module(request));
	}
	const OpenModule *opened = g_hash_table_lookup(modules, key);
	if (!opened || !opened->symbols)
		return false;

	if (kind != QUERY_OPEN)
		message_put_answer(reply, kind, run_query(opened->symbols, kind, request));
	return true;
}

/* If a file makes the worker take all memory, the OOM killer must pick it and not the target. */
static void become_expendable(void)
{
	static const char first_to_go[] = "1000";
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		G_GNUC_UNUSED ssize_t written = write(fd, first_to_go, strlen(first_to_go));
		close(fd);
	}
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
}

void worker_serve(int socket)
{
	g_autoptr(GHashTable) modules = g_hash_table_new_full(NULL, NULL, NULL, open_module_free);
	g_auto(Message) request = message_new();
	g_auto(Message) reply = message_new();

	prctl(PR_SET_NAME, "cgattach-names");
	become_expendable();
	while (message_send(&reply, socket) && message_receive(&request, socket) &&
	       answer(modules, &request, &reply))
		continue;
	limit_time(0);
}
