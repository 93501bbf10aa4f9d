// The Image header of Linux's Documentation/arch/riscv/boot-image-header.rst.
.section .text.start, "ax"
.global head
head:
.option push
.option norvc
    j       1f
.option pop
    .long   0
    .quad   0x200000, 0x10000, 0        // text_offset, image_size, flags
    .long   2, 0                        // version
    .quad   0
    .ascii  "RISCV\0\0\0RSC\x05"
    .long   0

1:  rdtime  a1
    lla     sp, stack_top
    lla     t0, on_interrupt
    csrw    stvec, t0
    tail    {main}

// Only `round_trip` unmasks interrupts. It has the claim register in a3 and the UART in a4, and
// learns from a5 that its source came. The padding makes a round trip on bare QEMU the 37
// instructions that it is in the probe with which other firmware was measured.
.balign 4
on_interrupt:
    lw      t0, (a3)
    sb      zero, {ier}(a4)
    sw      t0, (a3)
    addi    t0, t0, -{source}
    seqz    a5, t0
    .rept 23
    nop
    .endr
    sret
.text
