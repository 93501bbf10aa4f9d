// The Linux Image header, which doubles as the start of the vector table.
.section .text.start, "ax"
.global head
head:
    b 1f
    .long 0
    .quad 0, 0x10000, 0xa, 0, 0, 0          // text_offset, image_size, flags, reserved
    .ascii "ARM\x64"
    .long 0
1:
.if {xen}
    mrs x0, cntpct_el0                      // Xen's virtual counter starts with the guest.
.else
    mrs x0, cntvct_el0
.endif
    msr spsel, #1
    adr x1, stack_top
    mov sp, x1
    adr x1, head
    msr vbar_el1, x1
    b {main}

.org 0x200
    b {unexpected}

// The IRQ handler stamps the time into x18, quiets the source, logs the INTID and ends it.
.org 0x280
    mrs x18, cntvct_el0
    stp x0, x1, [sp, #-48]!
    stp x2, x3, [sp, #16]
    stp x4, x30, [sp, #32]
    bl 2f
    ldp x4, x30, [sp, #32]
    ldp x2, x3, [sp, #16]
    ldp x0, x1, [sp], #48
    eret

2:
.if {gicv3}
    mrs x2, icc_iar1_el1
.else
    mov x0, #({gicc} & ~0xffff)
    ldr w2, [x0, #({gicc} & 0xffff) + 0x0c]
.endif
    and w1, w2, #0x3ff
    cmp w1, #1020
    b.hs 5f
    mov x3, #{rtc}
    cmp w1, #{timer_line}
    b.ne 3f
    msr cntv_ctl_el0, xzr
    b 4f
3:  cmp w1, #{rtc_line}
    b.ne 4f
    str wzr, [x3, #{rtcimsc}]
4:  adr x4, {log}
    ldr x3, [x4]
    and x3, x3, #15
    add x3, x3, x4
    strb w1, [x3, #8]
    ldr x3, [x4]
    add x3, x3, #1
    str x3, [x4]
    // Other hypervisors were measured with a version of this probe in C. The padding makes the
    // handler as long as that one, so that round trips compare.
.rept {padding}
    nop
.endr
.if {gicv3}
    msr icc_eoir1_el1, x2
.else
    str w2, [x0, #({gicc} & 0xffff) + 0x10]
.endif
5:  ret
.text
