/* The tool moves this to the image's address: see septum_protocols::riscv::image. */
ENTRY(_start)

PHDRS { text PT_LOAD FLAGS(5); }

SECTIONS {
    . = 0;
    .text : { KEEP(*(.text.start)) *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.* .srodata .srodata.* .got) } :text
    .rela.dyn : { relocations = .; *(.rela.dyn) relocations_end = .; } :text
    .data : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*) } :text
    ASSERT(SIZEOF(.data) == 0, "the kernel has no writable statics")
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment .interp) }
}
