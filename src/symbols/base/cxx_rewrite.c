/* The functions follow the grammar of the Itanium C++ ABI, and copy what they read. A substitution
 * (S_, S0_, ...) counts the types before it, so once anything is left out its number is wrong.
 * Each is therefore replaced by the text that it stands for. */
#include "symbols/base/cxx_rewrite.h"

#include "symbols/base/cxx_rewriter.h"

enum { TYPE_MAX_BYTES = 4096 };

static void type(Rewriter *r);
static void expression(Rewriter *r);
static void encoding(Rewriter *r);
static void template_argument(Rewriter *r);
static Candidate name(Rewriter *r);

static void leave_out_constraint(Rewriter *r)
{
	if (skip(r, "Q"))
		leave_out(r, expression);
}

static void source_name(Rewriter *r)
{
	guint64 length = g_ascii_isdigit(*r->at) ? g_ascii_strtoull(r->at, NULL, 10) : 0;

	if (length == 0)
		fail(r);
	copy_run(r, G_CSET_DIGITS);
	copy(r, length);
}

static void template_arguments(Rewriter *r)
{
	if (take(r, "I"))
		repeat_until(r, template_argument, "E");
}

static bool is_at_declaration(const Rewriter *r)
{
	return is_at(r, 'T', "ykntp");
}

/* Of a template parameter. */
static void declaration(Rewriter *r)
{
	if (take(r, "Tk"))
		name(r);
	else if (take(r, "Tn"))
		type(r);
	else if (take(r, "Tt"))
		repeat_until(r, declaration, "E");
	else if (take(r, "Tp"))
		descend(r, declaration);
	else if (take(r, "Q"))
		expression(r);
	else
		expect(r, "Ty");
}

static void template_parameter(Rewriter *r)
{
	if (skip(r, "TL")) { /* of another level of templates, whose arguments are not given */
		leave_out(r, index_number);
		leave_out(r, index_number);
		g_string_append(r->out, "4auto");
	} else {
		expect(r, "T");
		index_number(r);
	}
}

/* Of a function or a lambda, with the return type if there is one. */
static void parameters(Rewriter *r)
{
	while (*r->at && !is_one_of(*r->at, "EQ."))
		descend(r, type);
	leave_out_constraint(r);
}

static void operator_name(Rewriter *r)
{
	if (take(r, "cv"))
		descend(r, type);
	else if (take(r, "li"))
		source_name(r);
	else
		copy(r, 2);
}

static void unqualified_name(Rewriter *r)
{
	while (take(r, "W")) { /* the module that it belongs to, which takes numbers too */
		take(r, "P");
		source_name(r);
		r->sure_count = MIN(r->sure_count, r->candidates->len);
	}
	skip(r, "F"); /* a friend with constraints */
	take(r, "L");
	if (g_ascii_isdigit(*r->at)) {
		source_name(r);
	} else if (take(r, "Ut")) {
		index_number(r);
	} else if (take(r, "Ul")) {
		while (is_at_declaration(r) || *r->at == 'Q')
			leave_out(r, declaration);
		parameters(r);
		expect(r, "E");
		index_number(r);
	} else if (take(r, "CI")) { /* an inherited constructor, and its class */
		copy(r, 1);
		descend(r, type);
	} else if (is_one_of(*r->at, "CD" G_CSET_a_2_z)) {
		operator_name(r); /* constructors and destructors have two characters too */
	} else {
		fail(r);
	}
	while (take(r, "B"))
		source_name(r);
}

static void decltype(Rewriter * r)
{
	copy(r, 2);
	descend(r, expression);
	expect(r, "E");
}

/* One component of a name. Returns whether the name so far is a new candidate. */
static bool component(Rewriter *r, const char **function)
{
	if (take(r, "St")) {
		unqualified_name(r);
	} else if (is_at(r, 'S', G_CSET_a_2_z)) {
		copy(r, 2);
		return false;
	} else if (skip(r, "S")) {
		Candidate prefix = substitution(r);
		*function = prefix.function ? prefix.function : "";
		g_string_append(r->out, prefix.text);
		return false;
	} else if (*r->at == 'I') {
		template_arguments(r);
	} else if (*r->at == 'T') {
		template_parameter(r);
	} else if (is_at(r, 'D', "tT")) {
		decltype(r);
	} else {
		unqualified_name(r);
		take(r, "M"); /* a variable whose initializer holds a lambda */
	}
	return true;
}

static Candidate local_name(Rewriter *r)
{
	size_t start = r->out->len;

	expect(r, "Z");
	descend(r, encoding);
	expect(r, "E");
	if (take(r, "d")) /* in a default argument */
		index_number(r);
	Candidate found = { written_since(r, start), "" };

	if (*r->at == 'Z')
		fail(r);
	else if (!take(r, "s")) /* a string literal */
		found.text = name(r).text;
	/* The number that tells it from others of its name, which is not shown. */
	if (is_at(r, '_', G_CSET_DIGITS))
		r->at += 2;
	else if (is_at(r, '_', "_") && skip(r, "__"))
		leave_out(r, index_number);
	return found;
}

/* Writes every name in the nested form, N...E. */
static Candidate name(Rewriter *r)
{
	if (*r->at == 'Z')
		return local_name(r);
	size_t start = r->out->len;
	bool is_nested = skip(r, "N"), has_more = true;
	const char *function = "";

	g_string_append_c(r->out, 'N');
	if (is_nested && !skip(r, "H")) /* H: its first parameter is `this` */
		copy_run(r, "rVKRO");
	size_t first = r->out->len;

	for (unsigned count = 1; has_more && !r->failed; count++) {
		bool is_new = component(r, &function);
		has_more = is_nested ? !skip(r, "E") : count == 1 && *r->at == 'I';
		if (is_new && has_more)
			add_candidate(r, function, first);
		if (r->copied_bytes > COPIED_MAX_BYTES)
			fail(r);
	}
	Candidate found = { function, written_since(r, first) };

	g_string_insert(g_string_append_c(r->out, 'E'), (gssize)start, function);
	return found;
}

/* False, and reads nothing, for any other type. These are no candidates. */
static bool builtin_type(Rewriter *r)
{
	if (is_one_of(*r->at, "abcdefghijlmnostvwxyz")) {
		copy(r, 1);
	} else if (is_at(r, 'D', "acdefhinsu")) {
		copy(r, 2);
	} else if (is_at(r, 'D', "FBU")) { /* with a number of bits */
		copy(r, 2);
		copy_run(r, G_CSET_DIGITS);
		copy(r, 1);
	} else {
		return false;
	}
	return true;
}

static bool is_at_function_type(const Rewriter *r)
{
	return *r->at == 'F' || is_at(r, 'D', "oOwx");
}

static void function_type(Rewriter *r)
{
	if (take(r, "DO")) /* noexcept(...) */
		repeat_until(r, expression, "E");
	else if (take(r, "Dw")) /* throw(...) */
		repeat_until(r, type, "E");
	take(r, "Do");
	take(r, "Dx");
	expect(r, "F");
	take(r, "Y");
	while (!r->failed && !take(r, "E") && !take(r, "RE") && !take(r, "OE"))
		descend(r, type);
}

/* Any type that is neither built in nor a name. */
static void compound_type(Rewriter *r)
{
	if (is_one_of(*r->at, "rVK")) {
		copy_run(r, "rVK");
		descend(r, is_at_function_type(r) ? function_type : type);
	} else if (is_at_function_type(r)) {
		function_type(r);
	} else if (is_at(r, 'D', "tT")) {
		decltype(r);
	} else if (take(r, "A") || take(r, "Dv")) { /* an array or a vector */
		if (!is_one_of(*r->at, "_" G_CSET_DIGITS))
			descend(r, expression);
		index_number(r);
		descend(r, type);
	} else if (take(r, "M")) { /* a pointer to a member */
		descend(r, type);
		descend(r, type);
	} else if (is_one_of(*r->at, "uU")) { /* a vendor's type or qualifier */
		bool is_qualifier = *r->at == 'U';
		copy(r, 1);
		source_name(r);
		template_arguments(r);
		if (is_qualifier)
			descend(r, type);
	} else if (take(r, "Dp") || take(r, "P") || take(r, "R") || take(r, "O") || take(r, "C") ||
	           take(r, "G")) {
		descend(r, type);
	} else {
		fail(r);
	}
}

/* Whether the type is only a substitution, with no arguments of its own. */
static bool is_at_known_type(const Rewriter *r)
{
	if (*r->at != 'S' || !r->at[1] || r->at[1] == 't')
		return false;
	const char *last = r->at + 1 + strspn(r->at + 1, G_CSET_DIGITS G_CSET_A_2_Z);

	return !*last || last[1] != 'I';
}

static void known_type(Rewriter *r)
{
	if (is_at(r, 'S', G_CSET_a_2_z)) {
		copy(r, 2);
		return;
	}
	skip(r, "S");
	Candidate found = substitution(r);

	if (found.function)
		g_string_append_printf(r->out, "%sN%sE", found.function, found.text);
	else
		g_string_append(r->out, found.text);
}

static void type(Rewriter *r)
{
	size_t start = r->out->len;
	if (builtin_type(r))
		return;

	if (is_at_known_type(r)) {
		known_type(r);
	} else if (*r->at == 'T') {
		template_parameter(r);
		add_candidate(r, NULL, start);
		if (*r->at == 'I') {
			template_arguments(r);
			add_candidate(r, NULL, start);
		}
	} else if (is_one_of(*r->at, "NZSW" G_CSET_DIGITS) || is_at(r, 'U', "lt")) {
		Candidate found = name(r);
		g_array_append_val(r->candidates, found);
	} else {
		compound_type(r);
		add_candidate(r, NULL, start);
	}
	if (r->out->len - start > TYPE_MAX_BYTES) {
		g_autofree char *sum =
		    g_compute_checksum_for_string(G_CHECKSUM_MD5, r->out->str + start, -1);
		g_string_append_printf(g_string_truncate(r->out, start), "15{type %.8s}", sum);
	}
}

/* After the L: a function or a variable, or a type and its value. */
static void literal(Rewriter *r)
{
	if (take(r, "_Z") || take(r, "Z")) {
		descend(r, encoding);
	} else {
		descend(r, type);
		copy(r, strcspn(r->at, "E"));
	}
	expect(r, "E");
}

static void template_argument(Rewriter *r)
{
	if (is_at_declaration(r) || *r->at == 'Q')
		leave_out(r, declaration);
	else if (take(r, "X"))
		repeat_until(r, expression, "E");
	else if (take(r, "J") || take(r, "I")) /* a pack */
		repeat_until(r, template_argument, "E");
	else if (take(r, "L"))
		literal(r);
	else
		type(r);
}

static void requirement(Rewriter *r)
{
	if (take(r, "T")) {
		type(r);
	} else if (take(r, "Q") || take(r, "X")) {
		expression(r);
		take(r, "N");
		if (take(r, "R"))
			name(r);
	} else {
		fail(r);
	}
}

/* After the sr: a member of a scope that depends on a template's parameters. */
static void scoped_name(Rewriter *r)
{
	bool is_ambiguous = *r->at == 'N' || g_ascii_isdigit(*r->at);

	/* gcc counts the scopes as candidates, and clang does not. */
	if (is_ambiguous)
		r->sure_count = MIN(r->sure_count, r->candidates->len);
	if (g_ascii_isdigit(*r->at))
		repeat_until(r, expression, "E");
	else
		descend(r, type);
	descend(r, expression);
}

/* What follows each operator: e, an expression; t, a type; o, an operator; s, a source name. As
 * capitals, and A for template arguments and R for requirements, they repeat up to an E. */
static const char *operands_of(const char *code)
{
	static const char *const operators[][2] = {
		{ "tr", "" },
		{ "ad aw az co da de dl gs mm ng nt nx pp ps sp sz sZ te tw", "e" },
		{ "aa an aN aS cm ds dt dv dV dx eo eO eq ge gt ix le ls lS lt", "ee" },
		{ "mi mI ml mL ne oo or oR pl pL pm pt rm rM rs rS ss", "ee" },
		{ "qu dX", "eee" },
		{ "at dn st ti", "t" },
		{ "cc dc rc sc", "te" },
		{ "cl il pi", "E" },
		{ "tl", "tE" },
		{ "fl fr", "oe" },
		{ "fL fR", "oee" },
		{ "di", "se" },
		{ "sP", "A" },
		{ "rq", "R" },
	};
	const char wanted[] = { code[0], code[0] ? code[1] : '\0', '\0' };

	for (size_t i = 0; g_ascii_isalpha(wanted[0]) && i < G_N_ELEMENTS(operators); i++)
		if (g_ascii_isalpha(wanted[1]) && strstr(operators[i][0], wanted))
			return operators[i][1];
	return NULL;
}

static void operands(Rewriter *r, const char *kinds)
{
	static const char letters[] = "etosar";
	static Rule *const rules[] = { expression,        type,       operator_name, source_name,
		                           template_argument, requirement };

	for (; *kinds; kinds++) {
		Rule *rule = rules[strchr(letters, g_ascii_tolower(*kinds)) - letters];
		if (g_ascii_isupper(*kinds))
			repeat_until(r, rule, "E");
		else
			descend(r, rule);
	}
}

/* libiberty does not know the form that says which function's parameter it is. */
static void function_parameter(Rewriter *r)
{
	r->at += strspn(r->at, "fL" G_CSET_DIGITS);
	skip(r, "p");
	r->at += strspn(r->at, "rVK");
	g_string_append(r->out, "fp");
	if (!take(r, "T")) /* this */
		index_number(r);
}

static void expression(Rewriter *r)
{
	const char *kinds = operands_of(r->at);

	if (take(r, "L")) {
		literal(r);
	} else if (*r->at == 'T') {
		template_parameter(r);
	} else if (is_at(r, 'f', "p") || (is_at(r, 'f', "L") && g_ascii_isdigit(r->at[2]))) {
		function_parameter(r);
	} else if (g_ascii_isdigit(*r->at) || take(r, "on")) {
		unqualified_name(r);
		template_arguments(r);
	} else if (take(r, "sr")) {
		scoped_name(r);
	} else if (take(r, "cv")) {
		descend(r, type);
		operands(r, take(r, "_") ? "E" : "e");
	} else if (take(r, "nw") || take(r, "na")) {
		repeat_until(r, expression, "_");
		descend(r, type);
		operands(r, take(r, "E") ? "" : "e");
	} else if (take(r, "rQ")) {
		repeat_until(r, type, "_");
		operands(r, "R");
	} else if (take(r, "u")) { /* a vendor's */
		operands(r, "sA");
	} else if (kinds) {
		copy(r, 2);
		take(r, "_"); /* ++x rather than x++ */
		operands(r, kinds);
	} else {
		fail(r);
	}
}

static void encoding(Rewriter *r)
{
	if (take(r, "Th") || take(r, "Tv")) { /* a thunk, with its offsets */
		while (is_one_of(*r->at, "n" G_CSET_DIGITS) &&
		       r->at[strspn(r->at, "n" G_CSET_DIGITS)] == '_') {
			take(r, "n");
			index_number(r);
		}
	}
	name(r);
	parameters(r);
}

char *cxx_rewrite(const char *symbol)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	g_autoptr(GStringChunk) strings = g_string_chunk_new(TYPE_MAX_BYTES);
	Rewriter r = { symbol, out, candidates, strings, .sure_count = G_MAXUINT };

	expect(&r, "_Z");
	encoding(&r);
	g_string_append(out, r.at); /* the suffix of a clone */
	return r.failed || (*r.at && *r.at != '.') ? NULL : g_strdup(out->str);
}
