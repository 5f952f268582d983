// Every form of new and delete. It takes orders as heap.c does: "forms", "release", "fail", "pair".
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#define FRAME extern "C" __attribute__((noinline))

namespace
{
constexpr std::align_val_t wide{ 64 };
void *volatile held[12];
volatile std::size_t too_much = SIZE_MAX / 2;

void require(bool condition)
{
	if (!condition)
		std::_Exit(99);
}

void say(const char *line)
{
	std::puts(line);
	std::fflush(stdout);
}
} // namespace

// Operators that keep a header before each block, with one of them or neither inlined.
#ifdef NEW_IS
constexpr std::size_t header = 16;

__attribute__((NEW_IS)) inline void *operator new(std::size_t size)
{
	return static_cast<char *>(std::malloc(size + header)) + header;
}

__attribute__((DELETE_IS)) inline void operator delete(void *block) noexcept
{
	std::free(static_cast<char *>(block) - header);
}
#endif

FRAME void pair()
{
	held[0] = operator new(40);
	operator delete(held[0]);
}

// Aligned sizes are multiples of the alignment, which libstdc++ would otherwise round them up to.
// clang-format off
FRAME void by_new() { held[0] = operator new(201); }
FRAME void by_array() { held[1] = operator new[](202); }
FRAME void by_nothrow() { held[2] = operator new(203, std::nothrow); }
FRAME void by_nothrow_array() { held[3] = operator new[](204, std::nothrow); }
FRAME void by_aligned() { held[4] = operator new(64, wide); }
FRAME void by_aligned_array() { held[5] = operator new[](128, wide); }
FRAME void by_aligned_nothrow() { held[6] = operator new(192, wide, std::nothrow); }
FRAME void by_aligned_nothrow_array() { held[7] = operator new[](256, wide, std::nothrow); }
// clang-format on

FRAME void for_sized_delete()
{
	held[8] = operator new(10);
	held[9] = operator new[](20);
	held[10] = operator new(320, wide);
	held[11] = operator new[](384, wide);
}

FRAME void forms()
{
	by_new();
	by_array();
	by_nothrow();
	by_nothrow_array();
	by_aligned();
	by_aligned_array();
	by_aligned_nothrow();
	by_aligned_nothrow_array();
	for_sized_delete();
}

FRAME void release()
{
	operator delete(held[0]); // NOLINT(clang-analyzer-cplusplus.NewDelete): "forms" comes first
	operator delete[](held[1]);
	operator delete(held[2], std::nothrow);
	operator delete[](held[3], std::nothrow);
	operator delete(held[4], wide);
	operator delete[](held[5], wide);
	operator delete(held[6], wide, std::nothrow);
	operator delete[](held[7], wide, std::nothrow);
#ifdef __cpp_sized_deallocation // which clang-tidy lacks by default
	operator delete(held[8], 10);
	operator delete[](held[9], 20);
	operator delete(held[10], 320, wide);
	operator delete[](held[11], 384, wide);
#endif
}

FRAME void fail()
{
	held[0] = operator new(too_much, std::nothrow);
	require(held[0] == nullptr);
	try {
		held[0] = operator new[](too_much); // which jumps to the plain one
	} catch (const std::bad_alloc &) {
		return;
	}
	require(false);
}

// Further down the stack than the new that never returned, so it could pass for a part of that one.
FRAME void forms_from_below()
{
	volatile char ballast[2048];

	ballast[0] = 42;
	forms();
	require(ballast[0] == 42);
}

int main()
{
	static char output[BUFSIZ];
	char line[64];

	std::setvbuf(stdin, nullptr, _IONBF, 0); // or stdio would allocate buffers
	std::setvbuf(stdout, output, _IOFBF, sizeof output);
	say("ready");
	while (std::fgets(line, sizeof line, stdin)) {
		if (std::strcmp(line, "forms\n") == 0)
			forms_from_below();
		else if (std::strcmp(line, "release\n") == 0)
			release();
		else if (std::strcmp(line, "fail\n") == 0)
			fail();
		else if (std::strcmp(line, "pair\n") == 0)
			pair();
		else
			return 98;
		say("ok");
	}
}
