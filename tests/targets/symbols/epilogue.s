# A line table with the epilogue marks that recent LLVM writes.
	.file	1 "/src/epilogue.c"
	.text
	.globl	early_return
	.type	early_return, @function
early_return:
	.loc	1 10
	nop
	.loc	1 11 0 epilogue_begin
	ret
	.loc	1 12
	nop
	.size	early_return, . - early_return

	.section .note.GNU-stack, "", @progbits
