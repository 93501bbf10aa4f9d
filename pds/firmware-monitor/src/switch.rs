//! The world switch: between the virtual hart and the real state that runs its current mode.

use septum_protocols::firmware::{Failure, Plain, action, flag};

use crate::csr::{self, status};
use crate::hart::{Hidden, Mode, interrupt};
use crate::monitor::{Monitor, Next};
use crate::policy::{Policy, Vm};

/// The exceptions that only a VM raises: its calls, guest-page faults and virtual instructions.
const FROM_VMS: u64 = 1 << 10 | 0xf << 20;

/// What the vCPU runs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum World {
    #[default]
    Nothing,
    Guest,
    Firmware,
}

/// All that the two views depend on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Inputs {
    epoch: u64,
    pmp: u32,
    /// That of the firmware's loads and stores, unless they go through page tables.
    data_mode: Option<Mode>,
    isolated: bool,
}

/// What the kernel has been told.
#[derive(Default)]
pub(crate) struct Switch {
    world: World,
    inputs: Option<Inputs>,
    /// Whether the guest's view and the firmware's fit the real PMP.
    fits: [bool; 2],
    /// Whether the guest's view has all emulated devices.
    has_devices: bool,
    /// The supervisor's bits of the virtual `mip` at the exit.
    mip: u64,
    deadline: u64,
    /// The VM that the kernel has a view for, with the epoch and the PMP's version of that.
    vm_inputs: Option<(u64, u64, u32)>,
    pub wipes_fpu: bool,
    /// See [`flag::TRAPPED`].
    pub has_trapped: bool,
}

impl<P: Policy> Monitor<'_, P> {
    /// The bits of `mip` that are the same in the real hart. Firmware with no guest gets the real
    /// supervisor's external interrupt as its own.
    #[inline]
    fn shared_interrupts(&self) -> u64 {
        match self.partition.table.has_guest {
            0 => interrupt::SSI | interrupt::STI,
            _ => interrupt::SUPERVISOR,
        }
    }

    /// Lists the CSRs that a trap handler uses, most often used first.
    pub(crate) fn list_plain_csrs(&mut self) {
        let hart = &mut self.hart;
        let plain = |number: u16, value, free| Plain {
            number: number.into(),
            value,
            free,
        };
        hart.context.plain = [
            plain(csr::MSCRATCH, 0, !0),
            plain(csr::MSTATUS, 0, 0),
            plain(csr::MEPC, 0, !1),
            plain(csr::MCAUSE, 0, !0),
            plain(csr::MTVAL, 0, !0),
            plain(csr::MIE, 0, 0),
            plain(csr::MHARTID, hart.id, 0),
            plain(csr::MISA, hart.context.identity[0], 0),
        ];
    }

    /// Learns what has changed while the vCPU ran.
    #[inline]
    pub(crate) fn leave_world(&mut self) {
        let shared = self.shared_interrupts();
        let hart = &mut self.hart;
        let context = &*hart.context;
        match self.switch.world {
            World::Nothing => {}
            World::Guest => {
                let own = hart.mideleg & shared;
                hart.mode = Mode::from_bits(context.mstatus >> status::MPP_SHIFT);
                hart.mstatus &= !status::SUPERVISOR;
                hart.mstatus |= context.mstatus & status::SUPERVISOR;
                hart.mie = hart.mie & !own | context.mie & own;
                hart.hidden = Hidden {
                    mstatus: context.mstatus & (Hidden::IN_VM | Hidden::VECTORS),
                    mie: context.mie & !(interrupt::SUPERVISOR | interrupt::MACHINE),
                    pc: context.registers.pc,
                };
            }
            World::Firmware => {
                let [mscratch, mstatus, mepc, mcause, mtval, ..] = &context.plain;
                (hart.mscratch, hart.mstatus) = (mscratch.value, mstatus.value & status::MACHINE);
                (hart.mepc, hart.mcause, hart.mtval) = (mepc.value, mcause.value, mtval.value);
            }
        }
        let external = (context.mip & interrupt::SEI & !shared) << 2;
        hart.mip = hart.mip & !(shared | interrupt::MEI) | context.mip & shared | external;
        self.switch.mip = hart.mip & shared;
        self.sample_clint();
    }

    #[inline]
    pub(crate) fn sample_clint(&mut self) {
        let (lines, deadline) = self.partition.clint_lines(self.hart.context.counters[1]);
        self.hart.mip = self.hart.mip & !(interrupt::MSI | interrupt::MTI) | lines;
        self.switch.deadline = deadline;
        self.hart.sample_file();
    }

    /// Whether another hart has changed what the policy hides.
    pub(crate) fn has_stale_views(&self) -> bool {
        (self.switch.inputs).is_none_or(|inputs| inputs.epoch != self.partition.epoch())
    }

    /// Gives the flag that says whether the views have changed.
    #[inline]
    fn update_views(&mut self) -> u64 {
        if let Some(vm) = self.policy.vm() {
            return self.update_vm_view(vm);
        }
        let firmware = self.hart.mode == Mode::Machine;
        let data_mode = if firmware {
            self.hart.data_mode()
        } else {
            Mode::Machine
        };
        let inputs = Inputs {
            epoch: self.partition.epoch(),
            pmp: self.hart.pmp.version(),
            data_mode: Some(data_mode).filter(|&mode| !self.regime(mode).is_paged()),
            isolated: self.policy.is_isolated(),
        };
        if self.switch.inputs == Some(inputs) {
            return 0;
        }
        self.compile_views(inputs);
        flag::NEW_VIEWS
    }

    #[cold]
    fn compile_views(&mut self, inputs: Inputs) {
        let guest = self.reach(Mode::Supervisor, Some(Mode::Supervisor));
        let has_devices = guest.has_emulated();
        let views = [guest, self.reach(Mode::Machine, inputs.data_mode)];
        let views = views.map(|it| it.compile(self.partition.extras.missing_entries));
        self.switch.has_devices = has_devices;
        self.switch.fits = views.map(|view| view.is_some());
        self.hart.context.views = views.map(Option::unwrap_or_default);
        self.switch.inputs = Some(inputs);
        self.partition.obey(inputs.epoch);
    }

    /// The same for a confidential VM. The other views catch up before they are next used.
    fn update_vm_view(&mut self, vm: Vm) -> u64 {
        let inputs @ (_, epoch, _) = (vm.id, self.partition.epoch(), self.hart.pmp.version());
        if self.switch.vm_inputs.replace(inputs) == Some(inputs) {
            return 0;
        }
        // With no view, it only has faults.
        let reach = self.reach(Mode::Supervisor, Some(Mode::Supervisor));
        self.hart.context.views[0] = reach
            .compile(self.partition.extras.missing_entries)
            .unwrap_or_default();
        self.partition.obey(epoch);
        flag::NEW_VIEWS
    }

    /// Tells the kernel what to run.
    #[inline]
    pub(crate) fn enter_world(&mut self, mut next: Next) {
        let mut flags = self.update_views();
        if core::mem::take(&mut self.switch.wipes_fpu) {
            flags |= flag::WIPE_FPU;
        }
        let firmware = self.hart.mode == Mode::Machine;
        if !self.switch.fits[usize::from(firmware)] {
            next = Next::GiveUp(Failure::PmpTooLarge, 0);
        }
        // What could not be taken now must be once Septum has done its part.
        if next != Next::Resume && self.hart.interrupt().is_some() {
            self.partition.kick(self.partition.vcpu());
        }
        let waits = self.hart.waiting || !firmware && self.partition.is_held();
        let waits = waits && next == Next::Resume;
        flags |= match () {
            _ if waits => self.prepare_wait(),
            _ if firmware => self.prepare_firmware(),
            _ => self.prepare_guest(),
        };
        if let Some(vm) = self.policy.vm() {
            (flags, self.hart.context.value) = (flags | flag::VM, vm.units);
        }

        let mip = self.hart.mip & self.shared_interrupts();
        let timed = self.hart.mie & interrupt::MTI != 0;
        let context = &mut *self.hart.context;
        (context.raise, context.lower) = (mip & !self.switch.mip, self.switch.mip & !mip);
        context.deadline = if timed {
            self.switch.deadline
        } else {
            u64::MAX
        };
        (context.flags, context.kick) = (flags, self.partition.kicks.take());
        context.action = match next {
            Next::Resume if waits => action::WAIT,
            Next::Resume => action::RESUME,
            Next::Call => action::CALL,
            Next::Access(address, instruction) => {
                (context.value, context.instruction) = (address, instruction.into());
                action::ACCESS
            }
            Next::GiveUp(failure, address) => {
                (context.cause, context.value) = (failure as u64, address);
                action::GIVE_UP
            }
        };
    }

    /// The real `mie` that makes an exit of each of some virtual interrupts, unless it is pending
    /// already.
    #[inline]
    fn watch(&self, interrupts: u64) -> u64 {
        let (wanted, shared) = (interrupts & !self.hart.mip, self.shared_interrupts());
        wanted & shared | wanted >> 2 & interrupt::SEI & !shared
    }

    fn prepare_wait(&mut self) -> u64 {
        self.switch.world = World::Nothing;
        self.hart.context.mstatus = 0;
        self.hart.context.mie = self.watch(self.hart.mie);
        flag::FIRMWARE
    }

    #[inline]
    fn prepare_firmware(&mut self) -> u64 {
        self.switch.world = World::Firmware;
        let unit = if self.firmware_has_fpu() {
            status::FS
        } else {
            0
        };
        let undelegated = self.hart.mie & !self.hart.mideleg;
        let (mie, hart) = (self.watch(undelegated), &mut self.hart);
        // Whatever becomes pending causes an exit, so until then `MIE` changes nothing.
        let idle = hart.mip & undelegated == 0;
        let enables = status::MPIE | if idle { status::MIE } else { 0 };
        let values = [
            hart.mscratch,
            hart.status(),
            hart.mepc,
            hart.mcause,
            hart.mtval,
            hart.mie,
        ];
        (hart.context.plain.iter_mut().zip(values)).for_each(|(plain, value)| plain.value = value);
        hart.context.plain[1].free = enables;
        (hart.context.mstatus, hart.context.mie) = (unit, mie);
        flag::FIRMWARE
    }

    #[inline]
    fn prepare_guest(&mut self) -> u64 {
        self.switch.world = World::Guest;
        let own = self.hart.mideleg & self.shared_interrupts();
        let mie = self.hart.mie & own | self.watch(self.hart.mie & !self.hart.mideleg);
        let (serves, hart) = (self.serves_guest(), &mut self.hart);
        // A counter that is not the real one must trap.
        let [cycle, _, instret] = hart.offsets.map(|offset| u64::from(offset != 0));
        let virtualised = hart.mcountinhibit | cycle | instret << 2;
        let context = &mut *hart.context;
        let status = hart.mstatus & (status::SUPERVISOR | status::INTERCEPTS);
        let (is_vm, mut hidden) = (self.policy.vm().is_some(), hart.hidden);
        if context.registers.pc != hidden.pc && !is_vm {
            hidden.mstatus &= !Hidden::IN_VM;
        }
        (context.mstatus, context.mie) = (
            status | hart.mode.as_mpp() | hidden.mstatus,
            mie | hidden.mie,
        );
        (context.medeleg, context.mideleg) = (hart.medeleg | if is_vm { 0 } else { FROM_VMS }, own);
        context.mcounteren = hart.mcounteren & !virtualised;
        let trapped = if core::mem::take(&mut self.switch.has_trapped) {
            flag::TRAPPED
        } else {
            0
        };
        trapped
            | match (serves, self.switch.has_devices) {
                (false, _) => 0,
                (true, false) => flag::HOT,
                (true, true) if P::STRAYS_STOP => flag::HOT | flag::CLAIMS | flag::DEVICES,
                (true, true) => flag::HOT | flag::CLAIMS,
            }
    }
}
