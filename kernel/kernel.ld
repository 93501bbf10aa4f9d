/* The address is septum_protocols::boot::KERNEL. All that changes lives in cores and threads. */
ENTRY(_start)

PHDRS { text PT_LOAD FLAGS(5); translators PT_LOAD FLAGS(7); }

SECTIONS {
    . = 0x7f00000000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.* .got) } :text
    .data : { *(.data .data.* .bss .bss.*) } :text
    ASSERT(SIZEOF(.data) == 0, "the kernel has no writable statics")
    /* Writable, so that SCTLR_EL2.WXN decides whether it can be executed: see `translate!`. */
    . = ALIGN(4096);
    .translators : { translators = .; *(.translators) } :translators
    ASSERT(SIZEOF(.translators) <= 4096, "the AT instructions must share one page")
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
