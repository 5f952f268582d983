// A loop whose time goes into the standard library's headers and its shared library.
#include <cstdio>
#include <ctime>
#include <map>

namespace
{
using Table = std::map<int, int>;

__attribute__((noinline)) long search(const Table &table, int count)
{
	long found = 0;

	for (int key = 0; key < count; key++) {
		auto entry = table.find(key * 7919 % count); // FIND
		found += static_cast<long>(entry != table.end());
	}
	return found;
}
} // namespace

int main()
{
	Table table;
	long found = 0;

	for (int key = 0; key < 20000; key++)
		table[key] = key;
	while (std::clock() < CLOCKS_PER_SEC / 4)
		found += search(table, static_cast<int>(table.size()));
	std::printf("%ld\n", found);
}
