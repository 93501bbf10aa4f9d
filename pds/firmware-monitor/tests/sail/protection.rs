//! The real entries that a virtual PMP compiles to, run on the model in U-mode, permit exactly
//! what the model permits with the virtual ones, less what the partition does not own.

use fastrand::Rng;
use septum_firmware_monitor::csr::{self, status};
use septum_firmware_monitor::hart::Mode;
use septum_firmware_monitor::pmp::config::{L, NA4, NAPOT, R, RWX, TOR, W, X};
use septum_firmware_monitor::view::{Overlay, Reach};
use septum_protocols::config::Window;
use septum_protocols::firmware::{Context, Grant, View};
use septum_protocols::riscv::image;
use softcore_rv64::prelude::bv;
use softcore_rv64::raw::{self, AccessType, physaddr};
use softcore_rv64::{Core, Privilege};
use zerocopy::{FromZeros, IntoBytes};

use crate::pair::{Pair, privilege, word};

const BASE: u64 = 0x8000_0000;
/// Everything happens in this many bytes, so that entries and grants often meet.
const SPAN: u64 = 0x1_0000;

const KINDS: [(u8, AccessType<()>); 3] = [
    (R, AccessType::Read(())),
    (W, AccessType::Write(())),
    (X, AccessType::InstructionFetch(())),
];

fn grants() -> [Grant; 4] {
    let grant = |offset, size, rights: u8, private| Grant {
        window: Window {
            base: BASE + offset,
            size,
        },
        rights: rights.into(),
        emulated: 0,
        private,
    };
    [
        grant(0x1000, 0x1000, R | W, 0),
        grant(0x4000, 0x2000, RWX, 0),
        grant(0x6000, 0x7000, RWX, 1),
        grant(0xe000, 0x1000, R, 1),
    ]
}

/// Programs some entries in a random order, so that locks get in the way of later writes. Returns
/// the addresses at which something may change.
fn program(pair: &mut Pair, rng: &mut Rng) -> Vec<u64> {
    let mut bounds: Vec<u64> = (0..=16).map(|page| BASE + page * 0x1000).collect();
    for _ in 0..rng.usize(..12) {
        let (entry, size) = (rng.u16(..16), 1u64 << rng.u32(2..17));
        let start = (BASE + rng.u64(..SPAN)) & !(size - 1);
        let matching = [0, TOR, TOR, NA4, NAPOT, NAPOT][rng.usize(..6)];
        let address = match matching {
            NAPOT if rng.u8(..4) == 0 => !0,
            NAPOT => (start | (size / 2 - 1)) >> 2,
            _ => start >> 2,
        };
        bounds.extend([start, start + 4, start + size]);
        pair.write(csr::PMPADDR0 + entry, address);
        let config = matching | rng.u8(..8) | if rng.u8(..3) == 0 { L } else { 0 };
        let (number, shift) = (csr::PMPCFG0 + entry / 8 * 2, entry % 8 * 8);
        let others = pair.hart.read(number).unwrap() & !(0xff << shift);
        pair.write(number, others | u64::from(config) << shift);
    }
    pair.assert_same(format_args!("programming the PMP"));
    bounds
}

fn load(real: &mut Core, view: &View) {
    for (entry, address) in view.addresses.into_iter().enumerate() {
        real.pmpaddr_n[entry + 1] = bv(address);
        real.pmpcfg_n[entry + 1].bits = bv(view.configs[entry].into());
        assert_eq!(view.configs[entry] & L, 0);
    }
    // The broker's entry, which a first range must not take for its bottom.
    real.pmpaddr_n[0] = bv((BASE + SPAN / 2) >> 2);
}

fn permits(
    core: &mut Core,
    address: u64,
    width: u64,
    kind: AccessType<()>,
    mode: Privilege,
) -> bool {
    raw::pmpCheck(
        core,
        physaddr::Physaddr(bv(address)),
        width.into(),
        kind,
        mode,
    )
    .is_none()
}

#[test]
fn real_entries_permit_what_virtual_ones_do_within_the_partition() {
    let (mut rng, grants) = (Rng::with_seed(6), grants());
    let mut real = Pair::new(&mut Context::new_zeroed()).model;
    let (mut outcomes, mut too_large) = ([0; 3], 0);
    for _ in 0..600 {
        let mut context = Context::new_zeroed();
        let mut pair = Pair::new(&mut context);
        let bounds = program(&mut pair, &mut rng);
        pair.write(csr::MSTATUS, rng.u64(..) & (status::MPRV | status::MPP));
        pair.hart.mode =
            [Mode::Machine, Mode::Machine, Mode::Supervisor, Mode::User][rng.usize(..4)];
        if pair.hart.mode != Mode::Machine {
            // Every return to a lower mode clears `MPRV`.
            pair.write(csr::MSTATUS, 0);
        }
        let Pair { hart, model } = &mut pair;
        let hides_private = rng.u8(..4) == 0;
        let reach = Reach {
            grants: &grants,
            pmp: &hart.pmp,
            overlay: Overlay {
                hides_private,
                ..Overlay::default()
            },
            mode: hart.mode,
            data_mode: Some(hart.data_mode()),
        };
        let Some(view) = reach.compile(0) else {
            too_large += 1;
            continue;
        };
        load(&mut real, &view);
        for address in bounds.iter().flat_map(|&bound| [bound - 1, bound]) {
            let width = 1 << rng.u32(..4);
            let address = address & !(width - 1);
            let grant = grants.iter().find(|it| it.window.offset(address).is_some());
            let grant = grant.filter(|grant| !hides_private || grant.private == 0);
            for (right, kind) in KINDS {
                let mode = raw::effectivePrivilege(kind, model.mstatus, privilege(hart.mode));
                let modelled = permits(model, address, width, kind, mode);
                let owned = grant.is_some_and(|grant| grant.rights as u8 & right != 0);
                let what = format_args!("{kind:?} of {width} at {address:#x}: {:x?}", hart.pmp);
                let really = permits(&mut real, address, width, kind, Privilege::User);
                assert_eq!(really, modelled && owned, "{what}");
                assert_eq!(reach.permits(address, width, right), really, "{what}");
                outcomes[usize::from(modelled) + usize::from(really)] += 1;
            }
        }
    }
    // Refused by the virtual PMP, refused by the partition alone, and permitted.
    assert!(outcomes.iter().all(|&count| count > 10_000), "{outcomes:?}");
    assert!(too_large < 10, "{too_large}");
}

/// Rocket's harts with a coarse grain take NA4 for NAPOT, which here would grant far more than the RAM.
#[test]
fn a_coarse_hart_gets_no_entry_of_four_bytes() {
    let mut granted = image::Pmp::default();
    granted.addresses[1] = (BASE + 0xf_0000) >> 2 | 0x1fff;
    granted.settings[0] = u64::from(NAPOT | RWX) << 8;
    let mut view = View::default();
    (view.addresses[0], view.configs[0]) = ((BASE + 0xf_fffc) >> 2, NA4 | RWX);
    let setting = |grain| (view.at_grain(grain).clamped(&granted).settings[0] >> 8) as u8;
    assert_eq!([4, 8, 4096].map(setting), [NA4 | RWX, 0, 0]);
}

/// With a grain of 4 KiB the address's low nine bits read as ones. Here they would join the ones above them.
#[test]
fn a_coarse_hart_gets_no_block_below_its_grain() {
    let mut granted = image::Pmp::default();
    granted.addresses[1] = (BASE + 0xf_0000) >> 2 | 0x1fff;
    granted.settings[0] = u64::from(NAPOT | RWX) << 8;
    let is_kept = |size: u64, grain| {
        let mut view = View::default();
        (view.addresses[0], view.configs[0]) = (
            ((BASE + 0x10_0000 - size) | (size / 2 - 1)) >> 2,
            NAPOT | RWX,
        );
        view.at_grain(grain).clamped(&granted).settings[0] != 0
    };
    assert_eq!(
        [8, 2048, 4096].map(|size| is_kept(size, 4096)),
        [false, false, true]
    );
    assert_eq!(
        [4, 8, 16].map(|grain| is_kept(8, grain)),
        [true, true, false]
    );
}

/// What the kernel makes of entries that a hostile monitor has made up.
#[test]
fn clamped_entries_permit_nothing_outside_the_partition() {
    let (mut rng, grants) = (Rng::with_seed(7), grants());
    let mut real = Pair::new(&mut Context::new_zeroed()).model;
    let whole = Reach {
        grants: &grants,
        pmp: &Default::default(),
        overlay: Overlay::default(),
        mode: Mode::Machine,
        data_mode: Some(Mode::Machine),
    };
    let honest = whole.compile(0).unwrap();
    let mut granted = image::Pmp::default();
    granted.addresses[1..].copy_from_slice(&honest.addresses);
    granted.settings.as_mut_bytes()[1..].copy_from_slice(&honest.configs[..15]);
    let rights = |settings: &[u8]| Vec::from_iter(settings.iter().map(|it| it & RWX));
    let kept = honest.clamped(&granted).settings;
    assert_eq!(rights(kept.as_bytes()), rights(granted.settings.as_bytes()));

    let mut permitted = 0;
    for _ in 0..1000 {
        let view = View {
            addresses: std::array::from_fn(|_| match rng.u8(..8) {
                0 => word(&mut rng),
                // The hardware drops the upper bits.
                1 => (BASE + rng.u64(..SPAN)) >> 2 | 1 << rng.u32(54..64),
                _ => (BASE + rng.u64(..SPAN)) >> 2 | ((1 << rng.u32(..12)) - 1),
            }),
            configs: std::array::from_fn(|_| rng.u8(..)),
        };
        let clamped = view.clamped(&granted);
        for (entry, &address) in (0..).zip(&clamped.addresses) {
            real.set_pmpaddr(entry, address);
        }
        for (number, settings) in [0, 2].into_iter().zip(clamped.settings) {
            assert!(settings.as_bytes().iter().all(|setting| setting & L == 0));
            real.set_pmpcfg(number, settings);
        }
        let near = (0..16).map(|page| BASE + page * 0x1000 + rng.u64(..0x400) * 4);
        for address in near.chain([0, BASE - 4, BASE + SPAN, 1 << 40]) {
            for (right, kind) in KINDS {
                if permits(&mut real, address, 4, kind, Privilege::Supervisor) {
                    assert!(
                        whole.permits(address, 4, right),
                        "{kind:?} at {address:#x}: {view:x?}"
                    );
                    permitted += 1;
                }
            }
        }
    }
    assert!(permitted > 1000, "{permitted}");
}
