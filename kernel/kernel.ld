/* The address is septum_protocols::boot::KERNEL. All that changes lives in cores and threads. */
ENTRY(_start)

PHDRS { text PT_LOAD FLAGS(5); }

SECTIONS {
    . = 0x7f00000000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.* .got) } :text
    .data : { *(.data .data.* .bss .bss.*) } :text
    ASSERT(SIZEOF(.data) == 0, "the kernel has no writable statics")
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
