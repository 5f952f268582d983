# One symbol of each kind, eight bytes apart.
	.macro	function name, type=@function
	.type	\name, \type
\name:	.fill	8, 1, 0x90
	.size	\name, 8
	.endm

	.text
	.globl	chosen
	function scan
	function scan.isra.0
	function scan.part.0.constprop.1
	function scan.part.0.cold
	function _ZN5store4scanEl.cold
	function chosen, @gnu_indirect_function

	.section .note.GNU-stack, "", @progbits
