#include "text/choices.h"

#include "text/suggest.h"

static char **list_names(const Choices *choices)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (size_t i = 0; choices->name_at(i); i++)
		if (*choices->name_at(i))
			g_strv_builder_add(names, choices->name_at(i));
	return g_strv_builder_end(names);
}

static char *join_names(char **names, const char *conjunction)
{
	GString *list = g_string_new(NULL);

	for (; *names; names++)
		g_string_append_printf(list, "%s%s",
		                       list->len == 0 ? ""
		                       : names[1]     ? ", "
		                                      : conjunction,
		                       *names);
	return g_string_free(list, FALSE);
}

char *choices_list(const Choices *choices)
{
	g_auto(GStrv) names = list_names(choices);

	return join_names(names, " or ");
}

int choices_find(const Choices *choices, const char *typed, GError **error)
{
	for (size_t i = 0; *typed && choices->name_at(i); i++)
		if (g_str_equal(typed, choices->name_at(i)))
			return (int)i;
	g_auto(GStrv) names = list_names(choices);
	const char *near = suggest_word((const char *const *)names, typed);
	g_autofree char *guess = near ? g_strdup_printf(" Did you mean '%s'?", near) : g_strdup("");
	g_autofree char *all = join_names(names, " and ");

	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
	            "%s: there is no %s '%s'.%s The %ss are %s.", choices->option, choices->noun, typed,
	            guess, choices->noun, all);
	return -1;
}
