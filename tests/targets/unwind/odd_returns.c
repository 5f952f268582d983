/* Return addresses that follow no call in the file, and a return that is no `ret`. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define ASSEMBLY(name, code)                                                                       \
	void name(void);                                                                               \
	__asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code               \
	        "\n.size " #name ", . - " #name "\n")
#define SPIN "mov $1000000, %ecx; 9: dec %ecx; jnz 9b;"

enum { PAGE_BYTES = 4096, CALL_BYTES = 5, ROUNDS = 200 };

ASSEMBLY(spin, ".cfi_startproc;" SPIN "ret; .cfi_endproc");

/* As XRay and uftrace do, main writes a call over the padding. */
ASSEMBLY(patched, ".cfi_startproc; .fill 5, 1, 0x90; ret; .cfi_endproc");

ASSEMBLY(pushes_and_jumps,
         ".cfi_startproc; lea 1f(%rip), %rax; push %rax; jmp spin; 1: ret; .cfi_endproc");

/* As in newer Boost.Context: only the jump to the fiber's function has a table, as the outermost
 * frame. This one stays on the same stack, and comes back. */
ASSEMBLY(begins_fiber, "lea 1f(%rip), %rax; .cfi_startproc; .cfi_undefined rip; push %rax;"
                       "jmp spin; .cfi_endproc; 1: ret");

/* As at the end of a fiber switch. */
ASSEMBLY(returns_by_jump, "pop %r8;" SPIN "jmp *%r8");

int main(void)
{
	uint8_t *site = (uint8_t *)patched, *page = site - (uintptr_t)site % PAGE_BYTES;
	int32_t distance = (int32_t)((uintptr_t)spin - (uintptr_t)site - CALL_BYTES);

	if (mprotect(page, (size_t)(site + CALL_BYTES - page), PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return 1;
	site[0] = 0xe8;
	memcpy(site + 1, &distance, sizeof distance);
	for (int i = 0; i < ROUNDS; i++) {
		patched();
		pushes_and_jumps();
		begins_fiber();
		returns_by_jump();
	}
	return 0;
}
