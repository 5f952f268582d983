#include "text/shared_name.h"

#include <stdint.h>
#include <string.h>

/* No demangler puts spaces around a bar. */
#define SEPARATOR " | "

static int by_name(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

char *shared_name_join(GPtrArray *names)
{
	GString *name = g_string_new(SHARED_MARK);

	g_ptr_array_sort(names, by_name);
	for (guint i = 0; i < names->len; i++)
		g_string_append(g_string_append(name, i ? SEPARATOR : ""), names->pdata[i]);
	return g_string_free(name, FALSE);
}

bool name_is_shared(const char *name)
{
	return strncmp(name, SHARED_MARK, strlen(SHARED_MARK)) == 0 && name[strlen(SHARED_MARK)];
}

char **shared_name_split(const char *name)
{
	return name_is_shared(name) ? g_strsplit(name + strlen(SHARED_MARK), SEPARATOR, -1)
	                            : g_strdupv((char *[]){ (char *)(uintptr_t)name, NULL });
}

bool shared_name_lists(const char *name, const char *function)
{
	g_auto(GStrv) names = name_is_shared(name) ? shared_name_split(name) : NULL;
	size_t length = strlen(function);

	for (char **one = names; one && *one; one++)
		if (strncmp(*one, function, length) == 0 && (!(*one)[length] || (*one)[length] == '('))
			return true;
	return false;
}

char *shared_name_abridge(const char *name, unsigned most, NameShortener *shorten,
                          const void *context)
{
	g_auto(GStrv) names = shared_name_split(name);
	g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(g_free);
	guint count = g_strv_length(names);

	for (guint i = 0; i < count && shown->len < most; i++) {
		g_autofree char *form = shorten ? shorten(names[i], context) : g_strdup(names[i]);
		if (!g_ptr_array_find_with_equal_func(shown, form, g_str_equal, NULL))
			g_ptr_array_add(shown, g_steal_pointer(&form));
	}
	g_autofree char *list = shared_name_join(shown);

	return shown->len < count ? g_strdup_printf("%s" SEPARATOR "%u more", list, count - shown->len)
	                          : g_steal_pointer(&list);
}
