#include "table/listing/assembly.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/calltree.h"
#include "profile/line_map.h"
#include "table/listing/file_lines.h"
#include "table/listing/pieces.h"
#include "text/shorten.h"
#include "text/text.h"

/* Rows before an instruction are told apart by these, in their keys. */
typedef enum { PART_HEADING, PART_GAP, PART_LINE, PART_INLINED, PART_CODE, PART_UNSAVED } Part;

/* What a row's text is made from, when it is asked for. */
typedef struct {
	Part part;
	const Piece *piece;
	const Disassembled *instruction;
	const char *inlined; /* the function of a PART_INLINED */
} Item;

struct Assembly {
	const Profile *profile;
	uint32_t function;
	const char *ellipsis;
	Pieces *pieces;
	FileLines *lines;
	GArray *rows, *items; /* in step */
};

/* How a call of a line map, or the real function, stands to the function that is listed. */
typedef struct {
	bool is_own, is_inside;
	uint32_t file, line; /* unless it is its own: of the function's line that leads to it */
} Standing;

typedef struct {
	bool belongs;
	uint32_t file, line;
	const char *inlined; /* the innermost function, unless that is the listed one */
	uint32_t inlined_file, inlined_line;
} Origin;

static Standing *find_standings(const Assembly *assembly, const Piece *piece, const GArray *calls)
{
	const ProfileFunction *function = profile_function(assembly->profile, assembly->function);
	Standing *standings = g_new0(Standing, 1 + calls->len);

	standings[0].is_own = standings[0].is_inside = piece->code->function == assembly->function;
	for (guint i = 0; i < calls->len; i++) {
		const LineCall *call = &g_array_index(calls, LineCall, i);
		const Standing *caller = &standings[call->caller];

		if (caller->is_own)
			standings[i + 1] = (Standing){ false, true, call->file, call->line };
		else if (caller->is_inside)
			standings[i + 1] = *caller;
		else if (call->declared_file == function->file && call->declared_line == function->line &&
		         strcmp(call->name, function->name) == 0)
			standings[i + 1] = (Standing){ .is_own = true, .is_inside = true };
	}
	return standings;
}

static Origin origin_of(const LineMap *map, const Standing *standings, guint index)
{
	if (index >= map->spans->len)
		return (Origin){ .belongs = standings[0].is_own };
	const LineSpan *span = &g_array_index(map->spans, LineSpan, index);
	const Standing *standing = &standings[span->call];

	if (!standing->is_inside)
		return (Origin){ .belongs = false };
	if (standing->is_own)
		return (Origin){ .belongs = true, .file = span->file, .line = span->line };
	return (Origin){ true,           standing->file,
		             standing->line, g_array_index(map->calls, LineCall, span->call - 1).name,
		             span->file,     span->line };
}

static Row *add_row(Assembly *assembly, Item item, uint32_t file, uint32_t line)
{
	static const RowKind kinds[] = {
		[PART_HEADING] = ROW_OTHER, [PART_GAP] = ROW_OTHER,        [PART_LINE] = ROW_LINE,
		[PART_INLINED] = ROW_LINE,  [PART_CODE] = ROW_INSTRUCTION, [PART_UNSAVED] = ROW_INSTRUCTION
	};
	uint64_t address = item.instruction ? item.instruction->address : 0;
	uint32_t module = item.piece ? item.piece->code->module
	                             : profile_function(assembly->profile, assembly->function)->module;
	Row row = { .key = calltree_key(calltree_key(address, module), item.part),
		        .kind = kinds[item.part],
		        .function = assembly->function,
		        .module = module,
		        .file = file,
		        .line = line,
		        .address = item.part == PART_CODE ? address : 0,
		        .item = assembly->items->len };

	g_array_append_val(assembly->items, item);
	g_array_append_val(assembly->rows, row);
	return &g_array_index(assembly->rows, Row, row.item);
}

static void set_cost(Row *row, const Tally *tally)
{
	row->self = tally->self;
	row->total = tally->total;
}

static void add_source(Assembly *assembly, Item item, const Origin *origin, const Origin *last)
{
	bool moved = origin->file != last->file || origin->line != last->line;

	item.part = PART_LINE;
	if (origin->line && (moved || (last->inlined && !origin->inlined)))
		add_row(assembly, item, origin->file, origin->line);
	item.part = PART_INLINED;
	item.inlined = origin->inlined;
	if (origin->inlined && (moved || g_strcmp0(origin->inlined, last->inlined) != 0 ||
	                        origin->inlined_line != last->inlined_line))
		add_row(assembly, item, origin->inlined_file, origin->inlined_line);
}

static void add_piece(Assembly *assembly, const Piece *piece)
{
	g_autoptr(LineMap) map = line_map_decode(assembly->profile, piece->code);
	g_autofree Standing *standings = find_standings(assembly, piece, map->calls);
	guint span = 0, rows_before = assembly->rows->len;
	uint64_t span_start = 0;
	Origin last = { 0 };

	for (guint i = 0; i < piece->instructions->len; i++) {
		const Disassembled *instruction = &g_array_index(piece->instructions, Disassembled, i);
		const Tally *tally = &assembly->pieces->tallies[piece->first_tally + i];
		Item item = { PART_CODE, piece, .instruction = instruction };

		while (span < map->spans->len &&
		       span_start + g_array_index(map->spans, LineSpan, span).size <=
		           instruction->address - piece->code->address)
			span_start += g_array_index(map->spans, LineSpan, span++).size;
		Origin origin = origin_of(map, standings, span);

		origin.belongs |= tally->node != 0;
		if (origin.belongs && !last.belongs)
			add_row(assembly,
			        (Item){ assembly->rows->len == rows_before ? PART_HEADING : PART_GAP, piece,
			                .instruction = instruction },
			        NO_FILE, 0);
		if (origin.belongs) {
			add_source(assembly, item, &origin, &last);
			set_cost(add_row(assembly, item, origin.file, origin.line), tally);
		}
		last = origin;
	}
}

Assembly *assembly_new(const Selection *selection, uint32_t function, const char *ellipsis)
{
	Assembly *assembly = g_new(Assembly, 1);
	Pieces *pieces = pieces_new(selection, function);

	*assembly = (Assembly){ selection->profile,
		                    function,
		                    ellipsis,
		                    pieces,
		                    file_lines_new(selection->profile),
		                    g_array_new(FALSE, FALSE, sizeof(Row)),
		                    g_array_new(FALSE, FALSE, sizeof(Item)) };
	for (guint i = 0; i < pieces->pieces->len; i++)
		add_piece(assembly, &g_array_index(pieces->pieces, Piece, i));
	if (pieces->unsaved.node)
		set_cost(add_row(assembly, (Item){ .part = PART_UNSAVED }, NO_FILE, 0), &pieces->unsaved);
	return assembly;
}

void assembly_free(Assembly *assembly)
{
	if (!assembly)
		return;
	pieces_free(assembly->pieces);
	file_lines_free(assembly->lines);
	g_array_unref(assembly->rows);
	g_array_unref(assembly->items);
	g_free(assembly);
}

Rows *assembly_rows(const Assembly *assembly)
{
	Rows *rows = rows_new();

	g_array_append_vals(rows->array, assembly->rows->data, assembly->rows->len);
	return rows;
}

static void append_name(GString *text, const Assembly *assembly, const char *name,
                        const char *suffix)
{
	g_autofree char *shown = assembly->ellipsis
	                             ? name_shorten(name, (NameStyle){ .ellipsis = assembly->ellipsis })
	                             : g_strdup(name);
	g_autofree char *whole = g_strconcat(shown, suffix, NULL);
	g_autofree char *printable = text_printable(whole);

	g_string_append(text, printable);
}

static void append_piece(GString *text, const Assembly *assembly, const Piece *piece)
{
	append_name(text, assembly, profile_function(assembly->profile, piece->code->function)->name,
	            piece->label ? piece->label->suffix : "");
}

static void append_build(GString *text, const ProfileModule *module)
{
	g_autofree char *id = text_printable(*module->build_id ? module->build_id : "without id");

	g_string_append_printf(text, " (build %s)", id);
}

/* As objdump has it: <name+0x20>. */
static void append_target(GString *text, const Assembly *assembly, const Item *item)
{
	const ProfileCode *code = item->piece->code;
	uint64_t target = item->instruction->target;
	const ProfileLabel *label = pieces_find_label(assembly->pieces, code->module, target);
	bool is_near = target - code->address < g_bytes_get_size(code->bytes);
	if (!is_near && !label)
		return;
	uint64_t offset = target - (is_near ? code->address : label->address);

	if (item->instruction->target_kind == TARGET_SLOT && (is_near || offset > 0))
		return;
	g_string_append(text, " <");
	if (is_near)
		append_piece(text, assembly, item->piece);
	else
		append_name(text, assembly, label->name, label->suffix);
	if (offset > 0)
		g_string_append_printf(text, "+0x%" PRIx64, offset);
	g_string_append_c(text, '>');
}

static void append_line(GString *text, const Assembly *assembly, const Row *row)
{
	g_autofree char *quoted =
	    row->line ? file_lines_quote(assembly->lines, row->file, row->line) : NULL;

	g_string_append(text, quoted ? quoted : "(no line)");
}

static bool is_kernel_code(const Assembly *assembly)
{
	const Profile *profile = assembly->profile;

	return profile_module_is_kernel(
	    profile_module(profile, profile_function(profile, assembly->function)->module));
}

char *assembly_text(const Assembly *assembly, const Row *row)
{
	const Item *item = &g_array_index(assembly->items, Item, row->item);
	GString *text = g_string_new(NULL);

	switch (item->part) {
	case PART_HEADING:
		g_string_append(text,
		                item->piece->code->function == assembly->function ? "" : "inlined in ");
		append_piece(text, assembly, item->piece);
		if (assembly->pieces->has_several_builds)
			append_build(text, profile_module(assembly->profile, row->module));
		g_string_append_c(text, ':');
		break;
	case PART_GAP:
		g_string_append(text, "    ...");
		break;
	case PART_LINE:
		append_line(text, assembly, row);
		break;
	case PART_INLINED:
		append_line(g_string_append(text, "  "), assembly, row);
		append_name(g_string_append(text, "  (inlined "), assembly, item->inlined, ")");
		break;
	case PART_CODE:
		g_string_printf(text, "    %-7s %s", item->instruction->mnemonic,
		                item->instruction->operands);
		if (item->instruction->target_kind != TARGET_UNKNOWN)
			append_target(text, assembly, item);
		break;
	case PART_UNSAVED:
		g_string_append(text, is_kernel_code(assembly)
		                          ? "(kernel code, of which a profile has only the name)"
		                          : "(code that is not in the profile)");
		break;
	}
	return g_strchomp(g_string_free(text, FALSE));
}

static bool is_at(const Selection *selection, const StackNode *node, const Row *row, uint32_t size)
{
	const ProfileLocation *location = profile_location(selection->profile, node->location);

	return location->module == row->module && location->address - row->address < size;
}

static Lead costliest_callee(const Selection *selection, const Row *row, uint32_t size)
{
	uint32_t count = selection->profile->functions->len, best = count;
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at], *caller = &selection->nodes[node->parent];
		bool called = node->parent && node->location != caller->location &&
		              is_at(selection, caller, row, size);

		keys[at] = called ? node->frame.function : count;
	}
	g_autofree Tally *callees = selection_tally(selection, keys, count + 1);
	for (uint32_t id = 0; id < count; id++)
		if (callees[id].node &&
		    (best == count || cost_order(callees[id].total, callees[best].total) < 0))
			best = id;
	return (Lead){ best < count ? LEADS_TO_FUNCTION : LEADS_NOWHERE, best };
}

Lead assembly_follow(const Assembly *assembly, const Selection *selection, const Row *row)
{
	const Item *item = &g_array_index(assembly->items, Item, row->item);
	if (item->part != PART_CODE)
		return (Lead){ LEADS_NOWHERE, 0 };
	const Disassembled *instruction = item->instruction;

	for (guint at = 0; instruction->target_kind == TARGET_DIRECT && at < assembly->items->len;
	     at++) {
		const Item *other = &g_array_index(assembly->items, Item, at);
		if (other->part == PART_CODE && other->instruction->address == instruction->target &&
		    other->piece->code->module == row->module)
			return (Lead){ LEADS_TO_ROW, at };
	}
	return costliest_callee(selection, row, instruction->size);
}
