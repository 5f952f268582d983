/* Any path that a thread can take to a return gives the same answer, so the search only has to keep
 * off those that it cannot take. It follows the least doubtful paths first, and the answer is
 * that of the first kind of path to give one. */
#include "arch/code_exit.h"

#include "arch/code_patterns.h"

enum {
	MAX_INSTRUCTIONS = 1 << 17,
	MAX_WAITING = 1 << 11,
	MAX_VISITS = 4,
	MAX_GUESSED_JUMPS = 3,
	MAX_CALL_NESTING = 3,
	FUNCTION_ALIGNMENT = 16,
};

typedef enum {
	DOUBT_NONE,
	DOUBT_CALL, /* it goes on after a call, which may never return */
	/* One level for each such call that is placed as if it ended its function. */
	DOUBT_LAST_CALL,
	DOUBT_MANY_LAST_CALLS = DOUBT_LAST_CALL + 3,
	DOUBT_JUMP, /* it takes the code after an indirect jump for one of that jump's targets */
	DOUBT_COUNT,
} Doubt;

/* A call on a path. Places are offsets in the code. */
typedef struct {
	Expression sp;
	uint64_t end; /* 0 for no call */
} PathCall;

typedef struct {
	SymbolicState state;
	uint64_t place;
	PathCall last_call, outermost_call; /* the latter is the last with the highest SP */
	uint32_t guessed_jumps;
	bool after_syscall;
	bool in_pushing_loop; /* it has been round a loop that moves SP */
} Path;

/* How paths have arrived at a branch or a jump. */
typedef struct {
	Expression sp;
	uint64_t last_call;
	uint32_t count;
} Visit;

/* What the paths of one kind say. */
typedef struct {
	FrameExit exit;
	bool is_disputed;
} Verdict;

typedef struct {
	const Code *code;
	uint64_t start;
	int *instructions_left; /* shared with the searches of callees */
	int nesting;
	Doubt doubt;                  /* of the paths that are being followed */
	GArray *waiting[DOUBT_COUNT]; /* Path */
	GHashTable *visits;           /* by place */
	Verdict verdicts[DOUBT_COUNT];
	FrameExit jump; /* the first way on that could not be followed */
	bool has_lost_path, dispatches;
	/* It has met `hlt`, which hand-written code puts after a call that ends the thread. */
	bool halts, halts_after_syscall;
} ExitSearch;

static FrameExit search_from(const Code *code, uint64_t start, bool is_in_call, int nesting,
                             int *instructions_left);

/* Whether a value is a register's, or was saved on the stack. What a function loads from elsewhere
 * is its own data, which no caller's frame depends on. */
static bool is_from_frame(Expression value, Expression sp)
{
	bool is_based_on_stack =
	    value.base == REGISTER_SP || value.base == REGISTER_FP || value.base == sp.base;
	int64_t distance = 0;

	return value.loads == 0 || (value.loads == 1 && is_based_on_stack) ||
	       expression_distance(sp, expression_address(value), &distance);
}

static FrameExit exit_of(ExitKind kind, const Path *path, Expression target, Doubt doubt)
{
	const Expression *registers = path->state.registers;
	FrameExit exit = { kind, .is_certain = doubt == DOUBT_NONE,
		               .guesses_jump = doubt == DOUBT_JUMP };

	for (int number = 0; number < REGISTER_COUNT; number++)
		exit.registers[number] = is_from_frame(registers[number], registers[REGISTER_SP])
		                             ? registers[number]
		                             : expression_of(REGISTER_NONE, 0);
	exit.registers[REGISTER_SP] = registers[REGISTER_SP];
	exit.registers[REGISTER_PC] = target;
	return exit;
}

static bool is_filler_at(const Code *code, uint64_t place)
{
	Instruction instruction;

	return instruction_decode(code, place, &instruction) && instruction.is_filler;
}

/* Whether there is evidence that the call which ends at this place returns. */
static bool call_returns(const ExitSearch *search, uint64_t end)
{
	const Code *code = search->code;
	size_t size = MIN(end, CALL_MAX_BYTES);
	uint64_t callee = 0;

	if (code_ending_call(&(Code){ code->bytes + end - size, size, end - size }, &callee) !=
	    CALL_DIRECT)
		return !is_filler_at(code, end);
	if (search->nesting == MAX_CALL_NESTING)
		return false;
	FrameExit exit =
	    search_from(code, callee, false, search->nesting + 1, search->instructions_left);

	return frame_exit_slot(&exit, REGISTER_PC) == 0 &&
	       (exit.is_certain || !is_filler_at(code, end));
}

/* A path that runs off a call that never returns, and into the next function, finds its return
 * address just where SP was at that call. A compiler makes no call from there, since it aligns the
 * stack; hand-written code does. */
static bool ran_off_call(const ExitSearch *search, const Path *path, Expression return_slot)
{
	int64_t depth = 0;

	return path->outermost_call.end &&
	       expression_distance(path->outermost_call.sp, return_slot, &depth) && depth <= 0 &&
	       (depth < 0 || !call_returns(search, path->outermost_call.end));
}

static void add_verdict(Verdict *verdict, const FrameExit *exit)
{
	Expression sp = exit->registers[REGISTER_SP];
	bool is_first = verdict->exit.kind == EXIT_UNKNOWN;
	int64_t distance = 0;

	if (!is_first && expression_distance(verdict->exit.registers[REGISTER_SP], sp, &distance))
		verdict->is_disputed |= distance != 0;
	else if (is_first || (exit->is_certain && sp.base == REGISTER_SP))
		verdict->exit = *exit; /* SP is preferred, since a sleeper shows few other registers */
}

/* The path returns to `target`, which it has taken off the stack. */
static void add_return(ExitSearch *search, const Path *path, Expression target, Doubt doubt)
{
	Expression sp = path->state.registers[REGISTER_SP];
	Verdict *verdict = &search->verdicts[doubt];

	search->has_lost_path = true;
	if (!expression_is_known(sp) && expression_is_known(target) && target.loads > 0)
		sp = expression_plus(expression_address(target), WORD_BYTES); /* it also drops arguments */
	if (!expression_is_known(sp))
		verdict->is_disputed |= path->in_pushing_loop;
	if (!expression_is_known(sp) || target.loads == 0 ||
	    (sp.base == REGISTER_SP && sp.loads == 0 && sp.offsets[0] < 0) ||
	    ran_off_call(search, path, expression_plus(sp, -WORD_BYTES)))
		return;
	FrameExit exit = exit_of(EXIT_RETURNS, path, target, doubt);

	exit.registers[REGISTER_SP] = sp;
	add_verdict(verdict, &exit);
}

static void add_popping_return(ExitSearch *search, Path *path, Doubt doubt)
{
	Expression *sp = &path->state.registers[REGISTER_SP];
	Expression target = symbolic_load(&path->state, *sp);

	*sp = expression_plus(*sp, WORD_BYTES);
	add_return(search, path, target, doubt);
}

/* The unwinder can go on from the target with a sample's own data, unless the path has saved words
 * that the sample does not hold yet. */
static void add_jump(ExitSearch *search, const Path *path, Expression target)
{
	search->has_lost_path = true;
	if (search->jump.kind == EXIT_UNKNOWN && search->doubt == DOUBT_NONE &&
	    path->state.saved_count == 0 && expression_is_known(target) &&
	    expression_is_known(path->state.registers[REGISTER_SP]))
		search->jump = exit_of(EXIT_JUMPS, path, target, search->doubt);
}

static void put_off(ExitSearch *search, const Path *path, Doubt doubt)
{
	GArray *waiting = search->waiting[MAX(doubt, search->doubt)];

	if (waiting->len < MAX_WAITING)
		g_array_append_vals(waiting, path, 1);
	else
		search->has_lost_path = true;
}

/* Moves the path by a distance from its place. False if that leaves the code. */
static bool go_to(ExitSearch *search, Path *path, int64_t distance)
{
	Expression *pc = &path->state.registers[REGISTER_PC];

	path->place += (uint64_t)distance;
	*pc = expression_plus(*pc, distance);
	if (path->place < search->code->size)
		return true;
	add_jump(search, path, *pc);
	return false;
}

/* Whether the path, which is at a branch or a jump, can still find something new. */
static bool visit(ExitSearch *search, Path *path)
{
	Expression sp = path->state.registers[REGISTER_SP];
	Visit *seen = g_hash_table_lookup(search->visits, GSIZE_TO_POINTER(path->place));
	int64_t distance = 0;

	if (!seen) {
		seen = g_new0(Visit, 1);
		g_hash_table_insert(search->visits, GSIZE_TO_POINTER(path->place), seen);
	} else {
		bool is_comparable = expression_distance(seen->sp, sp, &distance);
		/* Paths that know SP are worth more than one that has lost it. */
		bool is_new = is_comparable                   ? distance != 0
		              : expression_is_known(seen->sp) ? path->in_pushing_loop
		                                              : expression_is_known(sp);
		if (!is_new || seen->count == MAX_VISITS)
			return false;
		if (is_comparable && seen->last_call == path->last_call.end) {
			symbolic_lose_sp(&path->state);
			path->in_pushing_loop = true;
		}
	}
	*seen = (Visit){ path->state.registers[REGISTER_SP], path->last_call.end, seen->count + 1 };
	return true;
}

/* A callee is taken to keep every register: a function whose way out depends on one has either
 * saved it, or knows that the callee does. */
static void note_call(Path *path)
{
	PathCall call = { path->state.registers[REGISTER_SP], path->place };
	int64_t rise = 0;

	path->last_call = call;
	if (!path->outermost_call.end || (expression_distance(path->outermost_call.sp, call.sp, &rise)
	                                      ? rise >= 0
	                                      : expression_is_known(call.sp)))
		path->outermost_call = call;
}

static Doubt doubt_after_call(const ExitSearch *search, uint64_t end)
{
	if ((search->code->address + end) % FUNCTION_ALIGNMENT != 0 && !is_filler_at(search->code, end))
		return DOUBT_CALL;
	return CLAMP(search->doubt + 1, DOUBT_LAST_CALL, DOUBT_MANY_LAST_CALLS);
}

static bool has_first_sp(const Path *path)
{
	int64_t moved = 0;

	return expression_distance(expression_of(REGISTER_SP, 0), path->state.registers[REGISTER_SP],
	                           &moved) &&
	       moved == 0;
}

/* Whether `target` is the word that was last popped. */
static bool was_popped(const Path *path, Expression target)
{
	Expression slot = expression_plus(path->state.registers[REGISTER_SP], -WORD_BYTES);
	int64_t distance = 0;

	return expression_distance(expression_load(slot), target, &distance) && distance == 0;
}

/* Returns whether the path goes on. */
static bool follow_indirect_jump(ExitSearch *search, Path *path, const Effect *effect)
{
	Expression target = symbolic_source(&path->state, effect);
	bool is_on_stack = target.loads == 1 && target.base == REGISTER_SP;
	int64_t distance = 0;

	if (expression_distance(path->state.registers[REGISTER_PC], target, &distance))
		return go_to(search, path, distance);
	if (was_popped(path, target)) {
		add_return(search, path, target, search->doubt);
	} else if (effect->kind == EFFECT_LOAD && effect->base == REGISTER_PC) { /* as in a PLT stub */
		if (search->nesting == 0) /* it says nothing of whether a callee returns */
			add_popping_return(search, path, search->doubt);
	} else if (expression_is_known(target) && (target.loads == 0 || is_on_stack)) {
		add_jump(search, path, target);
	} else if (target.loads > 0 || effect->kind == EFFECT_LOAD) { /* a tail call by a pointer */
		add_popping_return(search, path, DOUBT_JUMP);
	} else { /* by a table */
		search->has_lost_path = true;
		search->dispatches |= path->guessed_jumps == 0 && has_first_sp(path);
		if (path->guessed_jumps++ < MAX_GUESSED_JUMPS)
			put_off(search, path, DOUBT_JUMP);
	}
	return false;
}

/* Whether the instruction at this place loads SP just after another has put SP away. That is how
 * fibers switch, and this one will come back through the same code with the SP that it has now. */
static bool switches_stack(const Code *code, uint64_t place, const Effect *effect)
{
	enum { SAVE_MIN_BYTES = 3, SAVE_MAX_BYTES = 4 };
	Effect save;
	if (effect->data != REGISTER_SP || effect->base == REGISTER_SP ||
	    (effect->kind != EFFECT_COPY && effect->kind != EFFECT_LOAD))
		return false;

	for (size_t size = SAVE_MIN_BYTES; size <= MIN(place, SAVE_MAX_BYTES); size++)
		if (effect_decode(code, place - size, &save) && save.size == size &&
		    ((save.kind == EFFECT_STORE && save.data == REGISTER_SP) ||
		     (save.kind == EFFECT_COPY && save.base == REGISTER_SP && save.data != REGISTER_SP &&
		      save.offset == 0)))
			return true;
	return false;
}

/* A return to a register's value or a pointer that the path has put on the stack is a jump. */
static void follow_return(ExitSearch *search, Path *path)
{
	Expression sp = path->state.registers[REGISTER_SP], target = symbolic_load(&path->state, sp);

	symbolic_run(&path->state, &(Effect){ .kind = EFFECT_POP, .data = REGISTER_NONE });
	if (target.loads == 0)
		add_jump(search, path, target);
	if (is_from_frame(target, sp) || sp.loads > 0) /* as setcontext does, on another stack */
		add_return(search, path, target, search->doubt);
	else
		add_popping_return(search, path, DOUBT_JUMP);
}

/* Runs one instruction. Returns whether the path goes on. */
static bool advance(ExitSearch *search, Path *path, const Effect *effect)
{
	enum { HLT = 0xf4 };
	bool after_syscall = path->after_syscall;

	symbolic_run(&path->state, switches_stack(search->code, path->place, effect)
	                               ? &(Effect){ .size = effect->size }
	                               : effect);
	path->place += effect->size;
	path->after_syscall = effect->flow == FLOW_SYSCALL;
	switch (effect->flow) {
	case FLOW_BRANCH: {
		if (!visit(search, path))
			return false;
		Path taken = *path;
		if (go_to(search, &taken, effect->offset))
			put_off(search, &taken, DOUBT_NONE);
		return true;
	}
	case FLOW_JUMP:
		return visit(search, path) && go_to(search, path, effect->offset);
	case FLOW_JUMP_INDIRECT:
		return visit(search, path) && follow_indirect_jump(search, path, effect);
	case FLOW_CALL:
	case FLOW_CALL_INDIRECT:
		if (effect->flow == FLOW_CALL && code_is_speculation_trap(search->code, path->place)) {
			symbolic_run(&path->state, &(Effect){ .kind = EFFECT_PUSH, .data = REGISTER_PC });
			return visit(search, path) && go_to(search, path, effect->offset);
		}
		note_call(path);
		put_off(search, path, doubt_after_call(search, path->place));
		return false;
	case FLOW_RETURN:
		follow_return(search, path);
		return false;
	case FLOW_HALT:
		if (effect->size == 1 && search->code->bytes[path->place - 1] == HLT) {
			search->halts = true;
			search->halts_after_syscall |= after_syscall && search->doubt == DOUBT_NONE;
		}
		return false;
	default:
		return true;
	}
}

static void follow(ExitSearch *search, Path *path)
{
	Effect effect;

	while (--*search->instructions_left >= 0 && effect_decode(search->code, path->place, &effect))
		if (!advance(search, path, &effect))
			return;
	search->has_lost_path = true;
	if (path->place != search->start && search->code->size - path->place < INSTRUCTION_MAX_BYTES)
		add_jump(search, path, path->state.registers[REGISTER_PC]);
}

static FrameExit follow_all(ExitSearch *search)
{
	for (search->doubt = DOUBT_NONE; search->doubt < DOUBT_COUNT; search->doubt++) {
		GArray *waiting = search->waiting[search->doubt];
		const Verdict *verdict = &search->verdicts[search->doubt];

		while (waiting->len > 0) {
			Path path = g_array_index(waiting, Path, waiting->len - 1);

			g_array_set_size(waiting, waiting->len - 1);
			follow(search, &path);
		}
		if (verdict->is_disputed)
			break;
		if (verdict->exit.kind == EXIT_RETURNS)
			return verdict->exit;
		if (search->jump.kind == EXIT_JUMPS)
			return search->jump;
	}
	bool ends_thread = search->halts_after_syscall || (search->halts && !search->has_lost_path);

	return (FrameExit){ .kind = ends_thread ? EXIT_NEVER : EXIT_UNKNOWN };
}

static FrameExit search_from(const Code *code, uint64_t start, bool is_in_call, int nesting,
                             int *instructions_left)
{
	ExitSearch search = { code, start, instructions_left, nesting,
		                  .visits = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	Path first = { .place = start };

	for (int doubt = 0; doubt < DOUBT_COUNT; doubt++)
		search.waiting[doubt] = g_array_new(FALSE, FALSE, sizeof(Path));
	symbolic_init(&first.state);
	if (is_in_call)
		note_call(&first);
	put_off(&search, &first, DOUBT_NONE);
	FrameExit exit = follow_all(&search);

	exit.dispatches = search.dispatches;
	for (int doubt = 0; doubt < DOUBT_COUNT; doubt++)
		g_array_unref(search.waiting[doubt]);
	g_hash_table_unref(search.visits);
	return exit;
}

FrameExit code_frame_exit(const Code *code, uint64_t address, bool is_in_call)
{
	uint64_t start = address - code->address;
	int instructions_left = MAX_INSTRUCTIONS;
	if (start >= code->size)
		return (FrameExit){ 0 };
	FrameExit exit = search_from(code, start, is_in_call, 0, &instructions_left);

	exit.after_syscall =
	    start >= SYSCALL_BYTES && code_is_syscall(code->bytes + start - SYSCALL_BYTES);
	return exit;
}

FrameExit code_epilogue_exit(const Code *code)
{
	Effect effect = { 0 };
	size_t size = 0;

	while (effect.flow == FLOW_PLAIN && effect_decode(code, size, &effect)) {
		size += effect.size;
		if (effect.flow == FLOW_CALL && effect.offset > 0 && code_is_speculation_trap(code, size)) {
			size += (size_t)effect.offset;
			effect.flow = FLOW_PLAIN;
		}
	}
	if (effect.flow != FLOW_RETURN && effect.flow != FLOW_JUMP && effect.flow != FLOW_JUMP_INDIRECT)
		return (FrameExit){ 0 };
	FrameExit exit =
	    code_frame_exit(&(Code){ code->bytes, size, code->address }, code->address, false);

	return exit.is_certain ? exit : (FrameExit){ 0 };
}

int32_t frame_exit_slot(const FrameExit *exit, int number)
{
	Expression saved = exit->registers[number];
	bool is_on_stack = saved.base == REGISTER_SP && saved.loads == 1 && saved.offsets[1] == 0;

	return exit->kind == EXIT_RETURNS && is_on_stack ? MAX(saved.offsets[0], -1) : -1;
}
