#include "arch/perf_registers.h"

Registers registers_from_perf(const uint64_t values[REGISTER_COUNT])
{
	/* rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, then r8 to r15 */
	static const uint8_t numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };
	Registers registers = { 0 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers_set(&registers, numbers[i], values[i]);
	return registers;
}
