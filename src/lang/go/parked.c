#include "lang/go/parked.h"

#include "arch/registers.h"

enum { SITES_MOST = 1 << 20, WAIT_FRAMES = 8 };

typedef struct {
	const char *function; /* NULL outside Go's code */
	int32_t depth;        /* bytes from SP up to the return address, or -1 */
	bool is_entry, is_outermost, interrupts;
} Site;

typedef struct {
	const Site *site;
	uint64_t address;
	uint64_t first_argument; /* if the function has spilled it */
} Frame;

/* The first entry that fits a goroutine describes its wait. Before Go 1.20 all of package sync has
 * one reason, so its functions must tell. */
static const struct {
	const char *reason;   /* the start of it */
	const char *function; /* near the top of the stack; NULL for any */
	const char *call;     /* NULL for the reason itself */
	WaitRole role;
	uint8_t semaphore_offset; /* in a mutex */
} waits[] = {
	{ "chan ", .role = ROLE_CHANNEL },
	{ "select", .role = ROLE_CHANNEL },
	{ "sync.Mutex.Lock", NULL, "sync.Mutex.Lock", ROLE_MUTEX, 4 },
	{ "sync.RWMutex.Lock", NULL, "sync.RWMutex.Lock", ROLE_MUTEX, 8 },
	{ "sync.RWMutex.RLock", NULL, "sync.RWMutex.RLock", ROLE_MUTEX, 12 },
	{ "sync.", .role = ROLE_SYNC },
	{ "semacquire", "sync.(*Mutex).lockSlow", "sync.Mutex.Lock", ROLE_MUTEX, 4 },
	{ "semacquire", "sync.(*RWMutex).Lock", "sync.RWMutex.Lock", ROLE_MUTEX, 8 },
	{ "semacquire", "sync.runtime_SemacquireMutex", "sync.RWMutex.RLock", ROLE_MUTEX, 12 },
	{ "semacquire", "sync.(*WaitGroup).Wait", "sync.WaitGroup.Wait", .role = ROLE_SYNC },
	{ "semacquire", "internal/poll.(*fdMutex).rwlock", "descriptor lock", .role = ROLE_SYNC },
	{ "semacquire", "runtime.gcStart", "GC phase change", .role = ROLE_SYNC },
	{ "semacquire", "runtime.gcMarkDone", "GC phase change", .role = ROLE_SYNC },
	{ "semacquire", .role = ROLE_SYNC },
};

ParkedWalker parked_walker_init(const GoProgram *program)
{
	return (ParkedWalker){ program, g_hash_table_new_full(NULL, NULL, NULL, g_free),
		                   g_array_new(FALSE, FALSE, sizeof(Frame)) };
}

void parked_walker_clear(ParkedWalker *walker)
{
	g_hash_table_unref(walker->sites);
	g_array_unref(walker->frames);
}

static const Site *find_site(ParkedWalker *walker, uint64_t pc)
{
	static const Site nowhere = { .depth = -1 };
	const GoTable *table = walker->program->table;
	uint64_t address = pc - walker->program->bias;
	Site *site = g_hash_table_lookup(walker->sites, GSIZE_TO_POINTER(pc));
	GoFunction function;
	if (site || g_hash_table_size(walker->sites) >= SITES_MOST ||
	    !go_table_find(table, address, &function))
		return site ?: &nowhere;
	const char *name = go_table_string(table->names, function.name);

	site = g_new(Site, 1);
	*site = (Site){ name, go_table_value(table, &function, function.frame_sizes, address),
		            address == function.start, function.outermost, go_interrupts(name) };
	g_hash_table_insert(walker->sites, GSIZE_TO_POINTER(pc), site);
	return site;
}

bool parked_is_system(ParkedWalker *walker, uint64_t start_pc)
{
	const char *function = find_site(walker, start_pc)->function;

	/* The last two run the program's code: that of iter.Pull, and of a thread that C started. */
	return function && g_str_has_prefix(function, "runtime.") &&
	       strcmp(function, "runtime.main") != 0 && strcmp(function, "runtime.corostart") != 0 &&
	       strcmp(function, "runtime.goexit") != 0;
}

bool parked_is_recorded(const char *reason)
{
	for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
		if (g_str_has_prefix(reason, waits[i].reason))
			return strcmp(reason, "select (no cases)") != 0;
	return false;
}

/* Returns whether it reached the goroutine's first frame. */
static bool walk(ParkedWalker *walker, ParkedStack parked)
{
	bool was_interrupted = false;

	g_array_set_size(walker->frames, 0);
	for (uint64_t pc = parked.pc;;) {
		const Site *site = find_site(walker, pc);
		if (site->depth < 0)
			return false;
		Frame frame = { site, pc - walker->program->bias - !(was_interrupted || site->is_entry),
			            0 };

		byte_reader_take(&parked.stack, (uint64_t)site->depth);
		pc = byte_reader_fixed(&parked.stack, WORD_BYTES);
		ByteReader arguments = parked.stack;

		frame.first_argument = byte_reader_fixed(&arguments, WORD_BYTES);
		g_array_append_val(walker->frames, frame);
		if (site->is_outermost)
			return true;
		was_interrupted = site->interrupts;
	}
}

static const Frame *find_frame(const ParkedWalker *walker, const char *function)
{
	for (guint i = 0; i < MIN(walker->frames->len, WAIT_FRAMES); i++)
		if (strcmp(g_array_index(walker->frames, Frame, i).site->function, function) == 0)
			return &g_array_index(walker->frames, Frame, i);
	return NULL;
}

/* semacquire1 needs its semaphore's address again when it wakes, so it has spilled that. */
static void describe_wait(const ParkedWalker *walker, TaskPlace *place)
{
	size_t i = 0;

	while (!g_str_has_prefix(place->state, waits[i].reason) ||
	       (waits[i].function && !find_frame(walker, waits[i].function)))
		i++;
	const Frame *acquire =
	    waits[i].role == ROLE_MUTEX ? find_frame(walker, "runtime.semacquire1") : NULL;

	place->state = place->call = waits[i].call ?: place->state;
	place->role = waits[i].role;
	place->mutex = acquire ? acquire->first_argument - waits[i].semaphore_offset : 0;
}

TaskPlace *parked_place_new(ParkedWalker *walker, const TaskPlace *known, ParkedStack stack)
{
	bool is_whole = walk(walker, stack);
	guint depth = walker->frames->len;
	TaskPlace *place = g_atomic_rc_box_alloc0(sizeof *place + depth * sizeof *place->frames);

	place->noun = "goroutine";
	place->state = known->state;
	place->module = known->module;
	place->creator = known->creator;
	place->is_system = known->is_system;
	place->is_whole = is_whole;
	place->depth = depth;
	for (guint i = 0; i < depth; i++)
		place->frames[i] = g_array_index(walker->frames, Frame, i).address;
	if (parked_is_recorded(place->state))
		describe_wait(walker, place);
	return place;
}
