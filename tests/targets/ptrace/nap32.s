# A 32-bit program that sleeps for a second and exits.
	.globl _start
_start:
	push $0
	push $1
	mov %esp, %ebx
	xor %ecx, %ecx
	mov $162, %eax # nanosleep
	int $0x80
	xor %ebx, %ebx
	mov $1, %eax # exit
	int $0x80
	.section .note.GNU-stack, "", @progbits
