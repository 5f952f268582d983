#include "symbols/base/function_list.h"

enum { STRINGS_BLOCK_BYTES = 64 << 10 };

FunctionList *function_list_new(void)
{
	FunctionList *list = g_new(FunctionList, 1);

	list->functions = g_array_new(FALSE, FALSE, sizeof(ListedFunction));
	list->strings = g_string_chunk_new(STRINGS_BLOCK_BYTES);
	return list;
}

void function_list_free(FunctionList *list)
{
	if (!list)
		return;
	g_array_unref(list->functions);
	g_string_chunk_free(list->strings);
	g_free(list);
}

void function_list_add(FunctionList *list, ListedFunction function)
{
	function.name = g_string_chunk_insert(list->strings, function.name);
	function.suffix = *function.suffix ? g_string_chunk_insert(list->strings, function.suffix) : "";
	g_array_append_val(list->functions, function);
}
