/* Moves its code onto other memory at the same address, as databases and VMs do for huge pages.
 * With -DLIBRARY it is the library that has the hot functions, which the program then moves
 * instead.
 *
 * usage: moved_text EXTENT MEMORY, and then orders, one a line; each is answered with "ok"
 *   EXTENT  page: that of `crunch`; text: its segment; all: every segment of its file
 *   MEMORY  anonymous: moved there with mremap; refilled: mapped there and then filled;
 *           memfd, deleted: a private mapping of such a file; shared: a shared one of a memfd;
 *           reread: anonymous, and filled from the file instead of from memory;
 *           heap, variable: refilled, by way of a block from malloc or a static buffer;
 *           written: memfd, and not mapped until it is in place */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "countdown.h"

#define IN_PAGES __attribute__((section("pages")))
#define OWN_PAGE FRAME IN_PAGES __attribute__((aligned(PAGE)))

enum { PAGE = 4096, EXTENTS_MOST = 8 };

void crunch(long rounds);
void drive(long calls, long rounds);
void spare(long rounds);
void call_from_page(void (*callee)(long), long number);
void *address_of_crunch(void);
void *address_of_spare(void);

#ifdef LARGE
/* Pages that all differ, to make a large segment of code. */
__asm__(
    ".set serial, 1\n"
    ".pushsection .text\n.rept 512\n.balign 4096\n.quad serial\n.set serial, serial + 1\n.endr\n"
    ".popsection");
#endif

#ifndef USES_LIBRARY
OWN_PAGE void crunch(long rounds)
{
	work(rounds); /* crunch's line */
}

/* This shares the page of `crunch`. */
FRAME IN_PAGES void call_from_page(void (*callee)(long), long number)
{
	callee(number);
}

OWN_PAGE void drive(long calls, long rounds)
{
	for (long i = 0; i < calls; i++)
		crunch(rounds);
}

OWN_PAGE void spare(long rounds)
{
	work(rounds);
}

/* A program that is not position-independent would get the address of a PLT stub. */
OWN_PAGE void *address_of_crunch(void)
{
	return (void *)crunch;
}

void *address_of_spare(void)
{
	return (void *)spare;
}
#endif

#ifndef LIBRARY
typedef struct {
	char *start, *copy;
	size_t size;
	int protection, fd;
} Extent;

static const char *extent_kind, *memory_kind;
static Extent extents[EXTENTS_MOST];
static size_t extent_count;

static int is(const char *word, const char *wanted)
{
	return strcmp(word, wanted) == 0;
}

static void add_extent(const struct dl_phdr_info *file, const ElfW(Phdr) * segment, uintptr_t start,
                       uintptr_t end)
{
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	                 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	Extent *extent = &extents[extent_count++];

	start -= start % PAGE;
	*extent =
	    (Extent){ (char *)start, NULL, (end - start + PAGE - 1) / PAGE * PAGE, protection, -1 };
	if (is(memory_kind, "reread")) {
		extent->fd = open(*file->dlpi_name ? file->dlpi_name : "/proc/self/exe", O_RDONLY);
		lseek(extent->fd, (off_t)(start - file->dlpi_addr - segment->p_vaddr + segment->p_offset),
		      SEEK_SET);
	}
}

static int list_extents(struct dl_phdr_info *file, size_t size, void *hot)
{
	int is_hot_file = 0;

	(void)size;
	extent_count = 0;
	for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum;
	     segment++) {
		uintptr_t start = file->dlpi_addr + segment->p_vaddr;
		int is_hot = segment->p_type == PT_LOAD && (uintptr_t)hot - start < segment->p_memsz;

		is_hot_file |= is_hot;
		if (is_hot && is(extent_kind, "page"))
			add_extent(file, segment, (uintptr_t)hot, (uintptr_t)hot + 1);
		else if (is_hot || (segment->p_type == PT_LOAD && is(extent_kind, "all")))
			add_extent(file, segment, start, start + segment->p_memsz);
	}
	return is_hot_file;
}

static int is_buffered(void)
{
	return is(memory_kind, "heap") || is(memory_kind, "variable");
}

static void copy_extent(Extent *extent)
{
	static char buffer[PAGE];

	if (is_buffered()) {
		extent->copy = is(memory_kind, "heap") ? malloc(extent->size) : buffer;
		memcpy(extent->copy, extent->start, extent->size);
		return;
	}
	if (is(memory_kind, "written")) {
		extent->fd = memfd_create("text", 0);
		require(write(extent->fd, extent->start, extent->size) > 0, "write");
		return;
	}
	if (is(memory_kind, "memfd") || is(memory_kind, "shared"))
		extent->fd = memfd_create("text", 0);
	else if (is(memory_kind, "deleted"))
		extent->fd = open(".", O_RDWR | O_TMPFILE, 0600);
	int has_file = extent->fd >= 0 && !is(memory_kind, "reread");

	require(!has_file || ftruncate(extent->fd, (off_t)extent->size) == 0, "ftruncate");
	extent->copy =
	    mmap(NULL, extent->size, PROT_READ | PROT_WRITE,
	         has_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, has_file ? extent->fd : -1, 0);
	if (is(memory_kind, "reread"))
		require(read(extent->fd, extent->copy, extent->size) > 0, "read");
	else
		memcpy(extent->copy, extent->start, extent->size);
}

static void copy(long unused)
{
	(void)unused;
	dl_iterate_phdr(list_extents, address_of_crunch());
	for (size_t i = 0; i < extent_count; i++)
		copy_extent(&extents[i]);
}

/* Leaves the extents blank. This must not be among them. */
static void clear(long unused)
{
	(void)unused;
	for (size_t i = 0; i < extent_count; i++)
		require(mmap(extents[i].start, extents[i].size, PROT_READ | PROT_WRITE | PROT_EXEC,
		             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
		        "mmap");
}

static void fill(long unused)
{
	(void)unused;
	for (size_t i = 0; i < extent_count; i++) {
		memcpy(extents[i].start, extents[i].copy, extents[i].size);
		if (is_buffered())
			explicit_bzero(extents[i].copy, extents[i].size);
		else
			munmap(extents[i].copy, extents[i].size);
	}
}

/* The extents are on the stack, since this may put back an older copy of the variables. */
static void replace(long unused)
{
	Extent own[EXTENTS_MOST];
	size_t count = extent_count;
	int is_anonymous = is(memory_kind, "anonymous") || is(memory_kind, "reread");
	int flags = MAP_FIXED | (is(memory_kind, "shared") ? MAP_SHARED : MAP_PRIVATE);

	if (is(memory_kind, "refilled") || is_buffered()) {
		clear(unused);
		fill(unused);
		return;
	}
	memcpy(own, extents, sizeof own);
	for (const Extent *extent = own; extent < own + count; extent++) {
		mprotect(extent->copy, extent->size, extent->protection);
		void *placed = is_anonymous ? mremap(extent->copy, extent->size, extent->size,
		                                     MREMAP_MAYMOVE | MREMAP_FIXED, extent->start)
		                            : mmap(extent->start, extent->size, extent->protection, flags,
		                                   extent->fd, 0);

		require(placed == extent->start, "replace");
		if (!is_anonymous && extent->copy)
			munmap(extent->copy, extent->size);
	}
}

/* Takes more memory, which comes before any earlier copy in the order of addresses. */
static void grow(long megabytes)
{
	require(mmap(NULL, (size_t)megabytes << 20, PROT_READ | PROT_WRITE,
	             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED,
	        "mmap");
}

static void move(long unused)
{
	copy(unused);
	replace(unused);
}

/* Has the kernel read the code from its file again. */
static void discard(long unused)
{
	(void)unused;
	dl_iterate_phdr(list_extents, address_of_crunch());
	require(madvise(extents[0].start, extents[0].size, MADV_DONTNEED) == 0, "madvise");
}

static void load_library(long unused)
{
	(void)unused;
	require(dlopen("libm.so.6", RTLD_NOW) != NULL, "dlopen");
}

static FRAME void run(long milliseconds)
{
	for (CpuBudget budget = cpu_budget((double)milliseconds / 1000); budget_lasts(&budget);)
		drive(1, 20000);
}

/* Computes outside the hot functions. */
static FRAME void linger(long milliseconds)
{
	for (CpuBudget budget = cpu_budget((double)milliseconds / 1000); budget_lasts(&budget);)
		work(20000);
}

static void refill_slowly(long milliseconds)
{
	clear(0);
	linger(milliseconds);
	fill(0);
}

static FRAME void blank_caller(long milliseconds)
{
	call_from_page(refill_slowly, milliseconds);
}

static FRAME void call(long calls)
{
	drive(calls, 1);
}

static FRAME void run_generated(void *code, long milliseconds)
{
	for (CpuBudget budget = cpu_budget((double)milliseconds / 1000); budget_lasts(&budget);)
		countdown_run(code);
}

/* Generates code over `spare`, in a page that stays a copy otherwise. */
static void rewrite(long milliseconds)
{
	void *code = address_of_spare();

	mprotect(code, PAGE, PROT_READ | PROT_WRITE);
	countdown_generate(code, code);
	mprotect(code, PAGE, PROT_READ | PROT_EXEC);
	run_generated(code, milliseconds);
}

/* Generates code in a new page, in the place of `spare`. */
static void displace(long milliseconds)
{
	require(mmap(address_of_spare(), PAGE, PROT_READ | PROT_EXEC,
	             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
	        "mmap");
	rewrite(milliseconds);
}

/* Runs a second copy of `spare` at another address, as V8 does with its built-in functions. */
static FRAME void duplicate(long milliseconds)
{
	void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, address_of_spare(), PAGE);
	mprotect(code, PAGE, PROT_READ | PROT_EXEC);
	for (CpuBudget budget = cpu_budget((double)milliseconds / 1000); budget_lasts(&budget);)
		((void (*)(long))code)(20000);
}

static FRAME void in_child(void (*order)(long), long number)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		order(number);
		_exit(0);
	}
	require(waitpid(child, &status, 0) == child && status == 0, "child");
}

static void child_run(long milliseconds)
{
	in_child(run, milliseconds);
}

static void child_call(long calls)
{
	in_child(call, calls);
}

/* Leaves a child that keeps calling until this process ends. */
static void child_stay(long unused)
{
	int ends[2];
	pid_t parent = getpid();

	require(pipe(ends) == 0, "pipe");
	if (fork() == 0) {
		call(1);
		close(ends[1]);
		while (getppid() == parent)
			drive(1, 20000);
		_exit(0);
	}
	close(ends[1]);
	require(read(ends[0], &unused, 1) == 0, "read");
}

int main(int argc, char **argv)
{
	static const Order orders[] = {
		{ "copy", copy },
		{ "replace", replace },
		{ "clear", clear },
		{ "fill", fill },
		{ "move", move },
		{ "grow", grow },
		{ "discard", discard },
		{ "load", load_library },
		{ "run", run },
		{ "call", call },
		{ "rewrite", rewrite },
		{ "displace", displace },
		{ "duplicate", duplicate },
		{ "child-run", child_run },
		{ "child-call", child_call },
		{ "child-stay", child_stay },
		{ "linger", linger },
		{ "blank-caller", blank_caller },
	};
	char line[64];

	require(argc == 3, "usage");
	extent_kind = argv[1];
	memory_kind = argv[2];
	say("ready");
	while (fgets(line, sizeof line, stdin)) {
		run_order(orders, COUNT(orders), line);
		say("ok");
	}
	return 0;
}
#endif
