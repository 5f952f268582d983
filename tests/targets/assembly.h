/* Functions of exactly the given instructions, with no padding between them. */
#pragma once

#define ASSEMBLY(name, code)                                                                       \
	".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name                     \
	":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection\n"
#define PUSH_RBX "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16;"
#define POP_RBX "pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore %rbx;"
