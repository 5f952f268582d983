// At a line of input it runs each case, and prints the bytes that the runtime counted for it.
// Last come the bytes by which blocks have grown in place.
module allocate;

import core.memory : GC;
import core.stdc.stdio : fflush, getchar, printf, stdout;
import core.thread : Fiber, Thread;

class Node { Node next; int[20] numbers; }
struct Point { long x, y; Point* next; }
__gshared void* kept;
__gshared size_t grown;
__gshared int delegate() keptClosure;

pragma(inline, false) extern (C):

void objects() {
	foreach (i; 0 .. 3000)
		kept = cast(void*) new Node; // the line of the objects
}
void structs() { foreach (i; 0 .. 2000) kept = new Point(i, i); }
void arrays() { foreach (n; 1 .. 300) kept = (new Point[n]).ptr; }
extern (D) void* resize(void* block, scope void* delegate() change) {
	const before = GC.sizeOf(block);
	void* changed = change();
	if (changed == block && GC.sizeOf(block) > before)
		grown += GC.sizeOf(block) - before;
	return changed;
}
void appends() {
	int[] all;
	foreach (i; 0 .. 200_000)
		kept = resize(GC.addrOf(all.ptr), { all ~= i; return GC.addrOf(all.ptr); });
}
void tables() { long[int] table; foreach (i; 0 .. 3000) table[i] = i; kept = 1 in table; }
void closure(int n) { keptClosure = () => n; }
void closures() { foreach (i; 0 .. 1000) closure(i); }
void reallocations() {
	kept = null;
	foreach (n; 1 .. 600)
		kept = resize(kept, () => GC.realloc(kept, 97 * (n % 300 + 1)));
}
void onFiber() { foreach (i; 0 .. 500) kept = (new Node[3]).ptr; }

void measure(alias run)() {
	const before = GC.allocatedInCurrentThread;
	run();
	printf("%s=%llu ", __traits(identifier, run).ptr, GC.allocatedInCurrentThread - before);
}

extern (D) void main() {
	auto fiber = new Fiber({ measure!onFiber; });
	auto thread = new Thread({ measure!arrays; measure!tables; });

	printf("ready\n");
	fflush(stdout);
	getchar();
	measure!objects; measure!structs; measure!closures; measure!reallocations; measure!appends;
	thread.start().join();
	fiber.call();
	printf("grown=%zu\n", grown);
	fflush(stdout);
	getchar();
}
