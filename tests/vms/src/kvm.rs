//! `kvm IMAGE TREE` runs a guest under Linux's KVM, with 128 MiB and a 16550 that has no interrupt.

#![no_std]
#![no_main]

use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use septum_linux::system::{Arguments, File, STDOUT, print_line};

septum_linux::program!(main);

const RAM: u64 = 0x8000_0000;
const SIZE: usize = 128 << 20;
const IMAGE: usize = 0x20_0000;
const TREE: usize = 0x600_0000;
const UART: u64 = 0x1000_0000;

// From `linux/kvm.h`.
const CREATE_VM: usize = 0xae01;
const CREATE_VCPU: usize = 0xae41;
const SET_USER_MEMORY_REGION: usize = 0x4020_ae46;
const RUN: usize = 0xae80;
const SET_ONE_REG: usize = 0x4010_aeac;
const CORE_REGISTERS: u64 = 0x8030_0000_0200_0000;
const EXIT_MMIO: u32 = 6;
const EXIT_SYSTEM_EVENT: u32 = 24;
const EXIT_SBI: u32 = 35;

fn ioctl(file: &File, request: usize, argument: usize) -> usize {
    let outcome: isize;
    // SAFETY: these requests read their arguments, and write only what is mapped as atomics.
    unsafe {
        asm!("ecall", in("a7") 29, inout("a0") file.0 => outcome, in("a1") request, in("a2") argument);
    }
    outcome
        .try_into()
        .unwrap_or_else(|_| panic!("ioctl {request:#x}: {outcome}"))
}

fn open(path: &str, writable: bool) -> File {
    File::open(format_args!("{path}"), writable).unwrap_or_else(|why| panic!("{path}: {why}"))
}

fn load(path: &str, to: &[AtomicU64]) {
    let (file, mut buffer) = (open(path, false), [0; 0x1000]);
    for page in to.chunks(buffer.len() / 8) {
        if file.read(&mut buffer).is_ok_and(<[u8]>::is_empty) {
            return;
        }
        for (word, bytes) in page
            .iter()
            .zip(core::mem::replace(&mut buffer, [0; _]).as_chunks().0)
        {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
    }
}

fn main(arguments: Arguments) -> usize {
    let [_, image, tree] = [(); 3].map(|()| arguments.next().expect("usage: kvm IMAGE TREE"));
    let ram = open("/dev/zero", true)
        .map(0, SIZE, true)
        .ok()
        .expect("no memory");
    load(image, &ram[IMAGE / 8..]);
    load(tree, &ram[TREE / 8..]);
    let vm = File(ioctl(&open("/dev/kvm", true), CREATE_VM, 0));
    let region = [0, RAM, SIZE as u64, ram.as_ptr() as u64];
    ioctl(&vm, SET_USER_MEMORY_REGION, region.as_ptr() as usize);
    let vcpu = File(ioctl(&vm, CREATE_VCPU, 0));
    // The program counter, and a1.
    for (number, value) in [(0, RAM + IMAGE as u64), (11, RAM + TREE as u64)] {
        let register = [CORE_REGISTERS | number, &raw const value as u64];
        ioctl(&vcpu, SET_ONE_REG, register.as_ptr() as usize);
    }

    let exit = vcpu.map(0, 0x1000, true).ok().expect("no `kvm_run`");
    let (output, mut keys) = (core::mem::ManuallyDrop::new(File(STDOUT)), &b""[..]);
    let (mut last, mut has_latch) = ([0; 3], false);
    loop {
        ioctl(&vcpu, RUN, 0);
        let [reason, address, data, size] = [1, 4, 5, 6].map(|at| exit[at].load(Relaxed));
        match (
            reason as u32,
            address.wrapping_sub(UART),
            size >> 32 & 1 != 0,
        ) {
            (EXIT_MMIO, 0, true) if !has_latch => {
                _ = output.write_all(&[data as u8]);
                last = [last[1], last[2], data as u8];
                // U-Boot's prompt.
                if last == *b"=> " {
                    keys = b"poweroff\r";
                }
            }
            (EXIT_MMIO, 3, true) => has_latch = data & 0x80 != 0,
            (EXIT_MMIO, _, true) | (EXIT_SBI, ..) => {}
            (EXIT_MMIO, 0, _) => {
                exit[5].store(keys.split_off_first().map_or(0, |&it| it.into()), Relaxed)
            }
            (EXIT_MMIO, 5, _) => exit[5].store(0x60 | u64::from(!keys.is_empty()), Relaxed),
            (EXIT_MMIO, ..) => exit[5].store(0, Relaxed),
            (EXIT_SYSTEM_EVENT, ..) => break,
            (reason, ..) => panic!("exit {reason}"),
        }
    }
    print_line(STDOUT, format_args!("kvm: the guest has shut down"));
    0
}
