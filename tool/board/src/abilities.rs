//! What a board can do. Many answers follow from its architecture today, and this is the one place
//! that knows so.

use septum_protocols::riscv;
use septum_protocols::wiring::health;

use crate::arch::Arch;
use crate::board::Board;
use crate::controller::FIRST_SPI;
use crate::device::Device;
use crate::extent::Extent;

/// The INTID of Arm's virtual timer.
const VIRTUAL_TIMER: u32 = 27;

impl Board {
    /// The family of its cores, for a message that refuses something.
    pub fn family(&self) -> &'static str {
        match self.arch {
            Arch::Aarch64 => "Arm",
            Arch::Riscv64 => "RISC-V",
        }
    }

    /// Whether reports and core files give a guest's registers as RISC-V's, and not as Arm's.
    pub fn has_riscv_registers(&self) -> bool {
        self.riscv.is_some()
    }

    /// Whether a core can run a guest or a PD. A hart needs S-mode for that.
    pub fn can_use_core(&self, core: usize) -> bool {
        (self.riscv.as_ref()).is_none_or(|platform| platform.has_supervisor(core))
    }

    /// All such cores.
    pub fn usable_cores(&self) -> impl Iterator<Item = usize> {
        (0..self.cpus.ids.len()).filter(|&core| self.can_use_core(core))
    }

    /// Whether a guest's addresses go through page tables. If not, they are physical, and PMP
    /// entries fence the guest in.
    pub fn translates_guests(&self) -> bool {
        self.arch == Arch::Aarch64
    }

    /// Whether a partition can have firmware of its own.
    pub fn can_run_firmware(&self) -> bool {
        self.arch == Arch::Riscv64
    }

    /// Whether its guests get one of RISC-V's extensions.
    pub fn has_extension(&self, name: &str) -> bool {
        (self.riscv.as_ref()).is_some_and(|platform| platform.has(name))
    }

    /// The extensions that its file lists, and that the kernel keeps from guests.
    pub fn withheld_extensions(&self) -> Vec<&str> {
        Vec::from_iter(self.riscv.iter().flat_map(|platform| platform.withheld()))
    }

    /// The counters of a RISC-V guest that has `pmu`, as bits.
    pub fn guest_counters(&self) -> u64 {
        (self.riscv.as_ref()).map_or(0, |platform| platform.counter_bits())
    }

    /// Whether a guest can be a hypervisor.
    pub fn lets_guests_run_vms(&self) -> bool {
        self.has_extension("h")
    }

    /// Whether the kernel can empty a core's own caches.
    pub fn can_flush_cores(&self) -> bool {
        self.arch == Arch::Aarch64
    }

    /// Whether a hypervisor in a partition can have confidential VMs.
    pub fn can_run_confidential_vms(&self) -> bool {
        self.has_extension("h") && self.has_extension("sstc")
    }

    /// Whether the kernel takes the firmware's place: every core enters its flat image at reset.
    /// A guest without Septum then needs firmware below it.
    pub fn kernel_is_firmware(&self) -> bool {
        self.arch == Arch::Riscv64
    }

    /// Whether Microkit's own calls are enough to run a guest.
    pub fn has_portable_guests(&self) -> bool {
        self.arch == Arch::Aarch64
    }

    /// Whether a guest can have performance counters.
    pub fn can_give_counters(&self) -> bool {
        match &self.riscv {
            Some(platform) => platform.counters.is_some(),
            None => self.pmu.is_some(),
        }
    }

    /// Whether the cores have performance counters that the kernel can lend to a PD.
    /// [`Self::pmu`] says how to use them.
    pub fn can_lend_counters(&self) -> bool {
        self.arch == Arch::Aarch64
    }

    /// Whether software can turn it off.
    pub fn can_power_off(&self) -> bool {
        self.cpus.release.is_empty()
            && (self.riscv.as_ref()).is_none_or(|platform| platform.power_off.is_some())
    }

    /// Whether the kernel takes a guest's interrupts, to be injected through list registers.
    /// If not, the controller signals the guest itself, and each broker maps its registers.
    pub fn injects_interrupts(&self) -> bool {
        self.interrupt_controller.version() != 0
    }

    /// The line of a guest's timer, if that goes through the interrupt controller.
    pub fn guest_timer_line(&self) -> Option<u32> {
        self.injects_interrupts().then_some(VIRTUAL_TIMER)
    }

    /// That of the second timer that a guest has on the embedded kernel.
    pub fn guest_physical_timer_line(&self) -> Option<u32> {
        self.injects_interrupts().then_some(health::TIMER_LINE)
    }

    /// The line by which the kernel gives a PD the core's timer.
    pub fn pd_timer_line(&self) -> u64 {
        match self.arch {
            Arch::Aarch64 => health::TIMER_LINE.into(),
            Arch::Riscv64 => riscv::TIMER_LINE.into(),
        }
    }

    /// Whether each core has a line of its own with this number.
    pub fn is_private_line(&self, line: u64) -> bool {
        self.injects_interrupts() && line < FIRST_SPI.into()
    }

    /// How a user finds the number of a device's line, for a message.
    pub fn line_numbering(&self) -> String {
        match self.injects_interrupts() {
            true => format!("a device tree's SPI number plus {FIRST_SPI}"),
            false => format!("a source of the {}", self.interrupt_controller.name()),
        }
    }

    /// The rate of the counter in hertz, if no register tells a program that.
    pub fn timebase(&self) -> Option<u32> {
        self.riscv.as_ref().map(|platform| platform.timebase)
    }

    /// Other addresses at which its RAM answers.
    pub fn ram_aliases(&self) -> &[Extent] {
        (self.riscv.as_ref()).map_or(&[], |platform| &platform.aliases)
    }

    /// The addresses that are the kernel's alone, each with what is there.
    pub fn kernel_addresses(&self) -> impl Iterator<Item = (&'static str, Extent)> {
        let frames = self.interrupt_controller.frames().into_iter();
        let reserved = self.riscv.iter().flat_map(|platform| platform.reserved());
        (frames.map(|frame| ("the interrupt controller", frame)))
            .chain(reserved.map(|(_, what, place)| (what, place)))
    }

    /// Where the built-in U-Boot needs its RAM to start, unless it runs at any address.
    pub fn u_boot_ram(&self) -> Option<u64> {
        (self.arch == Arch::Riscv64).then_some(0x8000_0000)
    }

    /// The device from which the built-in U-Boot reads its environment, whatever its tree says.
    pub fn u_boot_flash(&self) -> Option<&Device> {
        (self.devices.get("flash1")).filter(|_| self.arch == Arch::Aarch64)
    }
}
