/* Prints what choosing and placing probes needs to know about a file, a line for each item.
 *
 *   list_functions functions FILE    start, end, kind, name and suffix, between tabs
 *   list_functions inlined FILE      names
 *   list_functions pads FILE         for each function: its start, 1 if they are sure, and its pads
 *
 * Numbers are decimal. A last argument is the symbolizer's time limit in ms. */
#include <inttypes.h>
#include <stdio.h>

#include "module/go_table.h"
#include "module/landing_pads.h"
#include "symbols/symbolizer.h"

static void print_functions(Symbolizer *symbolizer, Module *module)
{
	static const char *const kinds[] = {
		[LISTED_WHOLE] = "whole",       [LISTED_PIECE] = "piece", [LISTED_COLD] = "cold",
		[LISTED_INDIRECT] = "indirect", [LISTED_LABEL] = "label",
	};
	g_autoptr(FunctionList) list = symbolizer_functions(symbolizer, module, NULL);

	for (guint i = 0; i < list->functions->len; i++) {
		const ListedFunction *function = &g_array_index(list->functions, ListedFunction, i);
		printf("%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s\n", function->start, function->end,
		       kinds[function->kind], function->name, function->suffix);
	}
}

static void print_inlined(Symbolizer *symbolizer, Module *module)
{
	g_autoptr(GPtrArray) names = symbolizer_inlined(symbolizer, module);

	for (guint i = 0; i < names->len; i++)
		puts(names->pdata[i]);
}

static void print_pads(Symbolizer *symbolizer, Module *module)
{
	g_autoptr(FunctionList) list = symbolizer_functions(symbolizer, module, NULL);

	for (guint i = 0; i < list->functions->len; i++) {
		const ListedFunction *function = &g_array_index(list->functions, ListedFunction, i);
		g_autoptr(GArray) pads = g_array_new(FALSE, FALSE, sizeof(GuardedCode));
		printf("%" PRIu64 " %d", function->start,
		       landing_pads_add(module, function->start, function->end, pads));
		for (guint k = 0; k < pads->len; k++)
			printf(" %" PRIu64, g_array_index(pads, GuardedCode, k).pad);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	SymbolOptions options = { .time_limit_ms =
		                          argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 0 };
	Module module = { .path = argv[2], .root_fd = -1, .elf = elf_file_open(argv[2]) };
	Symbolizer *symbolizer = symbolizer_new(&options);

	if (strcmp(argv[1], "functions") == 0)
		print_functions(symbolizer, &module);
	else if (strcmp(argv[1], "inlined") == 0)
		print_inlined(symbolizer, &module);
	else
		print_pads(symbolizer, &module);
	symbolizer_free(symbolizer);
	cfi_index_free(module.cfi);
	go_table_free(module.go_table);
	elf_file_free(module.elf);
	return 0;
}
