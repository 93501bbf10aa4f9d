/* A VM's memory: its program, its stack, and two spare pages. The file holds all of it. */
ENTRY(_start)

SECTIONS {
    . = 0x80000000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .data : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*) }
    .stack : {
        . = ALIGN(0x1000) + 0x2000;
        stack_top = .;
        . += 0x1fff;
        BYTE(0)
    }
    /DISCARD/ : { *(.eh_frame*) }
}
