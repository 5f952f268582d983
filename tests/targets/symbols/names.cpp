// Functions whose names are hard to get from C++ debug information.
#define KEPT __attribute__((noinline))

static volatile int sink;

namespace store
{
template <typename Key> struct Cache {
	KEPT void scan(Key key) const
	{
		sink = static_cast<int>(key); // in scan
	}
};

static KEPT void tidy(int count)
{
	sink = count + 1; // in tidy
}

static KEPT void tidy(double share)
{
	sink = static_cast<int>(share); // in the overload
}

namespace
{
struct Hidden {
	static inline __attribute__((always_inline)) void poke(int count)
	{
		sink = count * 3; // in poke
	}
};
} // namespace

KEPT void run(int count)
{
	auto first = [count]() KEPT { sink = count + 5; };  // in the first lambda
	auto second = [count]() KEPT { sink = count + 6; }; // in the second lambda

	Hidden::poke(count);
	first();
	second();
	tidy(count);
	tidy(count * 0.5);
}
} // namespace store

int main(int argc, char ** /*argv*/)
{
	store::Cache<long>().scan(argc);
	store::run(argc);
}
