/* Prints what the symbolizer says, as a line of JSON for each line of input.
 *
 *   symbolize [--debug-dir DIR]... [--root DIR] FILE    reads link-time addresses
 *   symbolize [--debug-dir DIR]... --pid PID            reads addresses in that process
 *
 * Addresses are hexadecimal. A "?" after one asks for the status of its module too. */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "module/maps.h"
#include "symbols/symbolizer.h"

static json_t *text(const char *bytes)
{
	g_autofree char *valid = bytes ? g_utf8_make_valid(bytes, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

static void print_answer(Symbolizer *symbolizer, CodeAddress place, bool with_status)
{
	Symbol symbol = symbolizer_resolve(symbolizer, place);
	json_t *frames = json_array();

	for (uint32_t i = 0; i < symbol.frame_count; i++) {
		const SymbolFrame *frame = &symbol.frames[i];
		json_array_append_new(frames, json_pack("[ooIoI]", text(frame->function), text(frame->file),
		                                        (json_int_t)frame->line, text(frame->declared_file),
		                                        (json_int_t)frame->declared_line));
	}
	json_t *answer = json_pack("{so s[II]}", "frames", frames, "code",
	                           (json_int_t)symbol.code_start, (json_int_t)symbol.code_end);
	if (place.module && with_status) {
		SymbolStatus status = symbolizer_status(symbolizer, place.module);
		json_object_set_new(answer, "symbols", text(status.symbols));
		json_object_set_new(answer, "advice", text(status.advice));
		json_object_set_new(answer, "warning", text(status.warning));
	}
	json_dumpf(answer, stdout, JSON_COMPACT);
	json_decref(answer);
	putchar('\n');
	fflush(stdout);
}

static void answer_input(const SymbolOptions *options, Module *file, const Maps *maps)
{
	Symbolizer *symbolizer = symbolizer_new(options);
	char line[64];

	while (fgets(line, sizeof line, stdin)) {
		char *rest = NULL;
		CodeAddress place = { file, g_ascii_strtoull(line, &rest, 16) };
		const CodeMapping *mapping = maps_find_code(maps, place.address);
		if (mapping)
			place = (CodeAddress){ mapping->module, place.address - mapping->bias };
		print_answer(symbolizer, place, *rest == '?');
	}
	symbolizer_free(symbolizer);
}

static int answer_for_file(const SymbolOptions *options, char *path, const char *root)
{
	Module module = { .path = path, .root_fd = root ? open(root, O_PATH | O_CLOEXEC) : -1 };

	module.elf = elf_file_adopt(module_open_path(&module, path));
	module.kind = module.elf ? MODULE_FILE : MODULE_UNREADABLE;
	answer_input(options, &module, NULL);
	cfi_index_free(module.cfi);
	elf_file_free(module.elf);
	return 0;
}

static int answer_for_process(const SymbolOptions *options, pid_t pid)
{
	ModuleSet *modules = module_set_new(NULL);
	Maps *maps = maps_read(modules, pid, NULL);
	int status = maps ? 0 : 1;

	if (maps)
		answer_input(options, NULL, maps);
	maps_unref(maps);
	module_set_free(modules);
	return status;
}

int main(int argc, char **argv)
{
	g_auto(GStrv) directories = NULL;
	g_autofree char *root = NULL;
	int pid = 0, limit_ms = 0, in_process = 0;
	const GOptionEntry entries[] = {
		{ "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &directories, "Look here", "DIR" },
		{ "root", 0, 0, G_OPTION_ARG_FILENAME, &root, "The target's root directory", "DIR" },
		{ "pid", 0, 0, G_OPTION_ARG_INT, &pid, "A process instead of a file", "PID" },
		{ "time-limit", 0, 0, G_OPTION_ARG_INT, &limit_ms, "For one answer", "MS" },
		{ "in-process", 0, 0, G_OPTION_ARG_NONE, &in_process, "Start no worker", NULL },
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) parser = g_option_context_new("[FILE] < ADDRESSES");

	g_option_context_add_main_entries(parser, entries, NULL);
	if (!g_option_context_parse(parser, &argc, &argv, NULL) || argc != (pid ? 1 : 2)) {
		fputs("symbolize: bad arguments; see --help\n", stderr);
		return 2;
	}
	SymbolOptions options = { .debug_directories = (const void *)directories,
		                      .time_limit_ms = (unsigned)limit_ms,
		                      .in_process = in_process };
	return pid ? answer_for_process(&options, pid) : answer_for_file(&options, argv[1], root);
}
