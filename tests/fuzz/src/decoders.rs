//! What reads a guest's instructions, text, tables and accesses.

use std::sync::atomic::Ordering::Relaxed;

use septum_console::text::{Decoder, Piece};
use septum_irq_broker::arch::arm::{a64, aarch32};
use septum_management::answers::Machine;
use septum_protocols::config::{self, Window};
use septum_protocols::console::Terminal;
use septum_protocols::iommu::Headers;
use septum_protocols::riscv::instruction::{Transfer, reads_time};
use septum_protocols::syndrome::Syndrome;
use septum_protocols::vmm::{Exit, FromVmm, ToVmm};
use zerocopy::FromZeros;

use crate::Input;

/// The most that one instruction moves: sixteen of AArch32's doubles.
const LARGEST_TRANSFER: u64 = 128;

pub fn a64(bytes: &[u8]) {
    let mut input = Input(bytes);
    let transfer = a64::decode(input.take(), |_| input.take());
    assert!(
        transfer.is_none_or(|it| (1..=LARGEST_TRANSFER).contains(&it.size())),
        "{transfer:?}"
    );
}

pub fn aarch32(bytes: &[u8]) {
    let mut input = Input(bytes);
    let transfer = aarch32::decode(input.take(), input.take::<u8>().into(), |_| input.take());
    assert!(
        transfer.is_none_or(|it| (1..=LARGEST_TRANSFER).contains(&it.size())),
        "{transfer:?}"
    );
}

pub fn riscv(bytes: &[u8]) {
    let mut input = Input(bytes);
    let word = input.take();
    let loaded = Transfer::decode(word).map(|it| it.loaded(input.take()));
    assert!(loaded.is_none() || reads_time(word).is_none());
}

pub fn syndrome(bytes: &[u8]) {
    let words = septum_reports::Trap(Syndrome(Input(bytes).take())).to_string();
    assert!(!words.is_empty());
}

pub fn text(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    for &byte in bytes {
        decoder.push(byte, |piece| match piece {
            Piece::Character(it) => assert!(it == '\t' || !it.is_control()),
            Piece::Colour(it) | Piece::Erase(it) => {
                let [b'\x1b', b'[', between @ .., b'm' | b'K' | b'J'] = it else {
                    panic!("{it:?}")
                };
                assert!(between.iter().all(|it| matches!(it, b'0'..=b';')));
            }
            _ => {}
        });
    }
}

/// The rest of the input is each page of the guest's RAM.
pub fn paging(bytes: &[u8]) {
    let (mut input, mut machine) = (Input(bytes), Machine::new_zeroed());
    (machine.is_riscv, machine.banks[0].size) = (input.take::<u8>() as u64 & 1, 1 << 30);
    let registers = input.take();
    let read = &mut |at: u64, to: &mut [u8]| {
        let page = input
            .0
            .iter()
            .skip(at as usize % 0x1000)
            .chain(std::iter::repeat(&0));
        to.iter_mut().zip(page).for_each(|(to, byte)| *to = *byte);
        Ok::<_, ()>(())
    };
    _ = septum_management::paging::walk(&machine, &registers, read, &mut |_| Ok(()));
}

/// A guest's accesses to its UART and to the headers of its PCI functions.
pub fn vmm(bytes: &[u8]) {
    let mut input = Input(bytes);
    let [uart, pci] = [0x1000, 0x10_0000].map(|size| Window { base: size, size });
    let uart_kind = input.take::<u8>().into();
    let config = config::Vmm {
        uart,
        uart_intid: 33,
        has_console: 1,
        vcpus: 1,
        uart_kind,
        pci,
    };
    let (to_vmm, from_vmm, terminal) = (
        ToVmm::new_zeroed(),
        FromVmm::new_zeroed(),
        Terminal::new_zeroed(),
    );
    let headers: Headers = Input(input.bytes(256)).take();
    let mut vmm = septum_vmm::Vmm::new(&config, &to_vmm, &from_vmm, Some(&terminal));
    vmm.plug_in(&headers);
    for serial in 1..=input.0.len() as u32 / 7 {
        let (kind, offset) = (input.take::<u8>(), u64::from(input.take::<u16>()));
        let (window, value) = (
            [uart, pci][usize::from(kind & 1)],
            input.take::<u32>().into(),
        );
        let address = window.base + offset % window.size;
        let exit =
            [Exit::Read { address }, Exit::Write { address, value }][usize::from(kind >> 1 & 1)];
        to_vmm.vcpus[0].post(serial, exit, 1 << (kind >> 2 & 3));
        vmm.serve_exits();
        to_vmm.taken.store(from_vmm.written.load(Relaxed), Relaxed);
    }
}
