/* libunwind's own search fails on lld's layout, static programs, the vDSO and .debug_frame. So we
 * find the record ourselves and restate it in one plain form, with a table of one entry, in a
 * store that libunwind reads as if it were the target's memory. */
#include "unwind/rules.h"

#include <libunwind-ptrace.h>

#include "arch/registers.h"
#include "module/unwind_tables.h"
#include "unwind/cfi_validation.h"

#define STORE_ADDRESS (UINT64_C(1) << 63)

enum { CFA_DEFINE = 0x0c, PADDED_LEB_BYTES = 9, LOOK_AHEAD_BYTES = 32 };

/* Exported by libunwind, but in none of its public headers. */
#define dwarf_search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int dwarf_search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                              unw_proc_info_t *info, int need_unwind_info, void *arg);

struct UnwindRules {
	unw_addr_space_t space;
	GPtrArray *by_module; /* GHashTable of address to UnwindRule */
	GHashTable *records;  /* CfiRange to its address in the store */
	GByteArray *store;
	/* The search in progress. In the store, a function's code starts at its record's address. */
	uint64_t record, size, wanted;
	void *found;
};

bool rules_read(const UnwindRules *rules, uint64_t address, unw_word_t *value)
{
	uint64_t offset = address - STORE_ADDRESS;

	if (offset >= rules->store->len || rules->store->len - offset < sizeof *value)
		return false;
	memcpy(value, rules->store->data + offset, sizeof *value);
	return true;
}

static void put(GByteArray *store, uint64_t value, guint size)
{
	g_byte_array_append(store, (const guint8 *)&value, size);
}

static void put_leb(GByteArray *store, uint64_t value)
{
	for (int i = 1; i <= PADDED_LEB_BYTES; i++, value >>= 7)
		put(store, (value & 0x7f) | (i < PADDED_LEB_BYTES ? 0x80 : 0), 1);
}

/* Fills in the 32-bit field at `at`. */
static void patch(GByteArray *store, guint at, uint32_t value)
{
	memcpy(store->data + at, &value, sizeof value);
}

static uint64_t store_record(GByteArray *store, const CfiRange *range)
{
	const CfiCommon *common = range->common;
	guint table = store->len;

	put(store, 0, 8);
	guint cie = store->len;
	put(store, 0, 8); /* length, and the mark of a CIE */
	put(store, 1, 2); /* version 1, no augmentation */
	put_leb(store, common->code_alignment);
	put_leb(store, (uint64_t)common->data_alignment);
	put(store, common->return_column, 1);
	/* libunwind aborts on a record that never defines the frame address. */
	put(store, CFA_DEFINE | REGISTER_SP << 8 | WORD_BYTES << 16, 3);
	g_byte_array_append(store, common->instructions.at,
	                    (guint)byte_reader_left(&common->instructions));

	guint fde = store->len;
	put(store, 0, 4);
	put(store, store->len - cie, 4);
	put(store, STORE_ADDRESS + table, 8);
	put(store, range->end - range->start, 8);
	g_byte_array_append(store, range->instructions, (guint)range->instructions_size);

	patch(store, table + 4, fde - table);
	patch(store, cie, fde - cie - 4);
	patch(store, fde, store->len - fde - 4);
	put(store, 0, WORD_BYTES - store->len % WORD_BYTES); /* libunwind reads aligned words */
	return STORE_ADDRESS + table;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *arg)
{
	const UnwindRules *rules = arg;
	unw_dyn_info_t table = {
		.start_ip = rules->record,
		.end_ip = rules->record + rules->size,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = rules->record, .table_data = rules->record, .table_len = 1 },
	};

	return dwarf_search_unwind_table(space, ip, &table, info, need_unwind_info, arg);
}

static int access_mem(unw_addr_space_t space G_GNUC_UNUSED, unw_word_t address, unw_word_t *value,
                      int write, void *arg)
{
	return !write && rules_read(arg, address, value) ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space G_GNUC_UNUSED, unw_regnum_t number G_GNUC_UNUSED,
                      unw_word_t *value, int write G_GNUC_UNUSED, void *arg)
{
	*value = ((const UnwindRules *)arg)->wanted;
	return 0;
}

static int no_dynamic_info(unw_addr_space_t space G_GNUC_UNUSED, unw_word_t *list G_GNUC_UNUSED,
                           void *arg G_GNUC_UNUSED)
{
	return -UNW_ENOINFO;
}

unw_accessors_t rules_base_accessors(void)
{
	unw_accessors_t accessors = _UPT_accessors;

	accessors.get_dyn_info_list_addr = no_dynamic_info;
	return accessors;
}

static int keep_state(void *arg, void *state, size_t size, unw_word_t start, unw_word_t end)
{
	UnwindRules *rules = arg;

	if (rules->wanted < start || rules->wanted >= end)
		return 0;
	rules->found = g_memdup2(state, size);
	return -UNW_ESTOPUNWIND;
}

static void *find_state(UnwindRules *rules, const CfiRange *range, uint64_t address)
{
	unw_cursor_t scratch;

	rules->size = range->end - range->start;
	if (rules->size > INT32_MAX || range->common->return_column >= REGISTER_COUNT)
		return NULL;
	rules->record = GPOINTER_TO_SIZE(g_hash_table_lookup(rules->records, range));
	if (!rules->record) {
		if (!cfi_is_valid(range->common->instructions) ||
		    !cfi_is_valid(byte_reader_over(range->instructions, range->instructions_size)))
			return NULL;
		rules->record = store_record(rules->store, range);
		g_hash_table_insert(rules->records, GSIZE_TO_POINTER((uintptr_t)range),
		                    GSIZE_TO_POINTER(rules->record));
	}
	rules->wanted = rules->record + (address - range->start);
	if (unw_init_remote(&scratch, rules->space, rules) == 0)
		unw_reg_states_iterate(&scratch, keep_state, rules);
	return g_steal_pointer(&rules->found);
}

bool rules_apply_once(UnwindRules *rules, const CfiRange *range, uint64_t address,
                      unw_cursor_t *cursor)
{
	guint stored = rules->store->len;
	g_autofree void *state = find_state(rules, range, address);
	bool has_caller = state && unw_apply_reg_state(cursor, state) > 0;

	g_hash_table_remove(rules->records, range);
	g_byte_array_set_size(rules->store, stored);
	return has_caller;
}

static void read_code(UnwindRule *rule, CodeAddress place)
{
	const ElfFile *file = place.module->elf;
	uint64_t next = place.address + 1, target = 0;
	g_autoptr(GBytes) ending = elf_file_image(file, next - CALL_MAX_BYTES, CALL_MAX_BYTES);
	g_autoptr(GBytes) starting = elf_file_image(file, place.address, LOOK_AHEAD_BYTES);
	Code before = code_over(ending, next - CALL_MAX_BYTES),
	     here = code_over(starting, place.address);
	const CfiRange *following = cfi_index_find(module_cfi(place.module), next);

	if (!ending && !starting)
		return;
	rule->call = code_ending_call(&before, &target);
	rule->call_distance = (int64_t)(target - next);
	rule->is_stub = code_stub_slot(&here) != 0;
	if (here.size > 0 && code_returns_from_signal(&(Code){ here.bytes + 1, here.size - 1, next }) &&
	    rule->call == CALL_NONE && !rule->signal_frame) { /* musl's and Go's have no table */
		rule->signal_frame = true;
		rule->is_go = false;
		g_clear_pointer(&rule->state, g_free);
	}
	rule->is_fake_return =
	    !rule->signal_frame && rule->call == CALL_NONE && following && following->start == next;
	FrameExit epilogue = rule->state ? code_epilogue_exit(&here) : (FrameExit){ 0 };

	if (epilogue.kind != EXIT_UNKNOWN)
		rule->epilogue = g_memdup2(&epilogue, sizeof epilogue);
}

static GoRole go_role(const GoFunction *function, const char *name)
{
	static const struct {
		const char *name;
		bool switches_stack; /* which tells it from a wrapper of the same name */
		GoRole role;
	} roles[] = {
		{ "runtime.schedule", false, GO_SCHEDULER },
		{ "runtime.sigtramp", false,
		  GO_PLAIN }, /* marked as outermost, but a signal frame follows */
		{ "runtime.mcall", true, GO_LEAVES_TASK },
		{ "runtime.clone", true, GO_LEAVES_TASK },
		{ "gogo", true, GO_LEAVES_TASK },
		{ "runtime.morestack", true, GO_GROWS_STACK },
		{ "runtime.asmcgocall", true, GO_CALLS_C },
		{ "runtime.cgocallback", true, GO_CALLS_BACK },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (function->switches_stack == roles[i].switches_stack && strcmp(name, roles[i].name) == 0)
			return roles[i].role;
	if (function->outermost)
		return GO_OUTERMOST;
	return function->switches_stack ? GO_SETS_SP : GO_PLAIN;
}

/* Go's DWARF does not say where its stacks begin, and its own table survives stripping. */
static void read_go_table(UnwindRule *rule, CodeAddress place)
{
	const GoTable *table = module_go_table(place.module);
	GoFunction function;
	if (!table || !go_table_find(table, place.address, &function) || !function.frame_sizes)
		return;
	const char *name = go_table_string(table->names, function.name);
	bool ends_handler = g_str_has_prefix(name, "runtime.sigreturn");

	rule->is_go = !ends_handler;
	rule->signal_frame = ends_handler || go_interrupts(name);
	rule->go.role = go_role(&function, name);
	rule->go.depth = go_table_value(table, &function, function.frame_sizes, place.address);
	rule->go.start = function.start;
}

static UnwindRule *rule_new(UnwindRules *rules, CodeAddress place)
{
	const CfiRange *range = cfi_index_find(module_cfi(place.module), place.address);
	UnwindRule *rule = g_new0(UnwindRule, 1);

	rule->call = CALL_INDIRECT;
	if (!place.module->elf)
		return rule;
	read_go_table(rule, place);
	if (range && !rule->is_go && !rule->signal_frame) {
		rule->state = find_state(rules, range, place.address);
		rule->signal_frame = range->common->signal_frame;
	}
	read_code(rule, place);
	return rule;
}

static void rule_free(void *data)
{
	UnwindRule *rule = data;

	g_free(rule->state);
	g_free(rule->exit);
	g_free(rule->epilogue);
	g_free(rule);
}

UnwindRule *rules_find(UnwindRules *rules, CodeAddress place)
{
	while (rules->by_module->len <= place.module->index)
		g_ptr_array_add(rules->by_module, g_hash_table_new_full(NULL, NULL, NULL, rule_free));
	GHashTable *table = g_ptr_array_index(rules->by_module, place.module->index);
	/* Generated code has no tables, so one rule serves all of it. */
	void *key = place.module->elf ? GSIZE_TO_POINTER(place.address) : NULL;
	UnwindRule *rule = g_hash_table_lookup(table, key);

	if (!rule) {
		rule = rule_new(rules, place);
		g_hash_table_insert(table, key, rule);
	}
	return rule;
}

UnwindRules *rules_new(void)
{
	UnwindRules *rules = g_new0(UnwindRules, 1);
	unw_accessors_t accessors = rules_base_accessors();

	accessors.find_proc_info = find_proc_info;
	accessors.access_mem = access_mem;
	accessors.access_reg = access_reg;
	rules->space = unw_create_addr_space(&accessors, 0);
	rules->by_module = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
	rules->records = g_hash_table_new(NULL, NULL);
	rules->store = g_byte_array_new();
	return rules;
}

void rules_free(UnwindRules *rules)
{
	if (!rules)
		return;
	unw_destroy_addr_space(rules->space);
	g_ptr_array_unref(rules->by_module);
	g_hash_table_unref(rules->records);
	g_byte_array_unref(rules->store);
	g_free(rules);
}
