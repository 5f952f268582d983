# Writes its CPU clock at its first instruction to standard output, as a timespec, then spins.
	.globl _start
_start:
	sub $16, %rsp
	mov $3, %edi # CLOCK_THREAD_CPUTIME_ID
	mov %rsp, %rsi
	mov $228, %eax # clock_gettime
	syscall
	mov $1, %edi
	mov $16, %edx
	mov $1, %eax # write
	syscall
	mov $600000, %ecx
1:	dec %ecx
	jnz 1b
	xor %edi, %edi
	mov $60, %eax # exit
	syscall
	.section .note.GNU-stack, "", @progbits
