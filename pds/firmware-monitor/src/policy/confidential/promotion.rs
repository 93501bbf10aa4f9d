//! Copies one of the hypervisor's VMs into an arena, and measures the copy.

use core::mem::offset_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::PAGE;
use septum_protocols::riscv::cove::nacl;
use septum_protocols::riscv::image::feature;
use septum_protocols::riscv::units::csr::*;
use septum_protocols::riscv::units::{Units, XL_64};
use sha2::{Digest, Sha384};
use zerocopy::{FromZeros, IntoBytes};

use super::hypervisor::Hypervisor;
use super::memory::{Arena, PAGE_WORDS, ROOT_SIZE, SV39X4, entry};
use crate::csr::status;
use crate::hart::{Hidden, Mode};
use crate::policy::world::World;
use crate::sbi::{FAILED, INVALID_ADDRESS, INVALID_PARAM};

/// The exceptions that a VM takes with no exit: misaligned fetches, breakpoints, calls from U-mode
/// and page faults. It has all its interrupts so.
const DELEGATED: u64 = 0xb109;
const INTERRUPTS: u64 = 0x444;
/// `hstatus.VTW`: its `wfi` is an exit.
const TRAPS_WAIT: u64 = 1 << 21;
/// `hcounteren.TM`, and `hstateen0.ENVCFG`.
const TIME: u64 = 1 << 1;
const SENVCFG: u64 = 1 << 62;

/// A promotion under way.
pub struct Promotion<'a> {
    pub hypervisor: &'a Hypervisor<'a>,
    pub arena: Arena<'a>,
    /// The new VM's number.
    pub id: u64,
    pub hash: Sha384,
    /// How many more of the hypervisor's tables may be read. Entries can lead to one many times.
    pub patience: u64,
    /// The devices that it maps, as bits.
    pub devices: u64,
}

impl Promotion<'_> {
    /// Takes the VM's registers from `shared`, and has it start at `pc`.
    pub fn run(mut self, shared: u64, pc: u64) -> Result<(), u64> {
        let (arena, ram) = (self.arena, self.arena.ram);
        let given = |offset| ram.load(shared + offset, 8).unwrap_or(0);
        let hgatp = given(nacl::csr(HGATP));
        let levels = crate::paging::levels(hgatp)
            .filter(|&it| it != 0)
            .ok_or(INVALID_PARAM)?;
        arena.clear()?;
        let root = entry::address(hgatp << 10) & !(ROOT_SIZE - 1);
        self.copy_table(root, ROOT_SIZE, 0, 3 + 9 * levels)?;

        let mut world = World::new_zeroed();
        world.registers.pc = pc;
        for (number, register) in world.registers.x.iter_mut().enumerate().skip(1) {
            *register = given(nacl::gpr(number));
        }
        self.hash.update(pc.to_le_bytes());
        self.hash.update(world.registers.x[1..].as_bytes());
        let mut reflect = |number, to: &AtomicU64| {
            let value = given(nacl::csr(number));
            self.hash.update(value.to_le_bytes());
            to.store(value, Relaxed);
        };
        let enables = AtomicU64::new(0);
        reflect(VSSTATUS, arena.csr::<VSSTATUS>());
        reflect(VSIE, &enables);
        reflect(VSTVEC, arena.csr::<VSTVEC>());
        reflect(VSSCRATCH, arena.csr::<VSSCRATCH>());
        reflect(VSEPC, arena.csr::<VSEPC>());
        reflect(VSCAUSE, arena.csr::<VSCAUSE>());
        reflect(VSTVAL, arena.csr::<VSTVAL>());
        reflect(VSATP, arena.csr::<VSATP>());
        arena.csr::<VSSTATUS>().store(
            arena.csr::<VSSTATUS>().load(Relaxed) & !(3 << 32) | XL_64,
            Relaxed,
        );
        world.hidden.mie = enables.into_inner() << 1 & INTERRUPTS;
        world.hidden.mstatus = Hidden::IN_VM | Hidden::VECTORS;
        (world.mode, world.mstatus, world.medeleg) =
            (Mode::Supervisor as u64, status::FS, DELEGATED);
        self.set_controls();
        self.take_devices()?;

        let slot = arena.slot;
        slot.world.put(&world);
        slot.question.store(0, Relaxed);
        slot.mmio.iter().for_each(|region| region.set(0..0));
        let digest = self.hash.finalize();
        for (to, &word) in slot.measurement.iter().zip(digest.as_chunks().0) {
            to.store(u64::from_le_bytes(word), Relaxed);
        }
        Ok(())
    }

    /// Gives it the values of H's CSRs that it keeps for good.
    fn set_controls(&self) {
        let arena = self.arena;
        let features = feature::ALL.iter().fold(0, |all, (_, bits)| all | bits) & !feature::SVADU;
        let hstatus = offset_of!(Units, lent) + 8 * Units::HSTATUS;
        for (to, value) in [
            (arena.csr::<HGATP>(), SV39X4 | (arena.root() / PAGE)),
            (arena.csr::<HEDELEG>(), DELEGATED),
            (arena.unit(offset_of!(Units, hideleg)), INTERRUPTS),
            (arena.unit(hstatus), XL_64 | TRAPS_WAIT),
            (arena.csr::<HENVCFG>(), features),
            (arena.csr::<HCOUNTEREN>(), TIME),
            (arena.csr::<HSTATEEN0>(), SENVCFG),
            (arena.csr::<VSTIMECMP>(), u64::MAX),
        ] {
            to.store(value, Relaxed);
        }
    }

    /// Copies what a table of `size` bytes maps from the VM's address `base`, lowest first. Each of its
    /// entries is for `1 << shift` bytes.
    fn copy_table(&mut self, table: u64, size: u64, base: u64, shift: u64) -> Result<(), u64> {
        const RIGHTS: u64 = 0b1110;
        const NAPOT: u64 = 1 << 63;
        self.patience = self.patience.checked_sub(1).ok_or(FAILED)?;
        self.hypervisor.check(table..table + size)?;
        for index in 0..size / 8 {
            let found = self.arena.ram.load(table + 8 * index, 8).unwrap_or(0);
            let (address, mut frame) = (base + (index << shift), entry::address(found));
            if found & NAPOT != 0 {
                frame = frame & !0xffff | address & 0xffff;
            }
            match (found & entry::VALID, found & RIGHTS, shift) {
                (0, ..) => {}
                (_, 0, 12) => return Err(INVALID_ADDRESS),
                (_, 0, _) => self.copy_table(frame, PAGE, address, shift - 9)?,
                _ => (0..1 << shift)
                    .step_by(PAGE as usize)
                    .try_for_each(|offset| self.copy_page(address + offset, frame + offset))?,
            }
        }
        Ok(())
    }

    /// Each page takes an entry, so this fails before the arena has had more than its size allows.
    fn copy_page(&mut self, address: u64, frame: u64) -> Result<(), u64> {
        let place = self.arena.make(address)?;
        self.hash.update(address.to_le_bytes());
        let mut devices = self.hypervisor.partition.extras.devices.iter();
        if let Some(device) = devices.position(|it| it.pages.offset(frame).is_some()) {
            self.devices |= 1 << device;
            self.hash.update(frame.to_le_bytes());
            place.store(entry::new(frame, entry::DATA), Relaxed);
            return Ok(());
        }
        self.hypervisor.check(frame..frame + PAGE)?;
        let (from, copy) = (
            self.arena.ram.words::<PAGE_WORDS>(frame).ok_or(FAILED)?,
            self.arena.allocate()?,
        );
        // No frame is at the last address, so a page of memory cannot pass for a device.
        self.hash.update(u64::MAX.to_le_bytes());
        for (from, to) in from
            .as_chunks::<16>()
            .0
            .iter()
            .zip(self.arena.page(copy).as_chunks::<16>().0)
        {
            let words = from.each_ref().map(|word| word.load(Relaxed));
            to.iter()
                .zip(words)
                .for_each(|(to, word)| to.store(word, Relaxed));
            self.hash.update(words.as_bytes());
        }
        place.store(entry::new(copy, entry::PRIVATE), Relaxed);
        Ok(())
    }

    /// Takes all its devices, unless another VM has one.
    fn take_devices(&self) -> Result<(), u64> {
        let partition = self.hypervisor.partition;
        let owners = partition
            .vm_devices
            .iter()
            .flat_map(|it| it.owners.iter().enumerate());
        let mut wanted = owners
            .filter(|(at, _)| self.devices >> at & 1 != 0)
            .map(|(_, it)| it);
        partition.shared.vms.lock.with(|| {
            if wanted.clone().any(|owner| owner.load(SeqCst) != 0) {
                return Err(crate::sbi::DENIED);
            }
            wanted
                .by_ref()
                .for_each(|owner| owner.store(self.id, SeqCst));
            Ok(())
        })
    }
}
