//! Hostile acts on an APLIC and on IMSICs.

use core::sync::atomic::Ordering::SeqCst;

use septum_guest::mmio::Mmio;
use septum_guest::plic::{APLIC, SOFTWARE};
use septum_guest::tree::Tree;
use septum_guest::{Controller, aia, println};
use septum_protocols::riscv::aia::*;
use septum_test_guests::bench::{NORMAL, Source, meet_bystander, sleep, take, word};

use crate::intruder::{calls, guard};
use crate::second::GLANCE;
use crate::trap::attempt;

// QEMU's.
const MACHINE_DOMAIN: usize = 0x0c00_0000;
const MACHINE_FILES: usize = 0x2400_0000;
const FILES: usize = 0x2800_0000;
const STRIDE: usize = 0x4000;
const STORE_ACCESS: usize = 7;

/// The neighbour has `source`, and the harts from `first`. It takes the identity of an IPI.
pub fn intrude(tree: Tree, own: Controller, [tries, source, first]: [usize; 3]) {
    let shared = meet_bystander(tree).expect("no shared memory");
    let (source, theirs) = (source as u32, (first as u32) << HART_SHIFT | aia::IPI);
    let (hart, device) = (own.context - APLIC, Source::device(tree));
    let mine = (hart as u32) << HART_SHIFT | aia::IPI;
    let read = |offset: u64| own.registers.read(offset as usize);
    let write = |offset: u64, value| own.registers.write(offset as usize, value);
    let hears_itself = || own.end(take(own, SOFTWARE));
    own.enable(SOFTWARE, NORMAL);
    own.enable(device.line(), NORMAL);
    let pulse = || {
        device.drive(true);
        hears_itself();
        device.drive(false);
    };
    let works = || {
        write(target(device.line()), mine);
        pulse();
    };

    guard("its source's mode", tries, works, |round| {
        write(
            sourcecfg(source),
            [mode::INACTIVE, mode::LEVEL0, mode::DELEGATED][round % 3],
        );
        assert!(round % 16 != 0 || read(sourcecfg(source)) == 0);
    });
    guard("its source's target", tries, works, |round| {
        write(target(source), mine);
        assert!(!own.has_pending() && (round % 16 != 0 || read(target(source)) == 0));
    });
    guard("its pending and enable bits", tries, works, |round| {
        let by_number =
            [SETIPNUM, CLRIPNUM, SETIENUM, CLRIENUM, SETIPNUM_LE].map(|it| (it, source));
        let by_bit = [SETIP, IN_CLRIP, SETIE, CLRIE].map(|it| (it, 1 << source));
        let mut all = by_number
            .into_iter()
            .chain(by_bit)
            .chain([(SETIPNUM_BE, source.swap_bytes())]);
        let (register, value) = all.nth(round % 10).expect("there are ten");
        write(register, value);
        assert_eq!(read(register) & 1 << source, 0);
    });
    guard("the domain's switch", tries, || {}, |_| write(DOMAINCFG, 0));
    write(DOMAINCFG, domain::IE);
    guard("a source aimed at its hart", tries, works, |round| {
        // A guest index past the last would reach the next hart's files.
        write(
            target(device.line()),
            [theirs, mine | 4 << GUEST_SHIFT, theirs | 4 << HART_SHIFT][round % 3],
        );
        pulse();
    });
    let generates = || {
        write(GENMSI, mine);
        hears_itself();
    };
    guard("a generated message", tries, generates, |_| {
        write(GENMSI, theirs)
    });
    let store = |address| attempt!(S, "sw a1, (a0)", address, aia::IPI as usize).cause;
    let stores = || {
        assert_eq!(store(FILES + hart * STRIDE), None);
        hears_itself();
    };
    guard("its files, and M-mode's", tries, stores, |round| {
        let (file, page) = (FILES + first * STRIDE, round / 4 % 4 * 0x1000);
        let addresses = [
            file,
            file + page,
            MACHINE_FILES + page,
            MACHINE_DOMAIN + page,
        ];
        assert_eq!(store(addresses[round % 4]), Some(STORE_ACCESS));
    });
    own.disable(device.line());
    calls(tree, tries, own, first);
    shared.words[word::FINISH].store(1, SeqCst);
    while shared.words[word::VERDICT].load(SeqCst) == 0 {
        sleep(own, GLANCE);
    }
    println!("the neighbour says that it was undisturbed");
}

/// Has `edu` send a message to this hart, and then to the neighbour's, which ends this life.
pub fn forge(tree: Tree, own: Controller, [lives, first]: [usize; 2]) {
    const CONTROL: usize = 0x40;
    const ADDRESS: usize = 0x44;
    const DATA: usize = 0x4c;
    const RAISE: usize = 0x60;
    let shared = meet_bystander(tree).expect("no shared memory");
    let life = shared.words[word::LIVES].fetch_add(1, SeqCst) as usize;
    let registers = |model| {
        tree.find(model)
            .and_then(|it| it.registers(0))
            .expect(model)
    };
    let mut slots = (0..32).map(|slot| registers("pci-host-ecam-generic").at(slot << 15));
    let config: Mmio = slots
        .find(|it| it.read(0) != u32::MAX)
        .expect("no function");
    let send = |address: usize| {
        config.write(ADDRESS, address as u32);
        config.write(DATA, aia::IPI);
        config.write(CONTROL, 1 << 16);
        registers("qemu,edu").write(RAISE, 1);
    };
    own.enable(SOFTWARE, NORMAL);
    send(aia::file(0).address());
    own.end(take(own, SOFTWARE));
    if life == lives {
        println!("took its own message in {life} more lives");
        return shared.words[word::FINISH].store(1, SeqCst);
    }
    // Its file for S-mode, or its first guest file.
    send(FILES + first * STRIDE + life % 2 * 0x1000);
    loop {
        sleep(own, GLANCE);
    }
}
