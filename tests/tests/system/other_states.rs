//! Guests that are 32-bit, or big-endian.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, on_platforms};

use crate::stock_guests::{archive, fetch};

/// Debian's kernel for armhf, which unpacks itself, with its busybox.
fn a_32_bit_linux(platform: Platform) {
    const INIT: &str = "#!/busybox sh
        /busybox mount -t proc proc /proc
        /busybox sleep 0.1
        /busybox taskset 2 /busybox awk 'BEGIN { print \"product\", 1.5 * 28 }'
        /busybox uname -m
        /busybox grep arch_timer /proc/interrupts
        /busybox poweroff -f\n";
    let stock = fetch("armhf");
    let delivery = if platform.gic == 2 {
        "checked"
    } else {
        "direct"
    };
    let project = platform.project(&format!(
        r#"<partition name="a" cpus="1-2" memory="256MiB" delivery="{delivery}">
             <kernel path="{}" cmdline="quiet cryptomgr.notests console=ttyAMA0"/>
             <initrd path="initrd"/>
           </partition>"#,
        stock.join("zImage").display()
    ));
    let files = [
        ("busybox", fs::read(stock.join("busybox")).unwrap()),
        (
            "init",
            INIT.replace("/busybox mount", "/busybox mkdir /proc; /busybox mount")
                .into(),
        ),
    ];
    fs::write(project.path("initrd"), archive(Vec::new(), files)).unwrap();
    let mut session = project.boot(&[]);
    session.expect("[a] product 42\n");
    session.expect("[a] armv7l\n");
    let counts = session.expect("arch_timer");
    let counts = counts
        .split_whitespace()
        .filter_map(|it| it.parse::<u64>().ok());
    assert!(counts.take(2).all(|count| count > 0));
    session.finish(0);
}

/// The UART is little-endian, so the guest turns each word round.
fn a_big_endian_guest(platform: Platform) {
    const SOURCE: &str = r#"
        static void put(unsigned c) { *(volatile unsigned *)0x9000000 = __builtin_bswap32(c); }
        static volatile const unsigned word = 0x6269670a;
        __attribute__((used)) static void show(void) {
            for (int i = 0; i < 4; i++) put(((volatile const char *)&word)[i]);
            put(*(volatile unsigned *)0x9000ff0 == 0x0d000000 ? 'y' : 'n');
            put('\n');
        }
        __asm__(".global _start; _start: mov x0, #0x40800000; mov sp, x0; bl show;"
                "movz x0, #0x8400, lsl #16; movk x0, #8; hvc #0");
    "#;
    let body =
        r#"<partition name="a" cpus="1" memory="16MiB"><kernel path="big.elf"/></partition>"#;
    let project = platform.project(body);
    let compiled = Command::new("aarch64-linux-gnu-gcc")
        .args("-mbig-endian -O -nostdlib -static -Wl,-Ttext-segment=0x40200000 -o".split(' '))
        .args([project.path("big.elf"), project.write("big.c", SOURCE)])
        .output();
    assert!(compiled.as_ref().unwrap().status.success(), "{compiled:?}");
    let mut session = project.boot(&[]);
    if platform.portable {
        session.expect("a big-endian guest is not supported");
        session.finish(1);
    } else {
        session.expect("[a] big\n[a] y\n");
        session.finish(0);
    }
}

on_platforms!([gicv2, gicv3]: a_32_bit_linux);
on_platforms!([gicv2, portable]: a_big_endian_guest);
