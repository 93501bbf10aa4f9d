//! GICv3 and GICv4, with every line in group 1.

use core::arch::asm;

use septum_protocols::id::Set;
use septum_protocols::irq::WiredIrq;

use super::flaw::{self, Flaw, require, require_soon};
use super::frame::{FIRST_GUEST_PRIORITY, Frame, complete, publish};
use super::line::Line;
use super::numbers::{Acknowledged, Bank, FIRST_SPI, KICK, ListRegister, PrivateLines, Sgi};
use super::values::{self, IDLE, Lent, PriorityMask, Target, VirtualInterface};
use crate::Entry;
use crate::registers::{gicd, gich, gicr, icc};

macro_rules! read {
    ($register:literal) => {{
        let value: u64;
        // SAFETY: the GIC's system registers have no effect on memory.
        unsafe { asm!(concat!("mrs {}, ", $register), out(reg) value, options(nomem, nostack, preserves_flags)) };
        value
    }};
}

macro_rules! write {
    ($register:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: as for `read`.
        unsafe { asm!(concat!("msr ", $register, ", {}"), in(reg) value, options(nomem, nostack, preserves_flags)) }
    }};
}

fn synchronise() {
    // SAFETY: a barrier has no effect on memory.
    unsafe { asm!("isb", options(nostack, preserves_flags)) }
}

/// `ICC_SRE_EL1`: system registers, and no bypass. `ICC_SRE_EL2` has one more bit, for EL1's access.
const SRE: u64 = 0b111;
const SRE_ENABLE: u64 = 1 << 3;
/// `ICH_HCR_EL2.TC`: traps the registers that both groups share.
const TRAP_COMMON: u32 = 1 << 10;

/// A kick, as a core acknowledges it.
const OWN_KICK: Acknowledged = Acknowledged(KICK.index() as u32);

/// One core's view of a GICv3.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gic {
    /// The distributor.
    pub gicd: Frame,
    /// This core's redistributor.
    pub gicr: Frame,
    /// This core.
    pub target: Target,
    /// Whether the mask and the running priority are in the secure view, although the distributor's
    /// priorities are not: with two security states, unless the firmware takes FIQs (section 4.8.1).
    has_secure_view: bool,
    /// The priority mask at its most open.
    open: u8,
    /// How the board numbers its private lines.
    pub private: PrivateLines,
}

/// How the secure side sees a non-secure priority.
const fn secure_view(priority: u8) -> u8 {
    0x80 | priority >> 1
}

impl Gic {
    /// The calling core's view, if this is a GICv3. Each of `regions` has so many bytes of
    /// redistributors, `stride` apart. With 0, each tells its own size.
    pub fn find(
        gicd: Frame,
        mut regions: impl Iterator<Item = (Frame, u64)>,
        stride: u64,
        private: PrivateLines,
    ) -> Result<Self, Flaw> {
        require(
            read!("id_aa64pfr0_el1") >> 24 & 0xf != 0,
            Flaw::NoSystemRegisters,
        )?;
        require(
            matches!(gicd.version(gicd::PIDR2), 3 | 4),
            Flaw::NotVersion(3),
        )?;
        write!("icc_sre_el2", SRE | SRE_ENABLE);
        synchronise();
        require(read!("icc_sre_el2") & 1 != 0, Flaw::SystemRegistersOff)?;
        let affinity = read!("mpidr_el1") & 0xff_00ff_ffff;
        let own = regions.find_map(|region| Self::redistributor(region, stride, affinity));
        Ok(Self {
            gicd,
            gicr: own.ok_or(Flaw::NoRedistributor)?,
            target: Target(affinity),
            has_secure_view: false,
            open: 0,
            private,
        })
    }

    fn redistributor((first, size): (Frame, u64), stride: u64, affinity: u64) -> Option<Frame> {
        let packed = (affinity >> 32 << 24 | affinity) as u32;
        let mut offset = 0;
        while offset + gicr::STRIDE <= size {
            let frame = Frame(first.0 + offset);
            let kind = frame.read(gicr::TYPER);
            if !matches!(frame.version(gicr::PIDR2), 3 | 4) {
                break;
            } else if frame.read(gicr::TYPER_HIGH) == packed {
                return Some(frame);
            } else if kind & gicr::TYPER_LAST != 0 {
                break;
            }
            // One that has virtual LPIs has two more frames.
            offset += stride.max(gicr::STRIDE << u32::from(kind & gicr::TYPER_VLPIS != 0));
        }
        None
    }

    /// One more than the highest identifier.
    pub fn lines(&self) -> u16 {
        self.gicd.words() as u16 * 32
    }

    fn frame_of(&self, irq: WiredIrq) -> Frame {
        if irq < FIRST_SPI {
            Frame(self.gicr.0 + gicr::SGI_FRAME)
        } else {
            self.gicd
        }
    }

    /// The bits for affinity routing and for group 1 are the same in the non-secure view.
    fn set_distributor_control(&self, value: u32) -> Result<(), Flaw> {
        self.gicd.write(gicd::CTLR, value);
        let is_done = || self.gicd.read(gicd::CTLR) & (gicd::CTLR_RWP | value) == value;
        require_soon(is_done, Flaw::DistributorOff)
    }

    /// Resets the shared lines, and switches the distributor on.
    pub fn init_distributor(&self) -> Result<(), Flaw> {
        // Affinity routing must not change while a group is on.
        self.set_distributor_control(self.gicd.read(gicd::CTLR) & gicd::CTLR_ARE)?;
        self.set_distributor_control(gicd::CTLR_ARE)?;
        for word in 1..self.gicd.words() {
            self.gicd.reset_word(word);
            self.gicd.write(gicd::IGROUPR + word * 4, u32::MAX);
        }
        // The kernel's tables end below the extended identifiers.
        let kind = self.gicd.read(gicd::TYPER);
        if kind & gicd::TYPER_ESPI != 0 {
            for word in 0..=u64::from(kind >> 27) {
                self.gicd.write(gicd::ICENABLER_E + word * 4, u32::MAX);
            }
        }
        self.set_distributor_control(gicd::CTLR_ARE | gicd::CTLR_ENABLE_GRP1)
    }

    /// Resets this core's lines and both of its interfaces, switches the real one on, and tries it.
    pub fn init_cpu(&mut self) -> Result<(), Flaw> {
        self.init_redistributor()?;
        self.set_control(0);
        let count = flaw::list_registers(read!("ich_vtr_el2") as u32)?;
        macro_rules! empty {
            ($($index:literal $register:literal)*) => {
                $(if $index < count { write!($register, 0) })*
            };
        }
        empty! {
            0 "ich_lr0_el2" 1 "ich_lr1_el2" 2 "ich_lr2_el2" 3 "ich_lr3_el2"
            4 "ich_lr4_el2" 5 "ich_lr5_el2" 6 "ich_lr6_el2" 7 "ich_lr7_el2"
            8 "ich_lr8_el2" 9 "ich_lr9_el2" 10 "ich_lr10_el2" 11 "ich_lr11_el2"
            12 "ich_lr12_el2" 13 "ich_lr13_el2" 14 "ich_lr14_el2" 15 "ich_lr15_el2"
        }
        self.set_priority_mask(PriorityMask::OPEN);
        write!("icc_ctlr_el1", icc::CTLR_EOI_MODE.into());
        write!("icc_igrpen1_el1", 1);
        self.forget_handlers();

        // The firmware's choice of view cannot be read, but shows in a running priority.
        const SECURE: u8 = secure_view(FIRST_GUEST_PRIORITY);
        self.has_secure_view = match self.take_own_kick()? {
            FIRST_GUEST_PRIORITY => false,
            SECURE => true,
            other => return Err(Flaw::RunningPriority(other)),
        };
        self.open = self.priority_mask();
        require(self.open >= 0xf0, Flaw::TooFewPriorities)
    }

    fn init_redistributor(&self) -> Result<(), Flaw> {
        let (gicr, private) = (self.gicr, self.frame_of(WiredIrq::FIRST));
        require(
            gicr.read(gicr::CTLR) & gicr::CTLR_ENABLE_LPIS == 0,
            Flaw::LpisOn,
        )?;
        gicr.write(
            gicr::WAKER,
            gicr.read(gicr::WAKER) & !gicr::WAKER_PROCESSOR_SLEEP,
        );
        let is_awake = || gicr.read(gicr::WAKER) & gicr::WAKER_CHILDREN_ASLEEP == 0;
        require_soon(is_awake, Flaw::Asleep)?;
        private.reset_word(0);
        private.write(gicd::IGROUPR, u32::MAX);
        // `PPInum`: the words of extended private lines.
        for word in 1..=u64::from(gicr.read(gicr::TYPER) >> 27) {
            private.write(gicd::ICENABLER + word * 4, u32::MAX);
        }
        require_soon(|| gicr.read(gicr::CTLR) & gicr::CTLR_RWP == 0, Flaw::Asleep)
    }

    /// Sends this core an SGI, and gives the raw priority at which that runs.
    fn take_own_kick(&self) -> Result<u8, Flaw> {
        self.line(KICK.line()).enable();
        self.send(KICK, self.target);
        require_soon(|| self.acknowledge().line() == KICK.line(), Flaw::Deaf)?;
        complete();
        synchronise();
        let running = read!("icc_rpr_el1") as u8;
        self.drop_priority(OWN_KICK);
        self.finish(OWN_KICK);
        self.line(KICK.line()).disable();
        Ok(running)
    }

    /// Returns to the idle priority and the least binary point. Deactivation is split.
    fn forget_handlers(&self) {
        const MOST_LEVELS: usize = 128;
        write!("icc_bpr1_el1", 0);
        write!("icc_ap1r0_el1", 0);
        // That register need not hold every level, and QEMU ignores the write if it has EL3.
        for _ in 0..MOST_LEVELS {
            synchronise();
            if self.running_priority() == IDLE {
                break;
            }
            self.drop_priority(OWN_KICK);
        }
    }

    /// Sends a shared line to a core.
    pub fn set_target(&self, irq: WiredIrq, target: Target) {
        self.gicd
            .write(gicd::IROUTER + u64::from(irq) * 8, target.0);
    }

    /// Acknowledges the next interrupt.
    pub fn acknowledge(&self) -> Acknowledged {
        Acknowledged(read!("icc_iar1_el1") as u32)
    }

    /// The mask that holds back the lines that are not more urgent than `priority`.
    pub fn mask_from(&self, priority: u8) -> PriorityMask {
        PriorityMask(match self.has_secure_view {
            true => secure_view(priority),
            false => priority,
        })
    }

    /// Sets the priority mask.
    pub fn set_priority_mask(&self, mask: PriorityMask) {
        write!("icc_pmr_el1", mask.0.into());
    }

    fn priority_mask(&self) -> u8 {
        self.non_secure_view(read!("icc_pmr_el1") as u8)
    }

    fn running_priority(&self) -> u8 {
        self.non_secure_view(read!("icc_rpr_el1") as u8)
    }

    /// A priority from the CPU interface, as the distributor would show it.
    fn non_secure_view(&self, raw: u8) -> u8 {
        match raw {
            _ if !self.has_secure_view => raw,
            IDLE => IDLE,
            0x80.. => raw << 1,
            _ => 0,
        }
    }

    /// Lets other interrupts in. The line stays active.
    pub fn drop_priority(&self, acknowledged: Acknowledged) {
        write!("icc_eoir1_el1", acknowledged.0.into());
    }

    /// Deactivates what this core has just acknowledged.
    pub fn finish(&self, acknowledged: Acknowledged) {
        // The drop in priority, and whatever silenced the line, must take effect first.
        synchronise();
        write!("icc_dir_el1", acknowledged.0.into());
    }

    /// Sends an SGI to a core.
    pub fn send(&self, sgi: Sgi, target: Target) {
        let affinity = |shift: u32| target.0 >> shift & 0xff;
        let cluster = affinity(32) << 48 | affinity(16) << 32 | affinity(8) << 16;
        // The list has 16 cores, of the range that `RS` selects.
        let core = (affinity(0) / 16) << 44 | 1 << (affinity(0) % 16);
        publish();
        write!("icc_sgi1r_el1", cluster | core | u64::from(sgi) << 24);
        synchronise();
    }

    /// A shared line, or one of this core's.
    pub fn line(&self, irq: WiredIrq) -> Line {
        Line {
            frame: self.frame_of(irq),
            irq: self.private.on_board(irq),
            in_redistributor: irq < FIRST_SPI,
        }
    }

    /// Sets or clears a line's pending or active state, as a write to `bank` does.
    pub fn change(&self, irq: WiredIrq, bank: Bank) {
        self.line(irq).strobe(bank);
    }

    /// Whether the CPU interface can be lent: a [`Lent`] has one register of active priorities.
    pub fn can_be_lent(&self) -> bool {
        let priority_bits = (read!("icc_ctlr_el1") >> 8 & 7) + 1;
        priority_bits <= 5
    }

    /// The real priority for a line to which the borrower of the CPU interface has given `priority`.
    pub fn priority_for_guest(&self, priority: u8) -> u8 {
        values::priority_for_guest(priority, self.open)
    }

    /// Gives the CPU interface to a guest.
    pub fn lend(&self, guest: Lent) {
        write!("icc_ctlr_el1", guest.control);
        write!("icc_ap1r0_el1", guest.rest[0]);
        write!("icc_igrpen1_el1", guest.rest[1]);
        write!("icc_pmr_el1", guest.mask);
    }

    /// Takes it back, so that it signals what outranks the guest's lines and nothing else.
    pub fn reclaim(&self) -> Lent {
        let guest = Lent {
            control: read!("icc_ctlr_el1"),
            mask: read!("icc_pmr_el1"),
            rest: [read!("icc_ap1r0_el1"), read!("icc_igrpen1_el1")],
        };
        self.lend(Lent {
            control: icc::CTLR_EOI_MODE.into(),
            mask: self.mask_from(FIRST_GUEST_PRIORITY).0.into(),
            rest: [0, 1],
        });
        synchronise();
        guest
    }

    /// Resets what a guest can leave in the CPU interface beside its [`Lent`]. Its requests for
    /// SGIs must trap, and the registers that both groups share can only trap with them: see
    /// [`Self::access_for_guest`].
    pub fn forget_guest(&self) {
        // Its group 0 is virtual.
        self.restore_virtual(&VirtualInterface::POWER_ON);
        self.set_control(gich::HCR_EN | TRAP_COMMON);
        self.forget_handlers();
    }

    /// Whether the CPU interface is sure to signal an interrupt of priority 0. While a handler runs
    /// it is not: a wide binary point can make that priority the handler's equal.
    pub fn is_listening(&self) -> bool {
        read!("icc_igrpen1_el1") & 1 != 0
            && self.priority_mask() != 0
            && self.running_priority() == IDLE
    }

    /// Makes a trapped access to a lent CPU interface, if it is one that stays on this core.
    /// `name` is as in [`icc`]. Returns what a read gives, or the `value` that was written.
    pub fn access_for_guest(&self, name: u64, value: u64) -> Option<u64> {
        match (name & !icc::READ, name & icc::READ != 0) {
            (icc::PMR_EL1, false) => self.set_priority_mask(self.mask_from(value as u8)),
            (icc::CTLR_EL1, false) => write!("icc_ctlr_el1", value & icc::CTLR_CBPR_EOI_MODE),
            (icc::PMR_EL1, true) => return Some(self.priority_mask().into()),
            (icc::CTLR_EL1, true) => return Some(read!("icc_ctlr_el1")),
            (icc::RPR_EL1, true) => return Some(self.running_priority().into()),
            _ => return None,
        }
        Some(value)
    }

    /// The same for the virtual CPU interface, whose registers trap with [`Self::TRAP_DEACTIVATION`].
    pub fn access_virtual(&self, name: u64, value: u64) -> Option<u64> {
        const CBPR: u64 = gich::VMCR_VCBPR as u64;
        const EOI_MODE: u64 = gich::VMCR_VEOIM as u64;
        let (state, kind) = (read!("ich_vmcr_el2"), read!("ich_vtr_el2"));
        let priority_bits = kind >> 29 & 7;
        let new_state = match (name & !icc::READ, name & icc::READ != 0) {
            (icc::PMR_EL1, false) => {
                let mask = value & 0xff & !(0x7f >> priority_bits);
                state & !(0xff << 24) | mask << 24
            }
            (icc::CTLR_EL1, false) => {
                state & !(CBPR | EOI_MODE) | ((value & 1) * CBPR) | ((value >> 1 & 1) * EOI_MODE)
            }
            (icc::PMR_EL1, true) => return Some(state >> 24 & 0xff),
            (icc::CTLR_EL1, true) => {
                let (id_bits, seis, a3v) = (kind >> 23 & 7, kind >> 22 & 1, kind >> 21 & 1);
                let fixed = a3v << 15 | seis << 14 | id_bits << 11 | priority_bits << 8;
                let (cbpr, eoi_mode) = (state & CBPR != 0, state & EOI_MODE != 0);
                return Some(fixed | u64::from(eoi_mode) << 1 | u64::from(cbpr));
            }
            (icc::RPR_EL1, true) => {
                let running = self.active_priorities().trailing_zeros() << 3;
                return Some(running.min(IDLE.into()).into());
            }
            _ => return None,
        };
        write!("ich_vmcr_el2", new_state);
        Some(value)
    }

    /// The value that a list register takes for `entry`. The layout is that of `ICH_LR<n>_EL2`.
    pub fn encode(&self, entry: Entry) -> u64 {
        let (bits, intid) = (u64::from(entry.0), u64::from(entry.intid()));
        let physical = if entry.has(Entry::HW) {
            self.private.linked(entry)
        } else {
            bits >> 10 & 1 << 9
        };
        let state = (bits >> 28 & 3) << 62;
        let hw_and_group = bits >> 30 << 60;
        state | hw_and_group | u64::from(entry.priority()) << 51 | physical << 32 | intid
    }

    /// The reverse of [`Self::encode`], less [`Entry::EOI`].
    pub fn decode(value: u64) -> Entry {
        let flags = (value >> 62) << 28 | (value >> 60 & 3) << 30;
        Entry::new(value as u16, (value >> 51) as u8, flags as u32)
    }

    /// Reads a list register.
    pub fn list_register(&self, index: ListRegister) -> Entry {
        Self::decode(read_list(index))
    }

    /// Writes a list register.
    #[inline(always)]
    pub fn set_list_register(&self, index: ListRegister, entry: Entry) {
        write_list(index, self.encode(entry));
    }

    /// The list registers that are free.
    pub fn free_list_registers(&self) -> Set<ListRegister> {
        // Writes to list registers reach the status registers only after a barrier.
        synchronise();
        Set::from_bits(read!("ich_elrsr_el2"))
    }

    /// The list registers whose end has raised the maintenance interrupt.
    pub fn ended_list_registers(&self) -> Set<ListRegister> {
        synchronise();
        Set::from_bits(read!("ich_eisr_el2"))
    }

    /// The priorities at which the guest has handlers running, as bits.
    pub fn active_priorities(&self) -> u32 {
        (read!("ich_ap0r0_el2") | read!("ich_ap1r0_el2")) as u32
    }

    /// `ICH_MISR_EL2`: the causes of the maintenance interrupt.
    pub fn maintenance_causes(&self) -> u32 {
        synchronise();
        read!("ich_misr_el2") as u32
    }

    /// Whether the guest deactivates interrupts apart from dropping their priority.
    pub fn guest_splits_ends(&self) -> bool {
        read!("ich_vmcr_el2") as u32 & gich::VMCR_VEOIM != 0
    }

    /// `ICH_HCR_EL2`.
    pub fn control(&self) -> u32 {
        read!("ich_hcr_el2") as u32
    }

    /// Writes `ICH_HCR_EL2`.
    pub fn set_control(&self, value: u32) {
        write!("ich_hcr_el2", value.into());
    }

    /// The bit of the control register that traps deactivation. Armv8.0 cores lack `TDIR`, so this
    /// is the one that all have, and that traps more: see [`Self::access_virtual`].
    pub const TRAP_DEACTIVATION: u32 = TRAP_COMMON;

    /// Reads all of the virtual CPU interface.
    pub fn save_virtual(&self) -> VirtualInterface {
        VirtualInterface {
            control: self.control(),
            settings: read!("ich_vmcr_el2") as u32,
            active: [read!("ich_ap0r0_el2") as u32, read!("ich_ap1r0_el2") as u32],
            lists: core::array::from_fn(|at| read_list(ListRegister::field(at as u64))),
        }
    }

    /// Writes all of it.
    pub fn restore_virtual(&self, saved: &VirtualInterface) {
        const VFIQ_EN: u64 = 1 << 3;
        // Where a guest can switch the system registers off, that changes what `VFIQEn` means.
        write!("icc_sre_el1", SRE);
        synchronise();
        write!("ich_vmcr_el2", u64::from(saved.settings) | VFIQ_EN);
        write!("ich_ap0r0_el2", saved.active[0].into());
        write!("ich_ap1r0_el2", saved.active[1].into());
        ListRegister::all().for_each(|index| write_list(index, saved.lists[index]));
        self.set_control(saved.control);
    }
}

fn read_list(index: ListRegister) -> u64 {
    match index.index() {
        0 => read!("ich_lr0_el2"),
        1 => read!("ich_lr1_el2"),
        2 => read!("ich_lr2_el2"),
        _ => read!("ich_lr3_el2"),
    }
}

fn write_list(index: ListRegister, value: u64) {
    match index.index() {
        0 => write!("ich_lr0_el2", value),
        1 => write!("ich_lr1_el2", value),
        2 => write!("ich_lr2_el2", value),
        _ => write!("ich_lr3_el2", value),
    }
}
