# Symbols with and without sizes, aliases, and code that has no symbol.
	.text
	.globl	__work, work, work64, bare
	.type	__work, @function
	.type	work, @function
	.type	work64, @function
__work:
work64:
work:
	.fill	4, 1, 0x90
inner_label:
	.fill	4, 1, 0x90
	.size	__work, 8
	.size	work, 8
	.size	work64, 8

	.fill	8, 1, 0x90	# work + 8: no symbol, no unwind range

bare:				# work + 16
	.cfi_startproc
	.fill	8, 1, 0x90
	.cfi_endproc

	.cfi_startproc		# work + 24: an unwind range alone
	.fill	8, 1, 0x90
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
