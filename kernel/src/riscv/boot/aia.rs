//! The examination of the APLIC and the IMSICs, and their first values.

use septum_protocols::PAGE;
use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::riscv::aia::*;

use super::examine::soon;
use crate::image;
use crate::riscv::controller;
use crate::riscv::devices::{self, Register};
use crate::riscv::tables::{self, platform};

fn holds(register: Register<u32>, value: u32) -> bool {
    register.try_write(value) && register.try_read() == Some(value)
}

/// The hart has both its files where the board file says, and the APLIC knows those places. All
/// harts write the same there. The file for M-mode is left empty, and takes every identity.
pub fn examine(hart: CoreId) {
    let aia = &platform().aia;
    let set = |selector, value: u64| {
        attempt!(selector, "csrw 0x350, {0}", "csrw 0x351, {1}"; value).is_some()
    };
    let (last, [machine, supervisor]) = (aia.identities, devices::files(hart));
    let has_files = controller::selectors().all(|selector| set(selector, 0));
    controller::reset_guest();
    let has_come = |pending: Option<u64>| pending == Some(1 << (last % 64));
    let selector = EIP + last / 64 * 2;
    require!(
        has_files
            && machine.try_write(last as u32)
            && supervisor.try_write(last as u32)
            && soon(|| has_come(attempt!(selector, "csrw 0x350, {0}", "csrr {0}, 0x351")))
            && soon(|| has_come(attempt!(selector, "csrw 0x150, {0}", "csrr {0}, 0x151"))),
        "is not interrupted by its files of {last} identities in the IMSICs at {:#x} and {:#x}",
        aia.machine_files,
        aia.files
    );
    set(selector, 0);
    for selector in controller::selectors().filter(|&selector| selector >= EIE) {
        set(selector, u64::MAX);
    }
    set(EIDELIVERY, 1);

    // Section 4.5.3. The domain for S-mode takes the width from the first, but QEMU's does not.
    const WIDTH_SHIFT: u64 = 12;
    const GUESTS_SHIFT: u64 = 20;
    let places = [
        (MMSICFGADDR, aia.machine_files, 0),
        (SMSICFGADDR, aia.files, aia.guest_bits),
    ];
    for (offset, files, guest_bits) in places {
        let (page, high) = (files / PAGE, devices::controller(offset + 4));
        let shape = (guest_bits << GUESTS_SHIFT | page >> 32) as u32;
        let width = (aia.hart_bits << WIDTH_SHIFT) as u32;
        let least = if offset == MMSICFGADDR {
            shape | width
        } else {
            shape
        };
        require!(
            holds(devices::controller(offset), page as u32)
                && high.try_write(shape | width)
                && [least, shape | width].contains(&(high.read() & !(1 << 31))),
            "finds no APLIC at {:#x} that it can point at the IMSICs",
            platform().plic
        );
    }
    let last = platform().sources.wrapping_sub(1) as u32;
    require!(
        holds(devices::controller(sourcecfg(last)), mode::DELEGATED)
            && holds(devices::supervisor_domain(sourcecfg(last)), mode::DETACHED),
        "finds no source {last} in the APLIC's domain at {:#x}",
        aia.domain
    );
}

/// Sends each PD's lines to its hart. The rest go to the brokers' domain, and are inactive there.
pub fn set_up() {
    let sources = WiredIrq::all().take(platform().sources as usize).skip(1);
    for line in sources {
        let source = line.index() as u32;
        let config = devices::controller(sourcecfg(source));
        let owner = tables::owner_of(line).and_then(|(owner, _)| image::thread(owner)?.home());
        config.write(mode::INACTIVE);
        if let Some(hart) = owner {
            let is_edge = image::info().lines[line].edge != 0;
            config.write(if is_edge { mode::EDGE1 } else { mode::LEVEL1 });
            devices::controller(target(source)).write((hart.index() as u32) << HART_SHIFT | source);
            controller::complete(hart, line);
        } else {
            config.write(mode::DELEGATED);
            devices::supervisor_domain(sourcecfg(source)).write(mode::INACTIVE);
        }
    }
    devices::supervisor_domain(DOMAINCFG).write(domain::IE | domain::DM);
    devices::controller(DOMAINCFG).write(domain::IE | domain::DM);
}
