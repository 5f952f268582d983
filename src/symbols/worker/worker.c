#include "symbols/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/worker/message.h"
#include "symbols/worker/worker_service.h"

#define WORKER_NAME "cgattach: symbol reader"

enum { DEFAULT_TIME_LIMIT_MS = 30000, OPEN_OBJECTS_MOST = 32 };

struct Worker {
	const SymbolOptions *options;
	pid_t pid;
	int socket;
	GHashTable *opened; /* the set of modules that the worker has been sent */
	GQueue objects;     /* those of them that a JIT compiler made, oldest first */
	Message message;
	GArray *frames;
};

/* The worker is exec'd, since a bare fork would inherit locks that other threads hold. glibc passes
 * constructors the arguments of main. */
__attribute__((constructor)) static void serve_if_worker(int argc, char **argv)
{
	if (argc != 1 || strcmp(argv[0], WORKER_NAME) != 0)
		return;
	worker_serve(STDIN_FILENO);
	exit(EXIT_SUCCESS);
}

/* The worker gets nothing but its socket, and a process group that Ctrl-C does not reach. A
 * signal that the job gets just before the worker leaves its group stays blocked, or it would kill
 * or stop the worker. Only its time limit and its own faults get through. It ends when its socket
 * closes. */
static bool spawn(pid_t *pid, int socket)
{
	static const int own_signals[] = { SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPIPE };
	char name[] = WORKER_NAME, *arguments[] = { name, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t all, blocked;

	sigfillset(&all);
	sigfillset(&blocked);
	for (size_t i = 0; i < G_N_ELEMENTS(own_signals); i++)
		sigdelset(&blocked, own_signals[i]);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
	                                          POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	int error = posix_spawn(pid, "/proc/self/exe", &files, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return error == 0;
}

Worker *worker_start(const SymbolOptions *options)
{
	int sockets[2];
	pid_t pid = 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		return NULL;
	bool spawned = spawn(&pid, sockets[1]);

	close(sockets[1]);
	if (!spawned) {
		close(sockets[0]);
		return NULL;
	}
	Worker *worker = g_new(Worker, 1);
	*worker = (Worker){ .options = options,
		                .pid = pid,
		                .socket = sockets[0],
		                .opened = g_hash_table_new(NULL, NULL),
		                .message = message_new(),
		                .frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame)) };
	if (message_receive(&worker->message, worker->socket))
		return worker;
	worker_stop(worker);
	return NULL;
}

bool worker_stop(Worker *worker)
{
	int status = 0;
	if (!worker)
		return false;

	/* A child that was forked meanwhile may hold the socket too, so closing is not enough. */
	shutdown(worker->socket, SHUT_RDWR);
	close(worker->socket);
	TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
	g_hash_table_unref(worker->opened);
	g_queue_clear(&worker->objects);
	message_clear(&worker->message);
	g_array_unref(worker->frames);
	g_free(worker);
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
}

static Message *begin_request(Worker *worker, QueryKind kind, const Module *module)
{
	unsigned limit_ms = worker->options->time_limit_ms;

	message_reset(&worker->message);
	message_put_number(&worker->message, kind);
	message_put_number(&worker->message, (uintptr_t)module);
	message_put_number(&worker->message, limit_ms ? limit_ms : DEFAULT_TIME_LIMIT_MS);
	return &worker->message;
}

static bool exchange(Worker *worker)
{
	return message_send(&worker->message, worker->socket) &&
	       message_receive(&worker->message, worker->socket);
}

/* A JIT compiler makes thousands of objects, and each is quickly read again. Returns the one that
 * the worker is to close as it opens `module`, or NULL. */
static Module *make_room(Worker *worker, Module *module)
{
	if (module->generated)
		g_queue_push_tail(&worker->objects, module);
	Module *oldest =
	    worker->objects.length > OPEN_OBJECTS_MOST ? g_queue_pop_head(&worker->objects) : NULL;

	g_hash_table_remove(worker->opened, oldest);
	return oldest;
}

static bool ensure_open(Worker *worker, Module *module, Trust trust)
{
	if (!g_hash_table_add(worker->opened, module))
		return true;
	Message *request = begin_request(worker, QUERY_OPEN, module);
	ByteReader bytes = byte_reader_of(module->elf->bytes);
	g_autoptr(ElfFile) copy =
	    module->elf->bytes ? elf_file_from_bytes(bytes.at, byte_reader_left(&bytes)) : NULL;

	message_put_number(request, (uintptr_t)make_room(worker, module));
	message_put_number(request, module->kind);
	message_put_number(request, trust);
	message_put_string(request, module->path);
	for (const char *const *path = worker->options->debug_directories; path && *path; path++)
		message_put_string(request, *path);
	request->fds[request->fd_count++] = copy ? copy->fd : module->elf->fd;
	if (module->root_fd >= 0)
		request->fds[request->fd_count++] = module->root_fd;
	/* The worker reads the headers again, and must not have seen those of a newer build. */
	return exchange(worker) && !elf_file_changed(module->elf);
}

bool worker_ask(Worker *worker, Module *module, Trust trust, const SymbolQuery *query,
                SymbolAnswer *answer)
{
	if (!ensure_open(worker, module, trust))
		return false;
	Message *request = begin_request(worker, query->kind, module);

	message_put_number(request, query->address);
	message_put_number(request, query->end);
	message_put_number(request, query->budget_ms);
	message_put_string(request, query->name);
	message_put_number(request, query->call);
	message_put_number(request, query->unit);
	for (guint i = 0; query->targets && i < query->targets->len; i++)
		message_put_number(request, g_array_index(query->targets, uint64_t, i));
	for (char *const *key = query->keys; key && *key; key++)
		message_put_string(request, *key);
	return exchange(worker) &&
	       message_take_answer(&worker->message, query->kind, worker->frames, answer);
}

bool worker_demangle(Worker *worker, const char *symbol, char **name)
{
	message_put_string(begin_request(worker, QUERY_DEMANGLE, NULL), symbol);
	if (!exchange(worker))
		return false;
	*name = g_strdup(message_take_string(&worker->message));
	return true;
}
