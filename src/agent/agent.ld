/* One segment, in which offsets are addresses, so that the file runs wherever it is copied. */
ENTRY(agent_entry)
PHDRS { all PT_LOAD FILEHDR PHDRS FLAGS(5); }
SECTIONS {
	. = SIZEOF_HEADERS;
	.text : { text_start = .; *(.text .text.* .rodata .rodata.*) text_end = .; } :all
	.eh_frame : { eh_frame_start = .; *(.eh_frame) eh_frame_end = .; } :all
	.data : { *(.data .data.* .bss .got .got.plt .rela.*) } :all
	/DISCARD/ : { *(.note.* .comment) }
}
ASSERT(SIZEOF(.data) == 0, "the agent must need no variables and no relocations")
