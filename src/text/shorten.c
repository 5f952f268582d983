#include "text/shorten.h"

#include <glib.h>
#include <string.h>

#include "text/shared_name.h"
#include "text/text.h"

#define STRING_ARGUMENTS "<char, std::char_traits<char>, std::allocator<char> >"

static const struct {
	const char *spelling, *usual;
} abbreviations[] = {
	{ "std::__cxx11::basic_string" STRING_ARGUMENTS, "std::string" },
	{ "std::basic_string" STRING_ARGUMENTS, "std::string" },
	{ "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
	  "std::string" },
	{ "std::basic_string_view<char, std::char_traits<char> >", "std::string_view" },
	{ "std::basic_ostream<char, std::char_traits<char> >", "std::ostream" },
	{ "std::basic_istream<char, std::char_traits<char> >", "std::istream" },
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "(anonymous namespace)::", "" },
};

typedef struct {
	const char *name, *at;
	NameStyle style;
	GString *out;
	int depth;         /* of the template brackets that are open and kept */
	size_t name_start; /* in `out`: after the last space that may end a return type */
	bool past_return_type;
	const char *parameters_end; /* of the last list of parameters that was kept */
} Shortener;

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of "operator" and its symbol at `at`, whose brackets do not nest; else 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const symbols[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
		                                   ">>", "<=", ">=",  "->",  "<",   ">",   " " };
	static const char word[] = "operator";

	if (*at != 'o' || !starts_with(at, word) || (at > name && text_is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		if (starts_with(at + strlen(word), symbols[i]))
			return strlen(word) + strlen(symbols[i]);
	return 0;
}

/* Just past the bracket that closes the one at `at`, or NULL. */
static const char *skip_group(const char *name, const char *at)
{
	int rounds = 0, angles = 0;

	do {
		size_t length = operator_length(name, at);
		if (!*at)
			return NULL;
		if (length) {
			at += length;
			continue;
		}
		/* Inside round brackets, < and > may be comparisons. */
		if (*at == '(' || *at == ')')
			rounds += *at == '(' ? 1 : -1;
		else if (rounds == 0 && *at == '<')
			angles++;
		else if (rounds == 0 && *at == '>' && at[-1] != '-')
			angles--;
		at++;
	} while (rounds > 0 || angles > 0);
	return at;
}

/* Just past the square bracket that closes the one at `at`, or NULL. */
static const char *skip_square_group(const char *at)
{
	int depth = 0;

	do {
		if (!*at)
			return NULL;
		depth += (*at == '[') - (*at == ']');
		at++;
	} while (depth > 0);
	return at;
}

static size_t word_length(const char *at)
{
	size_t length = 0;

	while (text_is_word(at[length]))
		length++;
	return length;
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const qualifiers[] = { " const", " volatile", " immutable", " shared",
		                                      " inout", " &&",       " &" };

	for (size_t i = 0; i < G_N_ELEMENTS(qualifiers); i++)
		if (starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return at;
}

static void copy_up_to(Shortener *s, const char *end)
{
	g_string_append_len(s->out, s->at, end - s->at);
	s->at = end;
}

static bool take_noise(Shortener *s)
{
	enum { RUST_HASH_DIGITS = 16 };

	if (starts_with(s->at, "[abi:") && s->at[5 + word_length(s->at + 5)] == ']') {
		s->at += 5 + word_length(s->at + 5) + 1;
		return true;
	}
	if (starts_with(s->at, "::h") && strspn(s->at + 3, "0123456789abcdef") == RUST_HASH_DIGITS &&
	    !s->at[3 + RUST_HASH_DIGITS]) {
		s->at += strlen(s->at);
		return true;
	}
	if (!s->style.ellipsis || (s->at > s->name && text_is_word(s->at[-1])))
		return false;
	/* Only Rust's <Type as Trait> is open here. Its types read well without their modules. */
	if (s->depth > 0 && s->style.template_depth == 0 && g_ascii_islower(*s->at) &&
	    starts_with(s->at + word_length(s->at), "::")) {
		s->at += word_length(s->at) + 2;
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++) {
		if (*s->at == *abbreviations[i].spelling && starts_with(s->at, abbreviations[i].spelling)) {
			g_string_append(s->out, abbreviations[i].usual);
			s->at += strlen(abbreviations[i].spelling);
			return true;
		}
	}
	return false;
}

static bool take_template(Shortener *s)
{
	/* Rust's <Type as Trait>::method has nothing else to tell its type by. */
	bool is_scope = s->at == s->name || (s->at[-1] == ':' && starts_with(s->at, "<impl "));
	bool is_pythons = !is_scope && s->at[-1] == '.'; /* f.<locals>.<lambda> */

	if (is_scope || is_pythons || s->depth < s->style.template_depth) {
		s->depth++;
		copy_up_to(s, s->at + 1);
		return true;
	}
	if (!(s->at = skip_group(s->name, s->at)))
		return false;
	g_string_append_printf(s->out, "<%s>", s->style.ellipsis);
	return true;
}

static bool take_later_arguments(Shortener *s)
{
	while (s->at && *s->at && *s->at != '>')
		s->at = strchr("<(", *s->at) ? skip_group(s->name, s->at) : s->at + 1;
	g_string_append_printf(s->out, ", %s", s->style.ellipsis);
	return s->at;
}

static void close_template(Shortener *s)
{
	/* The space that kept two closing brackets apart. */
	if (s->style.ellipsis && s->out->len > 0 && s->out->str[s->out->len - 1] == ' ')
		g_string_truncate(s->out, s->out->len - 1);
	s->depth--;
}

static bool follows(const Shortener *s, const char *text)
{
	return (size_t)(s->at - s->name) >= strlen(text) && starts_with(s->at - strlen(text), text);
}

/* D names a template's member after the template: "find!(int).find". Once is enough. */
static void take_d_arguments(Shortener *s, const char *end)
{
	const char *word = s->at - 1;

	while (word > s->name && text_is_word(word[-1]))
		word--;
	size_t length = (size_t)(s->at - 1 - word);
	if (s->style.template_depth > 0)
		copy_up_to(s, end);
	else
		g_string_append_printf(s->out, "(%s)", s->style.ellipsis);
	s->at = end;
	if (*end == '.' && word_length(end + 1) == length && strncmp(end + 1, word, length) == 0 &&
	    end[1 + length] != '!')
		s->at += 1 + length;
}

/* Go's type arguments: "main.Map[go.shape.int]". */
static bool at_go_arguments(const char *name, const char *at)
{
	return *at == '[' && at > name && text_is_word(at[-1]) && at[1] != ']';
}

static bool take_go_arguments(Shortener *s)
{
	const char *end = skip_square_group(s->at);

	if (!end)
		return false;
	if (!s->style.ellipsis || s->style.template_depth > 0)
		copy_up_to(s, end);
	else
		g_string_append_printf(s->out, "[%s]", s->style.ellipsis);
	s->at = end;
	return true;
}

static bool take_round_brackets(Shortener *s)
{
	const char *end = skip_group(s->name, s->at);
	char before = s->at > s->name ? s->at[-1] : ' ';
	bool is_d_arguments = before == '!' && !follows(s, "operator!");

	if (!end)
		return false;
	if (is_d_arguments && s->style.ellipsis) {
		take_d_arguments(s, end);
		return true;
	}
	/* Not parameters: D's f!(T), decltype (x), (anonymous namespace). */
	if (strchr(" :", before) || is_d_arguments) {
		copy_up_to(s, end);
		return true;
	}
	/* Only a template function's name gives its return type. */
	if (before == '>' && s->name_start > 0)
		g_string_erase(s->out, 0, (gssize)s->name_start);
	s->name_start = 0;
	s->past_return_type = true;
	s->parameters_end = end;
	if (s->style.parameters)
		copy_up_to(s, s->at + 1);
	else
		s->at = skip_qualifiers(end);
	return true;
}

/* False if the name does not parse. */
static bool take_token(Shortener *s)
{
	size_t length = operator_length(s->name, s->at);

	if (length) {
		s->past_return_type |= s->depth == 0;
		copy_up_to(s, s->at + length);
		return true;
	}
	if (take_noise(s))
		return true;
	if (*s->at == '<')
		return take_template(s);
	/* Looking for the end of each nested bracket again would take quadratic time. Go's
	 * pkg.(*T).Method is plain text. */
	if (*s->at == '(' && s->depth == 0 && s->at >= s->parameters_end && !follows(s, "."))
		return take_round_brackets(s);
	if (s->depth == 0 && at_go_arguments(s->name, s->at))
		return take_go_arguments(s);
	if (*s->at == ',' && s->depth > 0 && s->style.first_argument)
		return take_later_arguments(s);
	if (*s->at == '>' && s->depth > 0 && s->at[-1] != '-')
		close_template(s);
	if (*s->at == ' ' && s->depth == 0 && !s->past_return_type && s->at[1] != '<')
		s->name_start = s->out->len + 1;
	copy_up_to(s, s->at + 1);
	return true;
}

/* JIT maps have names such as "JS:*<anonymous> /a.js:1", whose brackets are not templates. */
static bool has_lone_colon(const char *name)
{
	int brackets = 0;

	for (const char *at = name; *at; at++) {
		if (strchr("[{(", *at))
			brackets++;
		else if (strchr(")}]", *at))
			brackets--;
		else if (starts_with(at, "::"))
			at++;
		else if (*at == ':' && brackets == 0)
			return true;
	}
	return false;
}

static char *shorten_one(const char *name, const void *style)
{
	g_autoptr(GString) out = g_string_new(NULL);
	Shortener shortener = { .name = name,
		                    .at = name,
		                    .style = *(const NameStyle *)style,
		                    .out = out,
		                    .parameters_end = name };

	if (has_lone_colon(name))
		return g_strdup(name);
	while (*shortener.at)
		if (!take_token(&shortener))
			return g_strdup(name);
	return g_strdup(out->len ? out->str : name);
}

char *name_shorten(const char *name, NameStyle style)
{
	enum { SHARERS_SHOWN = 3 };

	return name_is_shared(name) ? shared_name_abridge(name, SHARERS_SHOWN, shorten_one, &style)
	                            : shorten_one(name, &style);
}

char *name_without_signature(const char *name)
{
	return name_shorten(name, (NameStyle){ .template_depth = G_MAXINT });
}

/* Whether what follows a scope means nothing without it: Rust's ::<T> and closures, Go's func1. */
static bool needs_its_scope(const char *part)
{
	return !*part || (*part == '<' && !starts_with(part, "<impl ")) ||
	       starts_with(part, "{{closure") || starts_with(part, "{closure") ||
	       g_ascii_isdigit(*part) || (starts_with(part, "func") && g_ascii_isdigit(part[4]));
}

size_t name_own_part(const char *name)
{
	const char *own = name;

	if (has_lone_colon(name) || strstr(name, "+0x"))
		return 0;
	for (const char *at = name; at && *at && *at != ' ' && !operator_length(name, at);) {
		if (*at == '<' || *at == '(') {
			at = skip_group(name, at);
		} else if (at_go_arguments(name, at)) {
			at = skip_square_group(at);
		} else if (starts_with(at, "::") || *at == '.') {
			at += *at == '.' ? 1 : 2;
			own = needs_its_scope(at) ? own : at;
		} else {
			at++;
		}
	}
	return (size_t)(own - name);
}
