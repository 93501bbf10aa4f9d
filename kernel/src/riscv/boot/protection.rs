//! The examination of a hart's PMP, on which all isolation rests. Section 3.7 of the privileged
//! specification has the rules.

use septum_protocols::PAGE;
use septum_protocols::id::CoreId;
use septum_protocols::riscv::cause;
use septum_protocols::riscv::image::pmp::{self, NAPOT, R, TOR, W, X};

use crate::image::{self, address};
use crate::riscv::system::status;
use crate::riscv::tables::expected;
use crate::riscv::{emulate, tables};

/// A setting's lock, in each byte of a `pmpcfg`.
const LOCKS: u64 = in_each_byte(1 << 7);
/// In `mseccfg`: `MML` and `MMWP`, which change what entries mean, and which only a reset clears.
const STICKY_RULES: u64 = 0b11;

const fn in_each_byte(setting: u8) -> u64 {
    u64::from_ne_bytes([setting; 8])
}

/// Writes one value to each of some CSRs, and gives what each that exists then holds.
macro_rules! read_back {
    ($value:expr, $($register:ident)*) => {
        [$(attempt!($value, concat!("csrw ", stringify!($register), ", {0}"),
            concat!("csrr {0}, ", stringify!($register)))),*]
    };
}

/// Leaves every entry off, or refuses to start. Returns the least size of a region, in bytes.
pub fn examine(hart: CoreId) -> u64 {
    clear();
    let (count, grain) = check_addresses(hart);
    for setting in [TOR | R | W | X, NAPOT | R | W | X, NAPOT | R, 0] {
        let settings = in_each_byte(setting);
        let wanted = [
            Some(settings),
            Some(if count == pmp::ENTRIES { settings } else { 0 }),
        ];
        let first = attempt!(settings, "csrw pmpcfg0, {0}", "csrr {0}, pmpcfg0");
        let second = attempt!(
            wanted[1].unwrap_or(0),
            "csrw pmpcfg2, {0}",
            "csrr {0}, pmpcfg2"
        );
        require!(
            [first, second] == wanted,
            "has PMP entries that do not take the setting {setting:#x}"
        );
    }
    check_enforcement();
    grain
}

/// Turns off all 64 entries that a hart can have. One that stayed on would apply to every thread.
fn clear() {
    let rules = attempt!(0, "csrr {0}, mseccfg").unwrap_or(0);
    require!(
        rules & STICKY_RULES == 0,
        "has PMP rules that the boot loader has locked (mseccfg {rules:#x})"
    );
    // If the boot loader has left `mseccfg.RLB` set, this clears locked entries too.
    let left = read_back!(0, pmpcfg0 pmpcfg2 pmpcfg4 pmpcfg6 pmpcfg8 pmpcfg10 pmpcfg12 pmpcfg14);
    for (first, settings) in (0..).step_by(8).zip(left) {
        let settings = settings.unwrap_or(0);
        let entry = |bits: u64| first + bits.trailing_zeros() / 8;
        require!(
            settings & LOCKS == 0,
            "has PMP entry {} locked; the boot loader must leave every entry unlocked",
            entry(settings & LOCKS)
        );
        require!(
            settings == 0,
            "cannot turn PMP entry {} off",
            entry(settings)
        );
    }
}

/// An entry that is off keeps only the address bits that it has, and none below its grain. Returns
/// the number of entries, and the grain.
fn check_addresses(hart: CoreId) -> (usize, u64) {
    let kept = read_back!(u64::MAX, pmpaddr0 pmpaddr1 pmpaddr2 pmpaddr3 pmpaddr4 pmpaddr5 pmpaddr6
        pmpaddr7 pmpaddr8 pmpaddr9 pmpaddr10 pmpaddr11 pmpaddr12 pmpaddr13 pmpaddr14 pmpaddr15);
    let present = kept.iter().map_while(|bits| bits.filter(|&bits| bits != 0));
    let (count, needed) = (present.clone().count(), expected().pmp_entries as usize);
    // The CSRs of all 16 exist, even where only some of them hold anything.
    require!(
        count >= needed && !kept.contains(&None),
        "has {count} PMP entries, and Septum needs {needed}"
    );
    let common = present.fold(u64::MAX, |common, bits| common & bits);
    let grain = (common & common.wrapping_neg()) << 2;
    require!(
        (4..=PAGE).contains(&grain),
        "has a PMP grain of {grain} bytes, and Septum needs {PAGE} or less"
    );
    let vcpus = image::threads_of(hart).filter(|thread| thread.is_vcpu());
    let granted = vcpus.map(|vcpu| &tables::spec(vcpu).pmp);
    for registers in granted.chain([&tables::platform().pd_pmp]) {
        for address in registers.addresses {
            require!(
                address & !common < grain >> 2,
                "has a PMP that cannot hold the address {:#x}",
                address << 2
            );
        }
    }
    (count, grain)
}

/// Reads the kernel as S-mode would, with the first of its pages granted and the second not.
fn check_enforcement() {
    let (inside, outside) = (address::kernel() + PAGE - 1, address::kernel() + PAGE);
    csr!(csrw satp, 0);
    csr!(csrw pmpaddr0, (address::kernel() | (PAGE / 2 - 1)) >> 2);
    csr!(csrw pmpcfg0, (NAPOT | R).into());
    barrier!("sfence.vma");
    csr!(csrs mstatus, status::MPP_S);
    let (granted, denied) = (emulate::load_byte(inside), emulate::load_byte(outside));
    require!(
        granted.is_ok() && denied.is_err_and(|fault| fault.cause == cause::LOAD_ACCESS),
        "does not enforce its PMP entries"
    );
    // A broker learns from it which of its devices a guest has touched.
    require!(
        csrr!(mtval) == outside,
        "does not put a fault's address in mtval"
    );
    csr!(csrw pmpcfg0, 0);
}
