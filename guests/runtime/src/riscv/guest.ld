/* -Ttext=ADDRESS moves the guest. By default it leaves room below for OpenSBI. Its first
   instruction is the entry point: `_start`, unless the guest has a prelude to that. */
ENTRY(_start)

SECTIONS {
    . = 0x80200000;
    .text : { KEEP(*(.text.prelude)) KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /* GDB needs this for a backtrace. */
    .eh_frame : { KEEP(*(.eh_frame)) }
    .rela.dyn : ALIGN(8) {
        __rela_start = .;
        *(.rela.*)
        __rela_end = .;
    }
    .data : { *(.data .data.* .sdata .sdata.* .got .got.*) }
    .bss : ALIGN(16) {
        __bss_start = .;
        *(.bss .bss.* .sbss .sbss.*)
        . = ALIGN(16);
        __bss_end = .;
    }
    .stacks (NOLOAD) : { *(.stacks) }
    /DISCARD/ : { *(.eh_frame_hdr .dynsym .dynstr .dynamic .hash .gnu.hash .interp) }
}
