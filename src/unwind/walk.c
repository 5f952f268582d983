#include "unwind/walk.h"

#include <libunwind-ptrace.h>

bool walk_read(StackWalk *walk, uint64_t address, uint64_t *value)
{
	const Snapshot *snapshot = walk->snapshot;
	if (!snapshot)
		return _UPT_access_mem(walk->space, address, value, 0, walk->ptrace_state) == 0;
	if (!snapshot_read_word(snapshot, address, value)) {
		walk->failure = CHAIN_LEFT_SNAPSHOT;
		return false;
	}
	if (walk->memo)
		memo_note_read(walk->memo, address, *value);
	return true;
}

static int access_mem(unw_addr_space_t space G_GNUC_UNUSED, unw_word_t address, unw_word_t *value,
                      int write, void *arg)
{
	StackWalk *walk = arg;

	if (write || --walk->reads_left < 0)
		return -UNW_EINVAL;
	if ((int64_t)address < 0)
		return rules_read(walk->rules, address, value) ? 0 : -UNW_EINVAL;
	return walk_read(walk, address, value) ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *arg)
{
	StackWalk *walk = arg;

	if (write)
		return -UNW_EREADONLYREG;
	if (walk->registers_are_live)
		return _UPT_access_reg(space, number, value, 0, walk->ptrace_state);
	if (!registers_has(&walk->registers, number)) {
		walk->failure = CHAIN_NEEDS_REGISTER;
		return -UNW_EBADREG;
	}
	*value = walk->registers.value[number];
	if (walk->memo)
		memo_note_read(walk->memo, 0, *value);
	return 0;
}

/* Rules come from the cache. Should libunwind ever search, this stops it from guessing. */
static int find_nothing(unw_addr_space_t space G_GNUC_UNUSED, unw_word_t ip G_GNUC_UNUSED,
                        unw_proc_info_t *info G_GNUC_UNUSED, int need_unwind_info G_GNUC_UNUSED,
                        void *arg G_GNUC_UNUSED)
{
	return -UNW_ESTOPUNWIND;
}

unw_addr_space_t walk_address_space_new(void)
{
	unw_accessors_t accessors = rules_base_accessors();

	accessors.find_proc_info = find_nothing;
	accessors.access_mem = access_mem;
	accessors.access_reg = access_reg;
	return unw_create_addr_space(&accessors, 0);
}

bool walk_restart(StackWalk *walk, const Registers *registers)
{
	walk->registers_are_live = !registers;
	if (registers)
		walk->registers = *registers;
	return unw_init_remote(&walk->cursor, walk->space, walk) == 0;
}

bool walk_register(StackWalk *walk, int number, uint64_t *value)
{
	return unw_get_reg(&walk->cursor, number, value) == 0;
}

Registers walk_registers(StackWalk *walk)
{
	Registers registers = { 0 };

	walk->reads_left = REGISTER_COUNT;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		uint64_t value = 0;
		if (number != REGISTER_PC && number != REGISTER_SP && walk_register(walk, number, &value))
			registers_set(&registers, number, value);
	}
	return registers;
}

CodeAddress walk_locate(const StackWalk *walk, uint64_t address)
{
	const CodeMapping *mapping = maps_span_find(walk->maps, address);
	if (!mapping)
		return (CodeAddress){ 0 };
	/* A live walk keeps a thread stopped, and must not wait for an object to be read. */
	Module *object = module_find_object(mapping->module, address, walk->snapshot);

	return (CodeAddress){ object ? object : mapping->module, address - mapping->bias };
}
