/* Linked at 0, to be loaded at any 4 KiB boundary. The file holds the zeroed data too. */
ENTRY(head)

SECTIONS {
    . = 0;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.* .bss .bss.*) . = ALIGN(16); . += 0x2000; stack_top = .; BYTE(0) }
    .rela.dyn : { *(.rela.*) }
    /DISCARD/ : { *(.eh_frame* .dynsym .dynstr .dynamic .hash .gnu.hash .interp) }
}

ASSERT(SIZEOF(.rela.dyn) == 0, "the probe holds an absolute address, and nothing relocates it")
ASSERT(stack_top < 0x10000, "the probe is larger than its Image header says")
