/* -Ttext=ADDRESS moves the guest. By default it leaves room below for QEMU's device tree. */
ENTRY(_start)

SECTIONS {
    . = 0x40200000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.*) }
    .bss : ALIGN(16) {
        __bss_start = .;
        *(.bss .bss.*)
        . = ALIGN(16);
        __bss_end = .;
    }
    .stacks (NOLOAD) : { *(.stacks) }
    /DISCARD/ : { *(.eh_frame*) }
}
