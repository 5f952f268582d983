// A service with three faults: a hot std::map lookup, a contended mutex, and a rare 50 ms stall.
// usage: store SECONDS
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <pthread.h>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::mutex ledger_lock;
static volatile long sink;

struct Catalog {
	std::map<long, long> prices; // NOLINT(misc-non-private-member-variables-in-classes)

	__attribute__((noinline)) long price_basket(long seed) const
	{
		long sum = 0;
		for (long item = 0; item < 2000; item++) {
			long key = (seed + item) * 7919 % static_cast<long>(prices.size());
			sum += prices.find(key)->second; // HOT LOOKUP
		}
		return sum;
	}
};

__attribute__((noinline)) static void flush_ledger()
{
	std::this_thread::sleep_for(2ms); // HOLDING
}

__attribute__((noinline)) static void record_sale()
{
	const std::lock_guard<std::mutex> guard(ledger_lock); // CONTENDED
	flush_ledger();
}

__attribute__((noinline)) static void reload_config()
{
	std::this_thread::sleep_for(50ms); // STALL
}

static void shop(const Catalog *catalog, Clock::time_point end)
{
	pthread_setname_np(pthread_self(), "shopper");
	for (auto reload = Clock::now() + 500ms; Clock::now() < end;) {
		sink = catalog->price_basket(sink % 1000);
		if (Clock::now() > reload) {
			reload_config();
			reload += 1s;
		}
	}
}

static void sell(Clock::time_point end)
{
	pthread_setname_np(pthread_self(), "cashier");
	while (Clock::now() < end) {
		record_sale();
		std::this_thread::sleep_for(200us);
	}
}

static void idle(Clock::time_point end)
{
	pthread_setname_np(pthread_self(), "spare");
	std::this_thread::sleep_until(end);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	Catalog catalog;
	for (long item = 0; item < 50000; item++)
		catalog.prices[item] = item;
	auto end = Clock::now() +
	           std::chrono::milliseconds(static_cast<long>(1000 * std::strtod(argv[1], nullptr)));
	std::vector<std::thread> threads;

	threads.emplace_back(shop, &catalog, end);
	for (int i = 0; i < 3; i++)
		threads.emplace_back(sell, end);
	for (int i = 0; i < 8; i++)
		threads.emplace_back(idle, end);
	for (auto &thread : threads)
		thread.join();
	return 0;
}
