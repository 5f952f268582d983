#include "table/listing/assembly.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/calltree.h"
#include "profile/line_map.h"
#include "table/listing/file_lines.h"
#include "table/listing/pieces.h"
#include "text/shared_name.h"
#include "text/shorten.h"
#include "text/text.h"

/* The kind is part of a row's key, since several rows can have one instruction's address. */
typedef enum { ITEM_HEADING, ITEM_GAP, ITEM_LINE, ITEM_INLINED, ITEM_CODE, ITEM_UNSAVED } ItemKind;

/* What a row's text is made from, when it is asked for. */
typedef struct {
	ItemKind kind;
	const Piece *piece;
	const Disassembled *instruction;
	const char *inlined; /* the function of an ITEM_INLINED */
} ListingItem;

struct Assembly {
	const Profile *profile;
	uint32_t function;
	const char *ellipsis;
	Pieces *pieces;
	FileLines *lines;
	GArray *rows, *items; /* in step */
};

/* How an inlined call of a line map, or the real function, relates to the listed function: it is
 * that function (own), or is that function or inlined in it (inside). */
typedef struct {
	bool is_own, is_inside;
	uint32_t file, line; /* unless own: the listed function's line that leads to the call */
} InlineRelation;

typedef struct {
	bool belongs; /* to the listed function */
	uint32_t file, line;
	const char *inlined; /* the innermost function, unless that is the listed one */
	uint32_t inlined_file, inlined_line;
} InstructionSource;

/* Whether the piece is the listed function's code, alone or shared, rather than a host's. */
static bool is_own_piece(const Assembly *assembly, const Piece *piece)
{
	const Profile *profile = assembly->profile;

	return piece->code->function == assembly->function ||
	       shared_name_lists(profile_function(profile, piece->code->function)->name,
	                         profile_function(profile, assembly->function)->name);
}

static InlineRelation *relate_calls(const Assembly *assembly, const Piece *piece,
                                    const GArray *calls)
{
	const ProfileFunction *function = profile_function(assembly->profile, assembly->function);
	InlineRelation *relations = g_new0(InlineRelation, 1 + calls->len);

	relations[0].is_own = relations[0].is_inside = is_own_piece(assembly, piece);
	for (guint i = 0; i < calls->len; i++) {
		const LineCall *call = &g_array_index(calls, LineCall, i);
		const InlineRelation *caller = &relations[call->caller];

		if (caller->is_own)
			relations[i + 1] = (InlineRelation){ false, true, call->file, call->line };
		else if (caller->is_inside)
			relations[i + 1] = *caller;
		else if (call->declared_file == function->file && call->declared_line == function->line &&
		         strcmp(call->name, function->name) == 0)
			relations[i + 1] = (InlineRelation){ .is_own = true, .is_inside = true };
	}
	return relations;
}

static InstructionSource source_of(const LineMap *map, const InlineRelation *relations, guint index)
{
	if (index >= map->spans->len)
		return (InstructionSource){ .belongs = relations[0].is_own };
	const LineSpan *span = &g_array_index(map->spans, LineSpan, index);
	const InlineRelation *relation = &relations[span->call];

	if (!relation->is_inside)
		return (InstructionSource){ .belongs = false };
	if (relation->is_own)
		return (InstructionSource){ .belongs = true, .file = span->file, .line = span->line };
	return (InstructionSource){
		true,           relation->file,
		relation->line, g_array_index(map->calls, LineCall, span->call - 1).name,
		span->file,     span->line
	};
}

static Row *add_row(Assembly *assembly, ListingItem item, uint32_t file, uint32_t line)
{
	static const RowKind kinds[] = {
		[ITEM_HEADING] = ROW_OTHER, [ITEM_GAP] = ROW_OTHER,        [ITEM_LINE] = ROW_LINE,
		[ITEM_INLINED] = ROW_LINE,  [ITEM_CODE] = ROW_INSTRUCTION, [ITEM_UNSAVED] = ROW_INSTRUCTION
	};
	uint64_t address = item.instruction ? item.instruction->address : 0;
	uint32_t module = item.piece ? item.piece->code->module
	                             : profile_function(assembly->profile, assembly->function)->module;
	Row row = { .key = calltree_key(calltree_key(address, module), item.kind),
		        .kind = kinds[item.kind],
		        .function = assembly->function,
		        .module = module,
		        .file = file,
		        .line = line,
		        .address = item.kind == ITEM_CODE ? address : 0,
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

static void add_source(Assembly *assembly, ListingItem item, const InstructionSource *source,
                       const InstructionSource *last)
{
	bool moved = source->file != last->file || source->line != last->line;

	item.kind = ITEM_LINE;
	if (source->line && (moved || (last->inlined && !source->inlined)))
		add_row(assembly, item, source->file, source->line);
	item.kind = ITEM_INLINED;
	item.inlined = source->inlined;
	if (source->inlined && (moved || g_strcmp0(source->inlined, last->inlined) != 0 ||
	                        source->inlined_line != last->inlined_line))
		add_row(assembly, item, source->inlined_file, source->inlined_line);
}

static void add_piece(Assembly *assembly, const Piece *piece)
{
	g_autoptr(LineMap) map = line_map_decode(assembly->profile, piece->code);
	g_autofree InlineRelation *relations = relate_calls(assembly, piece, map->calls);
	guint span = 0, rows_before = assembly->rows->len;
	uint64_t span_start = 0;
	InstructionSource last = { 0 };

	for (guint i = 0; i < piece->instructions->len; i++) {
		const Disassembled *instruction = &g_array_index(piece->instructions, Disassembled, i);
		const Tally *tally = &assembly->pieces->tallies[piece->first_tally + i];
		ListingItem item = { ITEM_CODE, piece, .instruction = instruction };

		while (span < map->spans->len &&
		       span_start + g_array_index(map->spans, LineSpan, span).size <=
		           instruction->address - piece->code->address)
			span_start += g_array_index(map->spans, LineSpan, span++).size;
		InstructionSource source = source_of(map, relations, span);

		source.belongs |= tally->node != 0;
		if (source.belongs && !last.belongs)
			add_row(assembly,
			        (ListingItem){ assembly->rows->len == rows_before ? ITEM_HEADING : ITEM_GAP,
			                       piece, .instruction = instruction },
			        NO_FILE, 0);
		if (source.belongs) {
			add_source(assembly, item, &source, &last);
			set_cost(add_row(assembly, item, source.file, source.line), tally);
		}
		last = source;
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
		                    g_array_new(FALSE, FALSE, sizeof(ListingItem)) };
	for (guint i = 0; i < pieces->pieces->len; i++)
		add_piece(assembly, &g_array_index(pieces->pieces, Piece, i));
	if (pieces->unsaved.node)
		set_cost(add_row(assembly, (ListingItem){ .kind = ITEM_UNSAVED }, NO_FILE, 0),
		         &pieces->unsaved);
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
static void append_target(GString *text, const Assembly *assembly, const ListingItem *item)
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

static const char *explain_unsaved(const Assembly *assembly)
{
	const Profile *profile = assembly->profile;
	const ProfileModule *module =
	    profile_module(profile, profile_function(profile, assembly->function)->module);

	if (profile_module_is_kernel(module))
		return "(kernel code, of which a profile has only the name)";
	if (profile_module_is_interpreted(module))
		return "(interpreted: it has no machine code; see --native)";
	return "(code that is not in the profile)";
}

char *assembly_text(const Assembly *assembly, const Row *row)
{
	const ListingItem *item = &g_array_index(assembly->items, ListingItem, row->item);
	GString *text = g_string_new(NULL);

	switch (item->kind) {
	case ITEM_HEADING:
		g_string_append(text, is_own_piece(assembly, item->piece) ? "" : "inlined in ");
		append_piece(text, assembly, item->piece);
		if (assembly->pieces->has_several_builds)
			append_build(text, profile_module(assembly->profile, row->module));
		g_string_append_c(text, ':');
		break;
	case ITEM_GAP:
		g_string_append(text, "    ...");
		break;
	case ITEM_LINE:
		append_line(text, assembly, row);
		break;
	case ITEM_INLINED:
		append_line(g_string_append(text, "  "), assembly, row);
		append_name(g_string_append(text, "  (inlined "), assembly, item->inlined, ")");
		break;
	case ITEM_CODE:
		g_string_printf(text, "    %-7s %s", item->instruction->mnemonic,
		                item->instruction->operands);
		if (item->instruction->target_kind != TARGET_UNKNOWN)
			append_target(text, assembly, item);
		break;
	case ITEM_UNSAVED:
		g_string_append(text, explain_unsaved(assembly));
		break;
	}
	return g_strchomp(g_string_free(text, FALSE));
}

static bool is_at(const Selection *selection, const StackNode *node, const Row *row, uint32_t size)
{
	const ProfileLocation *location = profile_location(selection->profile, node->location);

	return location->module == row->module && location->address - row->address < size;
}

static JumpTarget costliest_callee(const Selection *selection, const Row *row, uint32_t size)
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
	return (JumpTarget){ best < count ? JUMP_TO_FUNCTION : JUMP_TO_NOTHING, best };
}

JumpTarget assembly_follow(const Assembly *assembly, const Selection *selection, const Row *row)
{
	const ListingItem *item = &g_array_index(assembly->items, ListingItem, row->item);
	if (item->kind != ITEM_CODE)
		return (JumpTarget){ JUMP_TO_NOTHING, 0 };
	const Disassembled *instruction = item->instruction;

	for (guint at = 0; instruction->target_kind == TARGET_DIRECT && at < assembly->items->len;
	     at++) {
		const ListingItem *other = &g_array_index(assembly->items, ListingItem, at);
		if (other->kind == ITEM_CODE && other->instruction->address == instruction->target &&
		    other->piece->code->module == row->module)
			return (JumpTarget){ JUMP_TO_ROW, at };
	}
	return costliest_callee(selection, row, instruction->size);
}
