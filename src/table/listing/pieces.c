#include "table/listing/pieces.h"

#include <stdlib.h>

/* Bounds the memory that a small file can make a listing take. */
enum { DECODED_MAX_BYTES = 2 * CODE_MAX_BYTES };

/* Keys for selection_tally(). Each decoded instruction has one, from KEY_FIRST_INSTRUCTION up. */
enum { KEY_ELSEWHERE, KEY_UNSAVED, KEY_FIRST_INSTRUCTION };

static int compare_with_range(uint64_t address, uint64_t start, uint64_t size)
{
	return address < start ? -1 : address - start >= size;
}

static int compare_location(const ProfileLocation *location, uint32_t module, uint64_t start,
                            uint64_t size)
{
	if (location->module != module)
		return location->module < module ? -1 : 1;
	return compare_with_range(location->address, start, size);
}

static int compare_with_label(const void *location, const void *element)
{
	const ProfileLabel *label = *(const ProfileLabel *const *)element;

	return compare_location(location, label->module, label->address, label->size);
}

static int compare_with_instruction(const void *address, const void *element)
{
	const Disassembled *instruction = element;

	return compare_with_range(*(const uint64_t *)address, instruction->address, instruction->size);
}

static int compare_with_code(const void *location, const void *element)
{
	const ProfileCode *code = ((const Piece *)element)->code;

	return compare_location(location, code->module, code->address, g_bytes_get_size(code->bytes));
}

static void *search(const GArray *array, size_t size, const void *key, GCompareFunc compare)
{
	return array->len ? bsearch(key, array->data, array->len, size, compare) : NULL;
}

static int by_label_address(const void *left, const void *right)
{
	const ProfileLabel *a = *(const ProfileLabel *const *)left,
	                   *b = *(const ProfileLabel *const *)right;

	return compare_location(&(ProfileLocation){ a->address, .module = a->module }, b->module,
	                        b->address, 1);
}

static int by_code_address(const void *left, const void *right)
{
	const ProfileCode *a = ((const Piece *)left)->code, *b = ((const Piece *)right)->code;

	return compare_location(&(ProfileLocation){ a->address, .module = a->module }, b->module,
	                        b->address, 1);
}

static int rank(const Piece *piece, uint32_t function)
{
	return 2 * (piece->code->function != function) + (piece->label && *piece->label->suffix);
}

static int by_rank(const void *left, const void *right, void *function)
{
	return rank(left, GPOINTER_TO_UINT(function)) - rank(right, GPOINTER_TO_UINT(function));
}

/* In a merged profile, a function can be in every build of its module. One of a language's module
 * can be anywhere. */
static bool is_build_of(const Profile *profile, uint32_t build, uint32_t module)
{
	return profile_module(profile, module)->is_of_language ||
	       profile_module(profile, build)->name == profile_module(profile, module)->name;
}

static GArray *labels_of(const Profile *profile, uint32_t module)
{
	GArray *labels = g_array_new(FALSE, FALSE, sizeof(const ProfileLabel *));

	for (guint id = 0; id < profile->labels->len; id++) {
		const ProfileLabel *label = profile_label(profile, id);
		if (is_build_of(profile, label->module, module))
			g_array_append_val(labels, label);
	}
	g_array_sort(labels, by_label_address);
	return labels;
}

const ProfileLabel *pieces_find_label(const Pieces *pieces, uint32_t module, uint64_t address)
{
	ProfileLocation location = { address, .module = module };
	const ProfileLabel **found =
	    search(pieces->labels, sizeof(const ProfileLabel *), &location, compare_with_label);

	return found ? *found : NULL;
}

/* All the pieces of a module, by address, and not yet decoded. */
static GArray *list_pieces(const Profile *profile, uint32_t module)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(Piece));

	for (guint id = 0; id < profile->code->len; id++) {
		Piece piece = { .code = profile_code(profile, id) };
		if (is_build_of(profile, piece.code->module, module))
			g_array_append_val(pieces, piece);
	}
	g_array_sort(pieces, by_code_address);
	return pieces;
}

typedef struct {
	Pieces *result;
	GArray *candidates;
	size_t decoded_bytes;
	guint key_count;
} PieceFinder;

/* Decodes a piece, once. False if that would exceed DECODED_MAX_BYTES. */
static bool take_piece(PieceFinder *finder, Piece *piece)
{
	Code code = code_over(piece->code->bytes, piece->code->address);

	if (piece->instructions || finder->decoded_bytes + code.size > DECODED_MAX_BYTES)
		return piece->instructions != NULL;
	const ProfileLabel *label =
	    pieces_find_label(finder->result, piece->code->module, code.address);

	piece->label = label && label->address == code.address ? label : NULL;
	piece->instructions = code_disassemble(&code, finder->result->strings);
	piece->first_tally = finder->key_count;
	finder->key_count += piece->instructions->len;
	finder->decoded_bytes += code.size;
	g_array_append_vals(finder->result->pieces, piece, 1);
	return true;
}

static uint32_t key_of_location(PieceFinder *finder, const ProfileLocation *location)
{
	Piece *piece = search(finder->candidates, sizeof(Piece), location, compare_with_code);
	if (!piece || !take_piece(finder, piece))
		return KEY_UNSAVED;
	const Disassembled *found =
	    search(piece->instructions, sizeof *found, &location->address, compare_with_instruction);

	return found ? piece->first_tally +
	                   (uint32_t)(found - &g_array_index(piece->instructions, Disassembled, 0))
	             : KEY_UNSAVED;
}

/* By node, the key of its instruction. Code that is inlined in the function has the same address,
 * and so counts in the instruction's self cost. */
static uint32_t *key_nodes(PieceFinder *finder, const Selection *selection, uint32_t function)
{
	uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];

		if (node->frame.function == function)
			keys[at] =
			    key_of_location(finder, profile_location(selection->profile, node->location));
		else if (node->location == selection->nodes[node->parent].location)
			keys[at] = keys[node->parent];
	}
	return keys;
}

static void piece_clear(void *piece)
{
	g_array_unref(((Piece *)piece)->instructions);
}

Pieces *pieces_new(const Selection *selection, uint32_t function)
{
	uint32_t module = profile_function(selection->profile, function)->module;
	g_autoptr(GArray) candidates = list_pieces(selection->profile, module);
	Pieces *pieces = g_new0(Pieces, 1);
	PieceFinder finder = { pieces, candidates, .key_count = KEY_FIRST_INSTRUCTION };

	pieces->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
	pieces->labels = labels_of(selection->profile, module);
	pieces->strings = g_string_chunk_new(4096);
	g_array_set_clear_func(pieces->pieces, piece_clear);
	for (guint i = 0; i < candidates->len; i++)
		if (g_array_index(candidates, Piece, i).code->function == function)
			take_piece(&finder, &g_array_index(candidates, Piece, i));
	g_autofree uint32_t *keys = key_nodes(&finder, selection, function);

	pieces->tallies = selection_tally(selection, keys, finder.key_count);
	pieces->unsaved = pieces->tallies[KEY_UNSAVED];
	g_array_sort(pieces->pieces, by_code_address);
	for (guint i = 1; i < pieces->pieces->len; i++)
		pieces->has_several_builds |= g_array_index(pieces->pieces, Piece, i).code->module !=
		                              g_array_index(pieces->pieces, Piece, 0).code->module;
	g_array_sort_with_data(pieces->pieces, by_rank, GUINT_TO_POINTER(function));
	return pieces;
}

void pieces_free(Pieces *pieces)
{
	if (!pieces)
		return;
	g_array_unref(pieces->pieces);
	g_array_unref(pieces->labels);
	g_string_chunk_free(pieces->strings);
	g_free(pieces->tallies);
	g_free(pieces);
}
